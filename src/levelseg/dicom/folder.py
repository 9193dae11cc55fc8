"""What a folder of DICOM files holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from levelseg.dicom.kinds import Faulty, Other, identify
from levelseg.dicom.seg_reading import DicomSeg
from levelseg.dicom.series import DicomSeries
from levelseg.dicom.slices import Slice
from levelseg.dicom.stacks import Stack, continues, find_copies, find_stacks, grouped
from levelseg.errors import InputError


@dataclass(frozen=True)
class LeftOut:
    """Files that give no volume. `cause` reads on from `name`, as in "series_1 is a scout (localiser)"."""

    name: str
    files: list[Path]
    cause: str


@dataclass
class Survey:
    """Every file of a folder, by what can be done with it.

    Attributes:
        volumes: the CT volumes.
        segmentations: the SEG files.
        passed_over: what nobody would expect a mask for, such as scouts and reports.
        refused: the volumes that cannot be segmented, and damaged files.
    """

    volumes: list[DicomSeries] = field(default_factory=list)
    segmentations: list[DicomSeg] = field(default_factory=list)
    passed_over: list[LeftOut] = field(default_factory=list)
    refused: list[LeftOut] = field(default_factory=list)


class _Names:
    """Gives series_3, then series_3_2, series_3_3 and so on."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def take(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name]}"


def survey(files: Sequence[Path]) -> Survey:
    """Sort the DICOM files of one folder by their headers. A bad file is listed, and raises nothing."""
    # Of two copies, the one with the shorter name is likelier the original.
    found = [identify(path) for path in sorted(set(files), key=lambda path: (len(path.name), path))]
    faulty = [one for one in found if isinstance(one, Faulty)]
    stacks, singles, copies = _sort([one for slices in found if isinstance(slices, list) for one in slices])
    result, names = Survey(segmentations=[one for one in found if isinstance(one, DicomSeg)]), _Names()
    for stack in stacks:
        name = names.take(stack[0].series.name)
        suspects = [one for one in faulty if one.may_belong_to(stack[0].series)] + _strayed_ends(stack, singles)
        try:
            result.volumes.append(_open(name, stack, suspects))
        except InputError as error:
            result.refused.append(LeftOut(name, _files([*stack, *suspects]), error.cause))
    blamed = {path for refusal in result.refused for path in refusal.files}
    for group in grouped((one for one in faulty if one.path not in blamed), lambda one: one.series):
        name = names.take(group[0].series.name if group[0].series else "damaged")
        result.refused.append(LeftOut(name, _files(group), _fault(group)))
    others = [one for one in found if isinstance(one, Other)]
    others += [Other(one.path, one.series, "is a copy of other files in the folder") for one in copies]
    others += [Other(one.path, one.series, "is a single image, not a volume") for one in singles]
    for alike in grouped((one for one in others if one.path not in blamed), lambda one: (one.series, one.cause)):
        result.passed_over.append(LeftOut(names.take(alike[0].series.name), _files(alike), alike[0].cause))
    return result


def _sort(slices: list[Slice]) -> tuple[list[Stack], list[Slice], list[Slice]]:
    """The stacks of several slices, the single images, and the copies."""
    copies = find_copies(slices)
    skipped = set(copies)
    stacks = find_stacks([one for one in slices if one not in skipped])
    return [stack for stack in stacks if len(stack) > 1], [stack[0] for stack in stacks if len(stack) == 1], copies


def _strayed_ends(stack: Stack, singles: list[Slice]) -> list[Faulty]:
    """An end slice with a garbled UID or size looks like an image of its own, and would leave the volume short."""
    cause = "seems damaged: it lies where the next slice would, yet differs from the rest in series, modality or layout"
    return [Faulty(one.path, None, cause) for one in singles if continues(stack, one)]


def _open(name: str, stack: Stack, suspects: list[Faulty]) -> DicomSeries:
    folder = stack[0].path.parent
    if stack[0].modality != "CT":
        raise InputError(folder, f"must be CT, but its modality is {stack[0].modality}")
    if suspects:
        raise InputError(folder, _fault(suspects))
    return DicomSeries(name, stack)


def _fault(files: list[Faulty]) -> str:
    first = files[0]
    more = f" (1 of {len(files)} such files)" if len(files) > 1 else ""
    cure = "copy it again" if first.series else "copy it again, or remove it if it is no slice"
    return f"must have only sound files, but {first.path.name}{more} {first.cause}; {cure}"


def _files(items: Iterable[Slice | Faulty | Other]) -> list[Path]:
    return list(dict.fromkeys(item.path for item in items))
