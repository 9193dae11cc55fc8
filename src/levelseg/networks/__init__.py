"""What is added to a config's network to train and run it."""

from levelseg.networks.albunet import AlbuNet, Cascade
from levelseg.networks.deep_supervision import DeepSupervision
from levelseg.networks.encoder import Encoder
from levelseg.networks.layout import use_fast_layout
from levelseg.networks.localiser import Localiser
from levelseg.networks.planned import PlannedUNet
from levelseg.networks.prior import start_as_background
from levelseg.networks.weights import load_weights, save_weights

__all__ = [
    "AlbuNet",
    "Cascade",
    "DeepSupervision",
    "Encoder",
    "Localiser",
    "PlannedUNet",
    "load_weights",
    "save_weights",
    "start_as_background",
    "use_fast_layout",
]
