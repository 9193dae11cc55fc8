"""Scoring masks, and comparing runs."""

from levelseg.evaluation.folders import evaluate

__all__ = ["evaluate"]
