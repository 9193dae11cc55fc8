"""Writing one mask, unless the one that is there is current or must be kept."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from levelseg.data.names import probability_name
from levelseg.errors import InputError
from levelseg.files import digest, file_digest, write_bytes
from levelseg.imaging import Source
from levelseg.imaging.reading import split_suffix
from levelseg.inference.segmentation import Segmentation
from levelseg.inference.segmenter import Segmenter
from levelseg.receipts import Receipt, read_receipt

Row = dict[str, Any]


class Origin(NamedTuple):
    """The hashes of a `Receipt` that say what a mask was made from."""

    scan: str
    scan_path: str
    model: str


def bring_up_to_date(output: Path, source: Source, model: str, segment: Segmenter, probabilities: bool) -> Row:
    """Gives the cells of the mask's row in the results. `model` is a hash of the weights and settings."""
    origin = origin_of(source, model)
    maps = [_map_file(output, label) for label in segment.label_scheme.names[1:] if probabilities]
    existing = _digest_if_present(output)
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
        has_maps = all(file.name in receipt.maps and file.exists() for file in maps)
        if has_maps and (existing, origin.scan, model) == (receipt.mask, receipt.scan, receipt.model):
            return {"status": "skipped", **receipt.findings}
    mask = segment(source, probabilities)
    content = mask.encode(output.name)
    if _digest_if_present(output) != existing:
        return _kept("the mask was edited while its scan was being segmented")
    write_with_receipt(output, content, mask, origin, replaces=existing)
    return {"status": "done", **_findings(mask)}


def origin_of(source: Source, model: str) -> Origin:
    return Origin(source.content_digest(), digest(str(source.path.resolve())), model)


def write_with_receipt(
    output: Path, content: bytes, mask: Segmentation, origin: Origin, replaces: str | None = None
) -> None:
    maps = {_map_file(output, label): mask.encode_probability(label) for label in mask.probability_steps}
    _make_room(output, maps)
    written = hashlib.sha256(content).hexdigest()
    hashes = {file.name: hashlib.sha256(each).hexdigest() for file, each in maps.items()}
    Receipt(written, replaces, *origin, asdict(mask.label_scheme), _findings(mask), hashes).write(output)
    for file, each in {output: content, **maps}.items():
        write_bytes(file, each)


def _map_file(mask: Path, label: str) -> Path:
    return mask.with_name(probability_name(*split_suffix(mask.name), label))


def _make_room(mask: Path, maps: Iterable[Path]) -> None:
    """The maps of the mask that is replaced go with it, so that none is ever stale. An edited one is the user's."""
    receipt = read_receipt(mask)
    hashes = {mask.with_name(name): written for name, written in receipt.maps.items()} if receipt else {}
    ours = [file for file, written in hashes.items() if _digest_if_present(file) == written]
    for file in maps:
        if file.exists() and file not in ours:
            raise InputError(file, "is in the way of a probability map, and is not as levelseg wrote it; move it away")
    for file in ours:
        file.unlink()


def _findings(mask: Segmentation) -> Row:
    volumes = {f"{name}_ml": f"{volume:.2f}" for name, volume in mask.volumes_ml.items()}
    flags = {"flags": " ".join(mask.flags), "flag_reasons": "; ".join(mask.flags.values())}
    return {**flags, **volumes, "training_case": mask.is_training_case, "mode": mask.mode}


def _kept(cause: str) -> Row:
    return {"status": "kept", "cause": f"{cause}; delete it to segment the scan again"}


def _digest_if_present(path: Path) -> str | None:
    return file_digest(path) if path.exists() else None
