"""`levelseg check`: a table of the cases, a contact sheet, and every problem."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from levelseg.csv_files import require_own_columns, write_csv
from levelseg.data.cases import Case
from levelseg.data.checks import examine
from levelseg.data.split import Split
from levelseg.data.twins import crossing_twins
from levelseg.errors import InputError, Problems
from levelseg.imaging import Volume
from levelseg.imaging.grid import format_sizes
from levelseg.imaging.measures import measure_classes
from levelseg.labels import LabelScheme
from levelseg.reports.contact_sheet import Thumbnail, draw_contact_sheets, make_thumbnail
from levelseg.reports.table import format_table
from levelseg.terminal import Progress, count, say
from levelseg.threads import map_in_threads

COLUMNS = "case|fold|group|size|spacing_mm|axes|problems|.+_(hu|ml|px)"


@dataclass
class Finding:
    """What is kept of one scan. Its voxels are not, so that memory does not grow with the data set."""

    row: dict[str, Any]
    problems: list[InputError]
    fingerprint: str | None = None


def inspect_data(split: Split, scheme: LabelScheme, window_hu: Sequence[float], output_dir: Path) -> None:
    """Raises `Problems` last, once the table and the sheet are written."""
    require_own_columns(output_dir / "check.csv", COLUMNS)
    subjects: list[Case | Path] = [*split.folds, *split.listing.unlabelled]
    if not subjects:
        raise Problems(split.listing.problems or [InputError(split.root, "holds no scan")])
    findings: dict[Case | Path, Finding] = {}
    has_groups = any(case.group for case in split.folds)

    def thumbnails() -> Iterator[Thumbnail]:
        results = map_in_threads(lambda subject: _inspect(subject, split, scheme, window_hu, has_groups), subjects)
        for subject, (finding, thumbnail) in zip(subjects, results, strict=True):
            findings[subject] = finding
            progress.advance()
            if thumbnail:
                yield thumbnail

    with Progress("Checking", len(subjects), "scan") as progress:
        draw_contact_sheets(thumbnails(), scheme, output_dir)
    fingerprints = {case: fingerprint for case in split.folds if (fingerprint := findings[case].fingerprint)}
    problems = [problem for finding in findings.values() for problem in finding.problems] + split.problems(fingerprints)
    problems += crossing_twins(split.folds) if scheme.frames else ()
    _report(list(findings.values()), split, output_dir)
    say(f"{count(len(problems), 'problem')}. The table and the contact sheet are in {output_dir}")
    if problems:
        raise Problems(problems)


def _inspect(
    subject: Case | Path, split: Split, scheme: LabelScheme, window_hu: Sequence[float], has_groups: bool
) -> tuple[Finding, Thumbnail | None]:
    if isinstance(subject, Case):
        row, found = {"case": subject.name, "fold": split.folds[subject]}, examine(subject.image, subject.label, scheme)
        row |= {"group": subject.group or ""} if has_groups else {}
    else:
        name = subject.relative_to(split.root) if split.root in subject.parents else subject.name
        row, found = {"case": str(name), "fold": "no label"}, examine(subject, None, scheme)
    if found.scan is None:
        return Finding(row, found.problems), None
    mask = found.labels.array if found.labels else None
    row |= {"size": str(found.scan.grid)} if scheme.frames else _describe(found.scan)
    if scheme.frames and mask is not None:
        row[f"{scheme.names[1]}_px"] = int(mask.sum())
    for class_name, measure in ({} if mask is None else measure_classes(found.scan, mask, scheme)).items():
        median_hu = measure["median_hu"]
        row[f"{class_name}_ml"] = f"{measure['volume_ml']:.1f}"
        row[f"{class_name}_hu"] = "" if median_hu is None else round(median_hu)
    thumbnail = make_thumbnail(str(row["case"]), found.scan, mask, window_hu)
    return Finding(row, found.problems, found.scan.fingerprint), thumbnail


def _describe(scan: Volume) -> dict[str, Any]:
    geometry = {"size": format_sizes(scan.grid.shape), "spacing_mm": format_sizes(scan.grid.spacing_mm)}
    return {**geometry, "axes": scan.grid.axes, "min_hu": int(scan.array.min()), "max_hu": int(scan.array.max())}


def _report(findings: list[Finding], split: Split, output_dir: Path) -> None:
    blank = dict.fromkeys((column for finding in findings for column in finding.row), "")
    say(format_table([blank | finding.row | {"problems": len(finding.problems) or ""} for finding in findings]))
    rows = (blank | finding.row | {"problems": " | ".join(map(str, finding.problems))} for finding in findings)
    write_csv(output_dir / "check.csv", rows)
    if sizes := sorted(Counter(split.folds.values()).items()):
        say(f"Cases in each fold: {', '.join(f'{size} in fold {fold}' for fold, size in sizes)}")
