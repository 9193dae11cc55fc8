"""Making a run folder, and deciding whether one may be resumed."""

import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata
from typing import Any

import yaml

from levelseg.config import Snapshot
from levelseg.config.bundles import read_config
from levelseg.config.checks import as_meant
from levelseg.config.references import in_use, walk
from levelseg.config.snapshot import without_places
from levelseg.data import PreparedCase
from levelseg.errors import UsageError
from levelseg.files import exclusive, read_json, remove_partials, require_vacant, write_json, write_text
from levelseg.hashes import file_digest
from levelseg.labels import LabelScheme
from levelseg.runs import FORMAT, FORMAT_KEY, Run
from levelseg.training.schedule import Schedule

LIBRARIES = ("levelseg", "monai", "torch", "numpy", "scipy", "nibabel", "pytorch-ignite")
COPIED_FROM_BUNDLE = (
    "LICENSE",
    "docs/**/*",
    "scripts/**/*.py",
    "configs/evaluate.yaml",
    "configs/multi_gpu_train.yaml",
)
Cases = Mapping[str, Sequence[PreparedCase]]


class RunFolder(Run):
    def refuse_overwriting(self) -> None:
        if self.is_finished():
            raise UsageError(
                f"{self.root}: holds a finished run; name a new folder, with --init to go on from this one"
            )
        if not self.record_file.exists():
            require_vacant(self.root, "a run")

    @contextmanager
    def lock(self) -> Iterator[None]:
        with exclusive(self.root, ".lock"):
            self.refuse_overwriting()
            remove_partials(self.root, self.configs, self.weights.parent)
            yield

    def create(
        self, snapshot: Snapshot, scheme: LabelScheme, schedule: Schedule, cases: Cases, facts: dict, fitted: dict
    ) -> None:
        """The stored train.yaml has steps in place of a time budget, so that it repeats the run on any machine.

        `fitted` holds the other keys that the budget has decided.
        """
        if snapshot.config["time_budget"] is not None:
            fitted = {"time_budget": None, "max_steps": schedule.steps, "val_interval": schedule.val_interval} | fitted
        asked = {key: snapshot.config[key] for key in fitted}
        record = {"finished": False, "schedule": asdict(schedule), "asked": asked}
        self.write_bundle(snapshot, scheme, record | facts, fitted)
        write_json(self.split_file, _describe(cases))

    def write_bundle(self, snapshot: Snapshot, scheme: LabelScheme, record: dict, changed: dict | None = None) -> None:
        """All but the weights and the cases. `changed` holds keys that train.yaml is to have otherwise."""
        versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in LIBRARIES}
        write_json(self.record_file, record | {"versions": versions})  # First, since it marks the folder as ours.
        self._copy_from(snapshot)
        unplaced = {"bundle_root": None, "output_dir": None, "cache_dir": None, "distributed": False}
        self._write_config("train", snapshot.config | (changed or {}) | unplaced)
        self._write_config("inference", snapshot.inference_config())
        write_json(self.configs / "metadata.json", _metadata(snapshot, scheme, versions))

    def require_same_recipe(self, snapshot: Snapshot) -> None:
        self.check_format()
        stored = without_places(in_use(as_meant(read_config(self.configs / "train.yaml"))))
        called = without_places(in_use(snapshot.config))
        if called["init"] not in (None, stored["init"]) and self._began_from(Run.open(called["init"])):
            stored["init"] = called["init"]
        if called != stored and called != (stored := stored | self.record()["asked"]):
            before, now = ({key: value for key, value in walk(each) if key} for each in (stored, called))
            changed = [key for key in {**before, **now} if before.get(key) != now.get(key)]
            key = next((key for key in changed if not any(other.startswith(f"{key}#") for other in changed)), "config")
            raise self._cannot_resume(f"{key} was {before.get(key)!r} and is now {now.get(key)!r}")

    def require_same_cases(self, cases: Cases) -> None:
        stored, found = read_json(self.split_file), _describe(cases)
        for part in found:
            before, now = ({(case["name"], case["content"]) for case in each[part]} for each in (stored, found))
            if changed := sorted({name for name, _ in before ^ now}):
                raise self._cannot_resume(f"{part} cases were added, removed or changed: {', '.join(changed[:5])}")
        write_json(self.split_file, found)  # The files may have moved.

    def shorten(self, schedule: Schedule) -> None:
        self._write_config("train", read_config(self.configs / "train.yaml") | {"max_steps": schedule.steps})
        self.update_record(schedule=asdict(schedule), was_late=True)

    def length(self) -> dict[str, Any]:
        """The config keys that make another run as long as this one, which had a time budget."""
        config = read_config(self.configs / "train.yaml")
        return {key: config[key] for key in self.record()["asked"]}

    def update_record(self, **facts: Any) -> None:
        write_json(self.record_file, self.record() | facts)

    def _began_from(self, parent: Run) -> bool:
        return bool(file_digest(parent.weights) == self.record().get("init_weights"))

    def _write_config(self, name: str, config: Mapping[str, Any]) -> None:
        text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, width=120)
        write_text(self.configs / f"{name}.yaml", text)

    def _cannot_resume(self, difference: str) -> UsageError:
        return UsageError(f"{self.root}: cannot resume, as {difference}; undo that, or name a new folder")

    def _copy_from(self, snapshot: Snapshot) -> None:
        if snapshot.bundle == self.root.resolve():
            return
        for file in (
            file for pattern in COPIED_FROM_BUNDLE for file in snapshot.bundle.glob(pattern) if file.is_file()
        ):
            target = self.root / file.relative_to(snapshot.bundle)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def _describe(cases: Cases) -> dict[str, list[dict[str, str]]]:
    def describe(prepared: PreparedCase) -> dict[str, str]:
        paths = {"image": str(prepared.case.image.absolute()), "label": str(prepared.case.label.absolute())}
        group = {"group": prepared.case.group} if prepared.case.group else {}
        return {"name": prepared.name, **group, **paths, "content": prepared.content}

    return {part: [describe(case) for case in members] for part, members in cases.items()}


def _metadata(snapshot: Snapshot, scheme: LabelScheme, versions: Mapping[str, str]) -> dict[str, Any]:
    content = read_json(snapshot.bundle / "configs" / "metadata.json")
    image, pred = content["network_data_format"]["inputs"]["image"], content["network_data_format"]["outputs"]["pred"]
    image["spatial_shape"] = pred["spatial_shape"] = snapshot.value("patch_size")
    if not scheme.frames:
        pred |= {"num_channels": len(scheme.names), "channel_def": dict(enumerate(scheme.names))}
    libraries = {"monai_version": "monai", "pytorch_version": "torch", "numpy_version": "numpy"}
    required = {"required_packages_version": {"levelseg": versions["levelseg"]}}
    return dict(content | {key: versions[name] for key, name in libraries.items()} | required | {FORMAT_KEY: FORMAT})
