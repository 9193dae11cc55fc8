"""Finding, checking, building and storing bundle configs."""

from levelseg.config.host import prepare
from levelseg.config.snapshot import Snapshot
from levelseg.config.workflow import choose, training_config

__all__ = ["Snapshot", "choose", "prepare", "training_config"]
