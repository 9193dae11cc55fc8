"""Benchmarks. Each is run as `python -m benchmarks.NAME`, and prints its headline ratio last."""
