"""Annotating, correcting and retraining through MONAI Label."""
