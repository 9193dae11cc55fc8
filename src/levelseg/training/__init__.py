"""The parts that a bundle's train.yaml wires together."""

from levelseg.training.compiling import Compiler
from levelseg.training.handlers import HistoryFiles, ProgressReport, TensorBoardLog
from levelseg.training.localising import LocaliserTraining
from levelseg.training.muon import Muon
from levelseg.training.patches import Patches, VariedShapes
from levelseg.training.schedule import PolynomialDecay, StepDecay
from levelseg.training.step import Step
from levelseg.training.stopping import EarlyStopping
from levelseg.training.trainer import Trainer
from levelseg.training.validation import Validator

__all__ = [
    "Compiler",
    "EarlyStopping",
    "HistoryFiles",
    "LocaliserTraining",
    "Muon",
    "Patches",
    "PolynomialDecay",
    "ProgressReport",
    "Step",
    "StepDecay",
    "TensorBoardLog",
    "Trainer",
    "Validator",
    "VariedShapes",
]
