"""From a result folder to a run folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from levelseg.config.bundles import DEFAULT_BUNDLE, training_files
from levelseg.config.workflow import open_config
from levelseg.errors import InputError, UsageError, one_line
from levelseg.files import atomic_folder, read_json, require_vacant, write_json, write_text
from levelseg.imaging import open_source
from levelseg.imaging.reading import split_suffix
from levelseg.networks.weights import load_state, save_weights
from levelseg.nnunet.checkpoints import Checkpoint, find_checkpoints
from levelseg.nnunet.labels import Labels
from levelseg.nnunet.plans import Plans
from levelseg.terminal import count, say
from levelseg.training.run_folder import RunFolder

OVERLAY = Path(__file__).with_name("imported.yaml")
METADATA = {
    "name": "nnunet",
    "task": "Segmentation on CT",
    "description": "A network that nnU-Net planned, imported by levelseg",
    **dict.fromkeys(("authors", "copyright", "data_source"), "Not known to levelseg"),
    "references": ["F. Isensee et al., nnU-Net, Nature Methods 18, 2021"],
}


def import_nnunet(
    model: Path, run_dir: Path, fold: str | None, checkpoint_name: str, like: Path | None, any_trainer: bool
) -> None:
    """`like` is a scan that is stored as the training scans were."""
    require_vacant(run_dir)
    if model.name.startswith("fold_") and (model.resolve().parent / "plans.json").is_file():
        model, fold = model.resolve().parent, model.name.removeprefix("fold_")
    with _as_nnunet_writes(model):
        checkpoints = [Checkpoint.read(path) for path in find_checkpoints(model, fold, checkpoint_name)]
        for checkpoint in () if any_trainer else checkpoints:
            checkpoint.require_usual_trainer()
        keys = (labels := Labels(model)).config_keys() | _config_keys(model, checkpoints, like)
        states = [labels.with_class_head(checkpoint.weights) for checkpoint in checkpoints]
    build = open_config(training_files(DEFAULT_BUNDLE, [str(OVERLAY)]), keys)
    network = build("network_def")
    for member, state, checkpoint in zip(network.folds, states, checkpoints, strict=True):
        load_state(member, state, checkpoint.path, cure="it is not the network of plans.json")
    with atomic_folder(run_dir) as partial:
        run = RunFolder(partial)
        facts = dict.fromkeys(["usual_range", "localiser_limits", "localiser"]) | {"fold": "all", "trained_on": []}
        run.write_bundle(build("snapshot"), build("label_scheme"), facts | {"finished": True, "imported": "nnU-Net"})
        write_json(file := run.configs / "metadata.json", read_json(file) | METADATA)
        write_text(run.root / "docs" / "README.md", f"# {METADATA['name']}\n\n{METADATA['description']}.\n")
        save_weights(network, run.weights)
    say(f"Imported {count(len(checkpoints), 'fold')}, with the labels {', '.join(keys['labels'])}: {run_dir}")


def _config_keys(model: Path, checkpoints: Sequence[Checkpoint], like: Path | None) -> dict[str, Any]:
    plans = Plans(model, checkpoints[0].configuration)
    keys = plans.network() | plans.preprocessing("RAS" if plans.reorients else _stored_axes(model, like))
    return keys | {"nnunet_folds": len(checkpoints), "patch#mirror_axes": checkpoints[0].mirror_axes}


def _stored_axes(model: Path, like: Path | None) -> str:
    """nnU-Net's usual reader takes voxels as they are stored, and only its validation masks still tell how that was."""
    masks = [like] if like else [file for file in model.glob("fold_*/validation/*") if split_suffix(file.name)[1]]
    if not masks:
        cure = "add --like SCAN, with a scan or label map that is stored as those were"
        raise UsageError(f"{model}: does not say which way its training scans' axes ran; {cure}")
    return Counter(open_source(mask).grid.axes for mask in sorted(masks)).most_common(1)[0][0]


@contextmanager
def _as_nnunet_writes(model: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(model, f"is not as nnU-Net v2 writes it: {cause}") from error
