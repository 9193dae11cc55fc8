"""Turning nnU-Net's result folders into runs."""
