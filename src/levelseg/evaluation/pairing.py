"""Which mask is scored against which label map."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from levelseg.data.folders import Folder, align_names, only
from levelseg.data.lists import CaseList, list_for
from levelseg.data.names import case_name, without_channel
from levelseg.errors import InputError, Problems
from levelseg.receipts import is_uncorrected, read_receipt
from levelseg.terminal import count, say

ByCase = dict[str, list[Path]]


def pair_masks(
    predictions: Path, truth: Path, frames: bool = False, segmented: Iterable[Path] = ()
) -> dict[str, tuple[Path, Path]]:
    """Each case's prediction and label map. A missing prediction is an error, since skipping it would flatter.

    `segmented` are the predictions, if they are known without looking.
    """
    listed = list_for(truth)
    labels, titles = _listed_labels(listed) if listed else (_labels(truth, frames), {})
    masks = align_names(_predictions(predictions, frames, list(segmented)), labels)
    if len(masks) == len(labels) == 1 and (_stands_alone(predictions, masks) or _stands_alone(truth, labels)):
        masks = dict(zip(labels, masks.values(), strict=True))
    if missing := sorted(set(labels) - set(masks)):
        cases = f"{len(missing)} of the {count(len(labels), 'case')} in {listed or truth}"
        raise InputError(predictions, f"has no mask for {cases}, such as {missing[0]}; it has {min(masks)}")
    if extra := sorted(set(masks) - set(labels)):
        say(f"Passing over {count(len(extra), 'mask')} with no label map in {listed or truth}, such as {extra[0]}")
    pairs = {titles.get(name, name): (only(name, masks[name]), only(name, labels[name])) for name in labels}
    return dict(sorted(pairs.items()))


def _predictions(path: Path, frames: bool, segmented: list[Path]) -> ByCase:
    """Where levelseg wrote its masks among other label maps, they are what is scored."""
    if segmented:  # A folder of normal frames leaves none on disk.
        by_case, root = defaultdict(list), path.parent if path.is_file() else path
        for mask in segmented:
            by_case[case_name(mask.relative_to(root)) or root.resolve().name].append(mask)
        return by_case
    folder = Folder(path, frames)
    masks = _masks(folder, path)
    return folder.by_case([mask for mask in masks if read_receipt(mask)] or masks)


def _labels(path: Path, frames: bool) -> ByCase:
    """A model's uncorrected masks are no truth, unless they are all that the folder holds."""
    folder = Folder(path, frames)
    masks = _masks(folder, path)
    labels = [mask for mask in masks if not is_uncorrected(mask)]
    if not labels and len(masks) < len(folder.images):
        raise InputError(path, "holds no label map, only masks that a model wrote and nobody has corrected")
    if not labels:
        say(f"{path} holds a model's uncorrected masks, so these scores show agreement, not accuracy")
    return folder.by_case(labels or masks)


def _masks(folder: Folder, path: Path) -> list[Path]:
    """The files that are named like label maps or, if none is, all images."""
    if not folder.images:
        raise InputError(path, "holds no label map; if the masks are pictures, give --bundle capsule_endoscopy")
    return folder.labels or folder.images


def _listed_labels(path: Path) -> tuple[ByCase, dict[str, str]]:
    """Under the names that `levelseg segment` gives the masks of the same list, and what the list calls each."""
    cases = CaseList(path)
    listing = cases.pair()
    if listing.problems or not listing.cases:
        raise Problems(listing.problems or [InputError(path, "lists no label map")])
    labels, titles = defaultdict(list), {}
    for case in listing.cases:
        labels[name := without_channel(cases.mask_name(case.image))].append(case.label)
        titles[name] = case.name
    return labels, titles


def _stands_alone(path: Path, cases: ByCase) -> bool:
    """A file, or one case's own folder, has no name that another could be paired by."""
    return path.is_file() or path.resolve().name in cases
