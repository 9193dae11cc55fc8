"""Finding cases, and dividing them into folds."""

from levelseg.data.cache import Cache, PreparedCase, StoredCase
from levelseg.data.cases import Case
from levelseg.data.folders import Folder
from levelseg.data.folds import FoldsByName, ShuffledFolds
from levelseg.data.split import Split

__all__ = ["Cache", "Case", "Folder", "FoldsByName", "PreparedCase", "ShuffledFolds", "Split", "StoredCase"]
