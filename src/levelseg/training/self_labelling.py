"""Fitting a finished run's localiser to the run's own masks."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from levelseg.config.bundles import read_config, training_files
from levelseg.config.references import THIS_MACHINE
from levelseg.config.workflow import open_config
from levelseg.data import Cache, Case, PreparedCase
from levelseg.errors import InputError, LevelsegError, UsageError, explain, require_count
from levelseg.files import exclusive, write_bytes
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.lesions import number_lesions
from levelseg.imaging.writing import encode_mask
from levelseg.inference import Scans, Segmenter
from levelseg.inference.scans import Job
from levelseg.networks import save_weights
from levelseg.terminal import Progress, count, say
from levelseg.training.run_folder import RunFolder

# One scan in so many tests the localiser. With fewer, moved copies of those that it learnt from do.
TESTED_ONE_IN = 4
# A ball of 7 mm. A model's masks hold stray specks, which no localiser could learn.
SPECK_ML = 0.2


def add_localiser(run_dir: Path, scans: Path, most_scans: int, steps: int, device: str) -> None:
    """The run changes only if the localiser passes its test."""
    require_count("--most_scans", most_scans)
    require_count("--localiser_steps", steps)
    run = RunFolder.open(run_dir)
    if "localiser_steps" not in read_config(run.configs / "train.yaml") or not run.is_finished():
        raise UsageError(f"{run_dir}: must be a finished run for CT, to be given a localiser")
    with exclusive(run.root, ".lock"), tempfile.TemporaryDirectory(dir=run.root, prefix=".partial-") as work:
        own = {"localiser_steps": steps, "device": device, "label_map": {}, "cache_dir": work}
        build = open_config(training_files(run.root), THIS_MACHINE | own)
        segmenter, localising = Segmenter.load(run.root, device=device, mode="sweep"), build("localising")
        cases = _labelled_by(segmenter, _spread(Scans(scans), most_scans), build("cache"))
        tested = cases[TESTED_ONE_IN - 1 :: TESTED_ONE_IN]
        limits = localising.fit([case for case in cases if case not in tested], None)
        approval = localising.test(limits, segmenter.network, tested or cases, bool(tested), labels_are_its_own=True)
        if approval is None:
            raise LevelsegError(f"{run_dir}: is left as it was; more scans, or more --localiser_steps, may help")
        save_weights(localising.inferer.localiser, run.localiser)
        run.update_record(localiser_limits=asdict(limits), localiser=asdict(approval))
    say(f"The localiser passed its test on {count(len(tested or cases), 'scan')}: {run.localiser}")


def _spread(scans: Scans, most: int) -> list[Job]:
    def readable(name: str) -> Iterator[Job]:
        try:
            yield from (job for job in scans.jobs(name) if isinstance(job, Job))
        except InputError as error:
            say(f"Passing over {error}")

    jobs = [job for name in scans.names for job in readable(name)]
    return [jobs[index] for index in np.linspace(0, len(jobs) - 1, min(most, len(jobs))).round().astype(int)]


def _labelled_by(segmenter: Segmenter, jobs: Sequence[Job], cache: Cache) -> list[PreparedCase]:
    cases, label = [], cache.root / "label.nii.gz"
    with Progress("Sweeping", len(jobs), "scan") as progress:
        for job in jobs:
            try:
                if (mask := _without_specks(segmenter(job.source).array, job.source.grid.voxel_ml)).any():
                    write_bytes(label, encode_mask(mask, job.source, segmenter.label_scheme, label.name))
                    cases.append(cache.prepare(Case(job.name, job.source.path, label), job.source))
            except Exception as error:
                if not isinstance(fault := explain(error), InputError) or fault.path != job.source.path:
                    raise
                progress.say(f"Passing over {fault}")
            progress.advance()
    if not cases:
        raise LevelsegError("the run finds nothing in these scans, so a localiser has nothing to learn from")
    return cases


def _without_specks(mask: np.ndarray, voxel_ml: float) -> np.ndarray:
    if box := bounding_box(mask):
        parts, _ = number_lesions(mask[box] > 0, voxel_ml, SPECK_ML)
        mask[box][parts == 0] = 0
    return mask
