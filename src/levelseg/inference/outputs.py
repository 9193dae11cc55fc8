"""Writing one mask, unless the one that is there is current or must be kept."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from levelseg.data.names import map_name
from levelseg.errors import InputError
from levelseg.files import write_bytes
from levelseg.hashes import digest, digest_if_present
from levelseg.imaging import Source
from levelseg.imaging.reading import split_suffix
from levelseg.inference.maps import Maps
from levelseg.inference.segmentation import Segmentation
from levelseg.inference.segmenter import Segmenter
from levelseg.receipts import Receipt, read_receipt
from levelseg.reports.planes import illustrate

Row = dict[str, Any]


class Origin(NamedTuple):
    """The hashes of a `Receipt` that say what a mask was made from."""

    scan: str
    scan_path: str
    model: str


def bring_up_to_date(
    output: Path, source: Source, model: str, segmenter: Segmenter, wanted: Maps, window_hu: Sequence[float]
) -> Row:
    """Gives the cells of the mask's row in the results.

    `model` is a hash of the weights and settings. `window_hu` is that of the pictures, or empty for no pictures.
    """
    origin, maps = origin_of(source, model), _map_files(output, wanted, segmenter)
    existing = digest_if_present(output)
    if existing:
        receipt = read_receipt(output)
        if receipt is None:
            return _kept("levelseg did not write this mask")
        if receipt.scan != origin.scan and receipt.scan_path != origin.scan_path:
            raise InputError(
                source.path, f"{output} is the mask of another scan of this name; name another output folder"
            )
        if existing not in (receipt.mask, receipt.replaces):
            return _kept("the mask was edited after it was written")
        if (existing, origin.scan, model) == (receipt.mask, receipt.scan, receipt.model):
            if receipt.pictures and not window_hu:
                (receipt := replace(receipt, pictures={}, picture_window_hu=[])).write(output)
            has_maps = all(file.name in receipt.maps and file.exists() for file in maps)
            if has_maps and receipt.picture_window_hu == list(window_hu):
                return {"status": "skipped", **receipt.findings}
            every = _map_files(output, Maps(True, True, True), segmenter)
            maps |= {file: every[file] for file in _unedited_maps(output) if file in every}  # They are still current.
    scan, mask = segmenter.read_and_segment(source, any(kind != "distance" for kind, _ in maps.values()))
    pictures = illustrate(scan, mask.array, mask.lesions, window_hu) if window_hu else {}
    del scan
    content, encoded = mask.encode(output.name), {file: mask.encode_map(*name) for file, name in maps.items()}
    if digest_if_present(output) != existing:
        return _kept("the mask was edited while its scan was being segmented")
    write_with_receipt(
        output, content, mask, origin, existing, encoded, pictures=pictures, picture_window_hu=list(window_hu)
    )
    return {"status": "done", **_findings(mask)}


def origin_of(source: Source, model: str) -> Origin:
    return Origin(source.content_digest(), digest(str(source.path.resolve())), model)


def write_with_receipt(
    output: Path,
    content: bytes,
    mask: Segmentation,
    origin: Origin,
    replaces: str | None = None,
    maps: dict[Path, bytes] | None = None,
    **for_the_report: Any,
) -> None:
    maps = maps or {}
    _make_room(output, maps)
    written = hashlib.sha256(content).hexdigest()
    hashes = {file.name: hashlib.sha256(each).hexdigest() for file, each in maps.items()}
    found = _findings(mask), hashes, _lesion_rows(mask)
    Receipt(written, replaces, *origin, asdict(mask.label_scheme), *found, **for_the_report).write(output)
    for file, each in {output: content, **maps}.items():
        write_bytes(file, each)


def _map_files(mask: Path, maps: Maps, segmenter: Segmenter) -> dict[Path, tuple[str, str]]:
    names = maps.names(segmenter.label_scheme)
    return {mask.with_name(map_name(*split_suffix(mask.name), *name)): name for name in names}


def _unedited_maps(mask: Path) -> list[Path]:
    receipt = read_receipt(mask)
    hashes = {mask.with_name(name): written for name, written in receipt.maps.items()} if receipt else {}
    return [file for file, written in hashes.items() if digest_if_present(file) == written]


def _make_room(mask: Path, maps: Iterable[Path]) -> None:
    """The maps of the mask that is replaced go with it, so that none is ever stale. An edited one is the user's."""
    ours = _unedited_maps(mask)
    for file in maps:
        if file.exists() and file not in ours:
            raise InputError(file, "is in the way of a map, and is not as levelseg wrote it; move it away")
    for file in ours:
        file.unlink()


def _findings(mask: Segmentation) -> Row:
    volumes = {f"{name}_ml": f"{volume:.2f}" for name, volume in mask.volumes_ml.items()}
    flags = {"flags": " ".join(mask.flags), "flag_reasons": "; ".join(mask.flags.values())}
    labels = [lesion.label for lesion in mask.lesions]
    counts = {f"{name}_lesions": labels.count(name) for name in mask.label_scheme.lesion_names}
    facts = {"uncertainty": f"{mask.uncertainty:.3f}", "training_case": mask.is_training_case, "mode": mask.mode}
    return flags | volumes | counts | facts


def _lesion_rows(mask: Segmentation) -> list[Row]:
    digits = {"volume_ml": 2, "longest_diameter_mm": 1, "mean_hu": 1}
    return [
        {"label": lesion.label, "number": lesion.number, "side": lesion.side}
        | {name: round(getattr(lesion, name), places) for name, places in digits.items()}
        for lesion in mask.lesions
    ]


def _kept(cause: str) -> Row:
    return {"status": "kept", "cause": f"{cause}; delete it to segment the scan again"}
