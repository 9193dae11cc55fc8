"""What is particular to frames: their folds, the decoder's skip, and whole studies."""

from levelseg.frames.batch import FrameBatch
from levelseg.frames.folds import StratifiedFolds
from levelseg.frames.inputs import FrameInputs
from levelseg.frames.segmenter import FrameSegmenter
from levelseg.frames.skipping import SkippingInferer, class_scores

__all__ = ["FrameBatch", "FrameInputs", "FrameSegmenter", "SkippingInferer", "StratifiedFolds", "class_scores"]
