"""The tables and notes of a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from levelseg.evaluation.arms import Arm, all_rows, mean_row
from levelseg.evaluation.contrasts import NO_EVIDENCE, Contrast
from levelseg.evaluation.scores import Row, cases_with, caveat, mean_scores, summarise
from levelseg.files import read_json
from levelseg.terminal import count


def dice_table(arms: Sequence[Arm]) -> list[Row]:
    """The challenge's kind of Dice and the publication's cannot be compared, so each stands under its own name."""
    scheme = arms[0].runs[0].label_scheme
    if scheme.frames:
        return _frames_table(arms, scheme.names[1])
    means = {arm.name: mean_scores(arm.rows, all_rows(arms)) for arm in arms}
    kept = {arm.name: mean_row([run.history()[run.record()["kept_epoch"] - 1] for run in arm.runs]) for arm in arms}
    kinds = [
        ("Dice, on the scan's grid", "dice", [*scheme.region_values, "mean"], means),
        ("Dice, on the network's grid", "val_dice", [*scheme.names, "mean"], kept),
        ("Soft Dice, on the network's grid", "val_soft_dice", [*scheme.names, "mean"], kept),
    ]
    return [
        {"Score": title, "Of": part, **{name: own[f"{prefix}_{part}"] for name, own in scores.items()}}
        for title, prefix, parts, scores in kinds
        for part in parts
    ]


def _frames_table(arms: Sequence[Arm], label: str) -> list[Row]:
    summaries = {arm.name: summarise(arm.rows) for arm in arms}
    parts = {"lesion frames": "mean", "all frames": "mean_with_empty"}
    overlaps = [(title, of, key, f"{title.lower()}_{label}") for of, key in parts.items() for title in ("Dice", "IoU")]
    calls = [(name.replace("_", " "), "frames", "frames", name) for name in summaries[arms[0].name]["frames"]]
    return [
        {"Score": title, "Of": of, **{name: own[key][column] for name, own in summaries.items()}}
        for title, of, key, column in (*overlaps, *calls)
    ]


def metrics_table(arms: Sequence[Arm]) -> list[Row]:
    """Counts are for one seed, as a mean over the seeds."""
    columns = {}
    for arm in arms:
        summary = summarise(arm.rows)
        empty = {f"empty_{kind}_{region}": n for region, kinds in summary["empty"].items() for kind, n in kinds.items()}
        counts = {name: number / len(arm.seeds) for name, number in (summary["lesions"] | empty).items()}
        columns[arm.name] = mean_scores(arm.rows, all_rows(arms)) | counts
    return [
        {"Score": score, **{name: own.get(score) for name, own in columns.items()}} for score in columns[arms[0].name]
    ]


def differences_table(contrasts: Sequence[Contrast], reference: Arm) -> list[Row]:
    return [
        {"arm": each.arm, "against": reference.name, "score": f"{each.metric}_{each.region}", "patients": each.patients}
        | asdict(each.difference)
        | {"verdict": each.verdict}
        for each in contrasts
    ]


def by_case_table(contrasts: Sequence[Contrast]) -> list[Row]:
    return [
        {"arm": each.arm, "score": f"{each.metric}_{each.region}", "case": case, "difference": difference}
        for each in contrasts
        for case, difference in each.by_case.items()
    ]


def verdicts(contrasts: Sequence[Contrast], reference: Arm) -> list[str]:
    """A sentence for each arm."""
    sentences = []
    for arm in dict.fromkeys(each.arm for each in contrasts):
        scores = defaultdict(list)
        for each in (each for each in contrasts if each.arm == arm):
            scores[each.verdict].append(f"{each.score} ({each.difference.mean:+.3f})")
        claims = [f"{verdict}: {'; '.join(own)}" for verdict, own in scores.items() if verdict != NO_EVIDENCE]
        claims += [NO_EVIDENCE + " elsewhere" * bool(claims)] * (NO_EVIDENCE in scores)
        sentences.append(
            f"{arm} against {reference.name}. " + " ".join(f"{each[0].upper()}{each[1:]}." for each in claims)
        )
    return sentences


def notes(arms: Sequence[Arm]) -> list[str]:
    seeds = sorted({len(arm.seeds) for arm in arms})
    lines = [f"Means over {count(len(arms[0].cases), 'case')} and {' or '.join(count(n, 'seed') for n in seeds)}."]
    for region in arms[0].runs[0].label_scheme.region_values:
        if empty := len(arms[0].cases) - len(cases_with(region, all_rows(arms))):
            masks = "no true mask" if arms[0].runs[0].label_scheme.frames else "no mask"
            lines[0] += f" Those of {region} leave out {count(empty, 'case')} where {masks} holds any."
    if any(len(arm.runs) > 1 for arm in arms):
        lines[0] += f" The arms are {'; '.join(_size(arm) for arm in arms)}."
    if seeds[0] < 3:
        lines.append("One or two seeds cannot tell a better recipe from a luckier run. Use three or more.")
    if len({bool(run.record().get("localiser")) for arm in arms for run in arm.runs}) > 1:
        lines.append("Some runs located the organs and others swept; --localiser_steps 0 scores all alike.")
    for arm in arms:
        warnings = (caveat(read_json(run.validation / "summary.json")) for run in arm.runs)
        lines += [f"{arm.name}: {warning}" for warning in dict.fromkeys(warnings) if warning]
    if late := [arm.name for arm in arms if any(run.record().get("was_late") for run in arm.runs)]:
        lines.append(
            f"A run of {', '.join(late)} was cut short to keep its time budget, so its learning rate fell faster."
        )
    steps = {arm.name: sorted({int(run.history()[-1]["step"]) for run in arm.runs}) for arm in arms}
    if len(set(map(str, steps.values()))) > 1:
        listed = ", ".join(f"{name} {'/'.join(map(str, numbers))}" for name, numbers in steps.items())
        lines.append(f"The runs took unequal steps ({listed}), by their lengths or by early stopping.")
    return lines


def _size(arm: Arm) -> str:
    return f"{arm.name} ({count(len(arm.runs), 'run')})"
