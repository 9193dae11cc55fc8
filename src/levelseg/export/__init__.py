"""A run as one file that others can be given."""
