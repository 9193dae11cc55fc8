"""Fitting a finished run's localiser to the run's own masks."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from levelseg.config.bundles import read_config, training_files
from levelseg.config.references import THIS_MACHINE
from levelseg.config.workflow import open_config
from levelseg.data import StoredCase
from levelseg.data.cache import store_arrays
from levelseg.errors import InputError, LevelsegError, UsageError, explain, require_count
from levelseg.files import exclusive
from levelseg.inference import Scans
from levelseg.inference.scans import Job
from levelseg.networks import load_weights, save_weights
from levelseg.terminal import Progress, count, say
from levelseg.training.localiser_trial import TrialOnOwnMasks, classes_of, without_specks
from levelseg.training.run_folder import RunFolder

# One scan in so many tests the localiser. With fewer, moved copies of those that it learnt from do.
TESTED_ONE_IN = 4


def add_localiser(run_dir: Path, scans: Path, most_scans: int, steps: int, device: str) -> None:
    """The run changes only if the localiser passes its test."""
    require_count("--most_scans", most_scans)
    require_count("--localiser_steps", steps)
    run = RunFolder.open(run_dir)
    if "localiser_steps" not in read_config(run.configs / "train.yaml") or not run.is_finished():
        raise UsageError(f"{run_dir}: must be a finished run for CT, to be given a localiser")
    with exclusive(run.root, ".lock"), tempfile.TemporaryDirectory(prefix="levelseg-") as work:
        build = open_config(training_files(run.root), THIS_MACHINE | {"localiser_steps": steps, "device": device})
        load_weights(network := build("network_def"), run.weights)
        localising, jobs = build("localising"), _spread(Scans(scans), most_scans)
        scheme, inferer, place = build("label_scheme"), localising.inferer, localising.step.device
        sweep = partial(classes_of, inferer.sweep, network=network.to(place).eval())
        cases = _labelled(jobs, build("preprocessing"), sweep, place, Path(work))
        tested = cases[TESTED_ONE_IN - 1 :: TESTED_ONE_IN]
        limits = localising.fit([case for case in cases if case not in tested], None)
        lesions = [scheme.labels[name] for name in scheme.lesion_names]
        trial = TrialOnOwnMasks(inferer, network, localising.transplant, tested or cases, bool(tested), place, lesions)
        if (approval := trial.approval(limits)) is None:
            raise LevelsegError(f"{run_dir}: is left as it was; more scans, or more --localiser_steps, may help")
        save_weights(inferer.localiser, run.localiser)
        run.update_record(localiser_limits=asdict(limits), localiser=asdict(approval))
    say(f"The localiser passed its test on {count(len(trial.cases), 'scan')}: {run.localiser}")


def _spread(scans: Scans, most: int) -> list[Job]:
    def readable(name: str) -> Iterator[Job]:
        try:
            yield from (job for job in scans.jobs(name) if isinstance(job, Job))
        except InputError as error:
            say(f"Passing over {error}")

    jobs = [job for name in scans.names for job in readable(name)]
    return [jobs[index] for index in np.linspace(0, len(jobs) - 1, min(most, len(jobs))).round().astype(int)]


def _labelled(
    jobs: Sequence[Job],
    preprocessing: Callable,
    sweep: Callable[[Tensor], np.ndarray],
    device: torch.device,
    work: Path,
) -> list[StoredCase]:
    cases = []
    with Progress("Sweeping", len(jobs), "scan") as progress:
        for number, job in enumerate(jobs):
            try:
                image = preprocessing({"image": job.source, "device": device})["image"]
            except Exception as error:
                if not isinstance(fault := explain(error), InputError):
                    raise
                progress.say(f"Passing over {fault}")
            else:
                case = StoredCase(job.name, work / str(number), image.pixdim.tolist())
                if (mask := without_specks(sweep(image.as_tensor()[None].to(device)), case.spacing_mm)).any():
                    store_arrays(case.folder, np.asarray(image), mask[None])
                    cases.append(case)
            progress.advance()
    if not cases:
        raise LevelsegError("the run finds nothing in these scans, so a localiser has nothing to learn from")
    return cases
