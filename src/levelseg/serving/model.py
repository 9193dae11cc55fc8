"""The model that is served, and what it has found in stored scans."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import levelseg
from levelseg.config.bundles import read_config
from levelseg.files import read_json, write_bytes, write_json
from levelseg.hashes import digest, file_stamp
from levelseg.imaging import open_source, read_labels
from levelseg.inference import Segmenter
from levelseg.inference.segmentation import Segmentation
from levelseg.runs import Run
from levelseg.serving.media import medium_of

Findings = dict[str, Any]


class Model:
    """Scores stay cached for every model. Masks do only for the one that is served."""

    def __init__(self, run: Run, overrides: Mapping[str, Any], caches: Path) -> None:
        self.run, self.segmenter = run, Segmenter.load(run.root, **overrides)
        settings = [read_config(run.inference_config), overrides, self.segmenter.devices, levelseg.__version__]
        self._cache = caches / digest([self.segmenter.describe_weights(), settings])[:16]
        self._medium, self._suffix = medium_of(self.segmenter.label_scheme), self.segmenter.label_scheme.mask_suffix
        self._known: dict[Path, Findings] = {}

    def segment(self, scan: Path, suffix: str) -> tuple[bytes, Findings]:
        """The content of the mask's file."""
        if (
            "uncertainty" in (findings := self.findings(scan) or {})
            and (cached := self._entry(scan, self._suffix)).exists()
        ):
            source, scheme = open_source(scan), self.segmenter.label_scheme.unmapped
            return self._medium.encode(read_labels(cached, scheme, on=source).array, source, suffix), findings
        mask = self.segmenter(scan)
        return self._medium.encode(mask.array, mask.source, suffix), _findings_of(mask)

    def findings(self, scan: Path) -> Findings | None:
        entry = self._entry(scan, ".json")
        if entry not in self._known and entry.exists():
            self._known[entry] = read_json(entry)
        return self._known.get(entry)

    def score(self, scan: Path) -> None:
        entry, mask_file = self._entry(scan, ".json"), self._entry(scan, self._suffix)
        mask = self.segmenter(scan)
        write_bytes(mask_file, mask.encode(mask_file.name))
        write_json(entry, _findings_of(mask))

    def give_up(self, scan: Path, is_usable: bool) -> None:
        """Until the file changes, or the server starts again."""
        self._known[self._entry(scan, ".json")] = {"usable": is_usable}

    def drop_other_masks(self) -> None:
        for mask in self._cache.parent.glob(f"*/*{self._suffix}"):
            if mask.parent != self._cache:
                mask.unlink(missing_ok=True)

    def _entry(self, scan: Path, suffix: str) -> Path:
        return self._cache / (digest([scan, file_stamp(scan)])[:32] + suffix)


def _findings_of(mask: Segmentation) -> Findings:
    found = {"uncertainty": mask.uncertainty, "flags": mask.flags, "volumes_ml": mask.volumes_ml}
    return found if mask.frame_probability is None else found | {"probability": mask.frame_probability}
