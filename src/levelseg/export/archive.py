"""A run as a zipped bundle, without its cases or its places."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import yaml

from levelseg.config.bundles import read_config
from levelseg.config.references import PATH_KEYS, THIS_MACHINE, walk
from levelseg.errors import InputError
from levelseg.export.card import CARD_FILE
from levelseg.files import atomic
from levelseg.runs import SKIP_KEY, Run

COPIED = ("LICENSE", "models/model.pt", "configs/multi_gpu_train.yaml", "scripts/**/*.py")
# The others hold the cases' hashes, or tell of the training's course.
RECORDED = ("finished", "versions", "usual_range", "localiser", "localiser_limits", SKIP_KEY, "imported")
# Only a first step of training reads these.
WEIGHT_KEYS = ("encoder_weights", "classifier_weights")
# A whole value or a quoted part of one, which begins as a path does, or has a folder and a suffix. URLs pass.
LOOKS_LIKE_PATH = re.compile(
    r"""(^|['"])((~|\.\.?|[A-Za-z]:)?[/\\][^\s'"]|[^'":$]+[/\\][^'"/]+\.[A-Za-z]\w*($|['"]))"""
)


def write_archive(run: Run, path: Path, card: str) -> None:
    """Its one folder has the file's name, as MONAI expects."""
    record = {key: value for key, value in run.record().items() if key in RECORDED} | {"fold": "all", "trained_on": []}
    texts = {CARD_FILE: card, "run.json": json.dumps(record, indent=2)}
    for name in ("train.yaml", "inference.yaml", "evaluate.yaml"):
        texts[f"configs/{name}"] = yaml.safe_dump(_unplaced(run.configs / name), sort_keys=False)
    for name, source in (("metadata", "metadata.json"), ("inference", "inference.yaml")):  # For monai.bundle.load.
        texts[f"configs/{name}.json"] = json.dumps(_unplaced(run.configs / source), indent=2)
    files = [file for pattern in COPIED for file in run.root.glob(pattern)]
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, text in texts.items():
            archive.writestr(f"{path.stem}/{name}", text)
        for file in [*files, *([run.localiser] if record.get("localiser") else [])]:
            archive.writestr(f"{path.stem}/{file.relative_to(run.root).as_posix()}", file.read_bytes())


def _unplaced(file: Path) -> dict[str, Any]:
    config = read_config(file)
    cleared = dict.fromkeys(PATH_KEYS) | THIS_MACHINE | {key: "imagenet" for key in WEIGHT_KEYS if config.get(key)}
    config |= {key: value for key, value in cleared.items() if key in config}
    for key, value in walk(config):
        if isinstance(value, str) and LOOKS_LIKE_PATH.search(value):
            raise InputError(file, f"{key} holds the local path {value}, which an export must not; take it out there")
    return config
