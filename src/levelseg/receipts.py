"""The hidden record beside each mask that we write. It tells a stale mask from a corrected one."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from levelseg.errors import InputError
from levelseg.files import read_json, write_json
from levelseg.hashes import digest, file_digest

FOLDER = ".levelseg"


@dataclass(frozen=True)
class Receipt:
    """
    Attributes:
        mask: the hash of the file that was written.
        replaces: the hash of the file that it replaced. The receipt is written first, so a kill can leave that one.
        scan: the hash of the scan's files.
        scan_path: the hash of the scan's place, which tells a changed scan from another one of the same name.
        model: the hash of the weights and the settings.
        label_scheme: the arguments of the `LabelScheme`.
        findings: the cells of the mask's row in results.csv.
        maps: the name and the hash of each map beside it.
        lesions: its rows in lesions.csv.
        pictures: the captions and data URLs of its pictures in the report.
        picture_window_hu: their window, or nothing if there are none.
    """

    mask: str
    replaces: str | None
    scan: str
    scan_path: str
    model: str
    label_scheme: dict[str, Any]
    findings: dict[str, Any] = field(default_factory=dict)
    maps: dict[str, str] = field(default_factory=dict)
    lesions: list[dict[str, Any]] = field(default_factory=list)
    pictures: dict[str, str] = field(default_factory=dict)
    picture_window_hu: list[float] = field(default_factory=list)
    format: int = 1

    def write(self, mask: Path) -> None:
        write_json(_place(mask), asdict(self))


def read_receipt(mask: Path) -> Receipt | None:
    place = _place(mask)
    try:
        return Receipt(**read_json(place)) if place.exists() else None
    except TypeError as error:
        raise InputError(place, f"is not a record of {mask.name} that this levelseg can read") from error


def is_uncorrected(mask: Path) -> bool:
    """Whether this file is as a model wrote it."""
    receipt = read_receipt(mask)
    return receipt is not None and file_digest(mask) in (receipt.mask, receipt.replaces)


def _place(mask: Path) -> Path:
    return mask.parent / FOLDER / f"{digest(mask.name)[:16]}.json"
