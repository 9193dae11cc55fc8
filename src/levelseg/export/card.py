"""The model card: what a run was trained on, how it scored, and what it must not be used for."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from levelseg.config.bundles import read_config, read_label_scheme
from levelseg.errors import UsageError
from levelseg.evaluation.scores import caveat
from levelseg.files import read_json
from levelseg.imaging.grid import format_sizes
from levelseg.runs import VERDICT, Run
from levelseg.terminal import count

CARD_FILE = "MODEL_CARD.md"
NO_LICENCE = "None is stated. Weights may be bound by the terms of their training data; KiTS's rule out commercial use"


def model_card(run: Run, data: str | None, licence: str | None) -> str:
    """Markdown. It has only counts and means of the cases. `data` and `licence` are the user's own words."""
    if (own := run.root / CARD_FILE).exists():
        if data or licence:
            raise UsageError(f"{run.root}: is an export, and keeps its card; leave out --data and --licence")
        return own.read_text(encoding="utf-8")
    config, metadata = read_config(run.configs / "train.yaml"), read_json(run.configs / "metadata.json")
    sections = {
        "Data": [*([f"Source: {_text(data)}"] if data else []), *_training(run, config)],
        "Input and output": list(_interface(run, config)),
        "Scores": list(_scores(run, config)),
        "Limits": list(_limits(run, config)),
        "Licence": [f"Weights: {_text(licence) if licence else NO_LICENCE}.", "levelseg and its configs: Apache-2.0."],
    }
    parts = [f"# {_text(metadata['name'])}", "**Research use only.** It is not for diagnosis or treatment."]
    parts += [f"## {title}\n\n" + "\n".join(f"- {line}" for line in lines) for title, lines in sections.items()]
    return "\n\n".join(parts) + "\n"


def _training(run: Run, config: Mapping[str, Any]) -> Iterator[str]:
    record, noun = run.record(), "frame" if config.get("frames") else "scan"
    if run.split_file.exists():
        split, steps = read_json(run.split_file), int(run.history()[-1]["step"])
        held_out = "none" if record["fold"] == "all" else len(split["validation"])
        yield f"Trained on {count(len(split['training']), noun)}, with {held_out} held out."
        yield f"{count(steps, 'step')} with the loss {_text(config['loss'])}."
    else:
        yield f"Trained elsewhere{', by nnU-Net' * ('imported' in record)}, on data that this run has no record of."
    if config.get("init"):
        yield "It began from another run's weights, whose data is not counted here, and whose terms still hold."


def _interface(run: Run, config: Mapping[str, Any]) -> Iterator[str]:
    names = read_label_scheme([run.configs / "train.yaml"]).names
    yield "Labels: " + ", ".join(f"{value} {_text(name)}" for value, name in enumerate(names)) + "."
    if config.get("frames"):
        crop, clahe = " of the centre" * (config["crop"] != 1), ", after CLAHE" * bool(config["clahe"])
        yield f"The network takes RGB from 0 to 255{crop}, resized to {config['size']} pixels a side{clahe}."
        yield "It gives logits: each pixel's in channel 0, and the frame's all over channel 1. Positive is above 0."
        return
    (low, high), spacing, axes = config["window_hu"], format_sizes(config["spacing_mm"]), config.get("axes", "RAS")
    yield f"The network takes CT with its axes towards {axes}, resampled to {spacing} mm, a window at a time."
    yield f"Hounsfield units are clipped to {low:g} to {high:g}, less {config['mean_hu']:g}, over {config['std_hu']:g}."
    yield "It gives a logit for each label. The highest wins."


def _scores(run: Run, config: Mapping[str, Any]) -> Iterator[str]:
    if not (file := run.validation / "summary.json").exists():
        yield "None was measured."
        return
    summary = read_json(file)
    yield caveat(summary) or f"Means over {count(summary['cases'], 'held-out case')}, from the training data's sources."
    if (run.root / VERDICT).exists():
        yield "A server chose between this model and the one before on these cases, so the scores flatter it."
    if config.get("init") and not caveat(summary):
        yield "They are held out only if the first weights never saw them. An import or an export does not say."
    for name, score in (summary["mean"] | summary.get("frames", {})).items():
        if score is not None and name != "dice_mean":
            yield f"{_text(name.replace('_', ' '))}: {score:.3f}"


def _limits(run: Run, config: Mapping[str, Any]) -> Iterator[str]:
    kinds = "devices, hospitals and kinds of lesion" if config.get("frames") else "scanners, phases and patients"
    yield f"It was not tested on other {kinds} than those of its data, and may be wrong there without a sign."
    if usual := run.record()["usual_range"]:
        volumes, levels = ("{:.0f} to {:.0f}".format(*usual[key]) for key in ("volume_ml", "median_hu"))
        yield f"levelseg flags a mask whose {_text(usual['name'])} is outside {volumes} ml, or {levels} HU."


def _text(words: object) -> str:
    """On one line, and with nothing that Markdown would act on."""
    return re.sub(r"[\\`*_\[\]<>#|&~]", r"\\\g<0>", " ".join(str(words).split()))
