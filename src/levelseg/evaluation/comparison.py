"""Whether one recipe is better than another: the verdicts, with their tables, figures and page."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from levelseg.csv_files import write_csv
from levelseg.errors import UsageError, require_choice
from levelseg.evaluation import tables
from levelseg.evaluation.arms import Arm, open_arms
from levelseg.evaluation.contrasts import contrast_arms
from levelseg.evaluation.examples import changed_most, draw_case, middle_case
from levelseg.evaluation.scores import Row
from levelseg.imaging.frames import stored_file
from levelseg.reports.curves import draw_curves
from levelseg.reports.differences import draw_differences
from levelseg.reports.figures import draw_text
from levelseg.reports.page import data_url, picture, require_replaceable, table, tag, write_page
from levelseg.reports.table import format_table
from levelseg.runs import refuse_writing_into_run
from levelseg.terminal import say

CHANGED = "changed_[0-9]*_[0-9].p[nd][gf]"
FILES = (CHANGED, "curves.*", "dice.*", "differences.*", "differences_by_case.csv", "metrics.csv", "panel.*")
METHOD = (
    "Differences are paired by patient. Each 95% interval takes in the spread of patients and of seeds. The p-values "
    "are corrected for their number by Holm's method, and the verdict follows the t-test's. Wilcoxon's test takes the "
    "trained models as given."
)


def compare(run_dirs: Sequence[Path], output_dir: Path, case: str | None = None, against: str | None = None) -> None:
    """Each arm is held against the first, or against the one so named. The panel shows `case`, or a middling one."""
    _refuse_overwriting(page := output_dir / "report.html")
    arms = open_arms(run_dirs)
    require_choice("--against", against or arms[0].name, [arm.name for arm in arms])
    arms.sort(key=lambda arm: arm.name != against)
    require_choice("--case", case := case or middle_case(arms), arms[0].cases)
    notes = tables.notes(arms)
    write_page(page, "compare", "This comparison is unfinished")  # It marks the other files as ours.
    published, verdict = _published(arms, notes, output_dir), _verdict(arms, output_dir)
    write_csv(output_dir / "metrics.csv", metrics := tables.metrics_table(arms))
    write_page(
        page,
        "compare",
        f"Comparison with {arms[0].name}",
        *(tag("p", note, class_="marked" * (number > 0)) for number, note in enumerate(notes)),
        *verdict,
        *published,
        *_cases(arms, case, output_dir),
        tag("h2", "All scores"),
        tag(
            "p",
            "A mean leaves out the cases where every mask is empty; a distance, also those where one of its two is.",
        ),
        table(metrics),
    )
    say(f"Report and figures: {page}")


def _refuse_overwriting(page: Path) -> None:
    refuse_writing_into_run(page.parent)
    require_replaceable(page, "compare")
    if not page.exists() and (taken := next((file for name in FILES for file in page.parent.glob(name)), None)):
        raise UsageError(f"{taken}: is not from levelseg compare, and would be replaced; name another output folder")


def _published(arms: Sequence[Arm], notes: Sequence[str], output_dir: Path) -> list[Element]:
    holds_out = all(run.record()["fold"] != "all" for arm in arms for run in arm.runs)
    histories, curves = {arm.name: arm.history() for arm in arms}, output_dir / "curves.png"
    draw_curves(histories, arms[0].runs[0].label_scheme, holds_out, curves, for_print=True)
    write_csv(output_dir / "dice.csv", rows := tables.dice_table(arms))
    draw_text("\n".join([format_table(rows), "", *notes]), output_dir / "dice.png")
    say("\n".join([format_table(rows), *notes]))
    return [tag("h2", "Dice and curves"), table(rows), _picture(curves, "Training, as a mean over each arm's runs.")]


def _verdict(arms: Sequence[Arm], output_dir: Path) -> list[Element]:
    if not (contrasts := contrast_arms(arms)):
        return [tag("p", "Every mask is empty.")]
    write_csv(output_dir / "differences.csv", rows := tables.differences_table(contrasts, arms[0]))
    write_csv(output_dir / "differences_by_case.csv", tables.by_case_table(contrasts))
    draw_differences(contrasts, arms[0].name, dots := output_dir / "differences.png")
    sentences, shown = tables.verdicts(contrasts, arms[0]), [_as_shown(row) for row in rows]
    say("\n".join(["", format_table(shown), "", *sentences]))
    return [
        tag("h2", "Verdict"),
        tag("ul", *(tag("li", sentence) for sentence in sentences)),
        table(shown, ("marked" * row["verdict"].startswith(("better", "worse")) for row in rows)),
        tag("p", METHOD),
        _picture(dots, "Each dot is a case, as a mean over the seeds. Black is the mean, with its 95% interval."),
    ]


def _as_shown(row: Row) -> Row:
    numbers = {"Difference": "mean", "95% from": "low", "to": "high", "p, t-test": "p_t", "p, Wilcoxon": "p_wilcoxon"}
    names = {"Arm": "arm", "Score": "score", "Patients": "patients", **numbers, "Verdict": "verdict"}
    return {title: row[column] for title, column in names.items()}


def _cases(arms: Sequence[Arm], case: str, output_dir: Path) -> list[Element]:
    for earlier in output_dir.glob(CHANGED):
        earlier.unlink()
    files = (stored_file(Path(each[part])) for each in arms[0].cases.values() for part in ("image", "label"))
    if absent := next((file for file in files if not file.exists()), None):
        say(note := f"No case is shown, as the scans are not where they were trained on: {absent}")
        return [tag("p", note, class_="marked")]
    draw_case(arms, case, panel := output_dir / "panel.png")
    parts = [_picture(panel, "One case under each arm."), tag("h2", "The cases that changed most")]
    for number, arm in enumerate(arms[1:], start=1):
        for rank, (name, change) in enumerate(changed_most(arm, arms[0]), start=1):
            draw_case([arms[0], arm], name, path := output_dir / f"changed_{number}_{rank}.png", shows_change=True)
            parts.append(_picture(path, f"{name}: {arm.name} changes its mean Dice by {change:+.3f}."))
    return parts


def _picture(path: Path, caption: str) -> Element:
    return picture(data_url(path.read_bytes(), "png"), caption)
