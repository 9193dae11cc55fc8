"""Every feature through each interface that has it, on small and large inputs, and on ten times the large.

DATA holds kits19_labels and dicom. Commands are timed whole. The Python call and the server's requests leave out
starting up, and write no report.
"""

import argparse
import contextlib
import io
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.feature_inputs import SIZES, Inputs
from benchmarks.label_server import SLICER, Server, wait_for
from benchmarks.timing import measure_command, measure_levelseg, seconds_of
from levelseg import Segmenter
from levelseg.commands.demo import make_phantoms
from levelseg.commands.train import train
from levelseg.config.bundles import training_files
from levelseg.data.lists import find_cases
from levelseg.evaluation import evaluate
from levelseg.runs import Run

STEPS = 10
# The runs that segment. They are trained on other inputs than the timed ones.
RUN_STEPS = {"kidney_ct": 600, "capsule_endoscopy": 100}
Timing = tuple[str, str, float]


def command(*words: object) -> float:
    return measure_levelseg(*words).seconds


def bundle(step: str, files: list[Path], **keys: object) -> float:
    words = (word for key, value in keys.items() for word in (f"--{key}", value))
    call = "-m", "monai.bundle", "run", step, "--config_file", [str(file) for file in files]
    return measure_command(sys.executable, *call, *words).seconds


def time_training(run: Run, name: str, data: Path, out: Path) -> Iterator[Timing]:
    """Each but the study begins with no cache. They go on from `run`, so that they score masks of the usual kind."""
    yield "check", "levelseg", command("check", data, "--bundle", name, "--output", out / "check")
    options = "--recipe", "small", "--max_steps", STEPS, "--init", run.root
    yield "train", "levelseg", command("train", name, data, out / "a" / "run", *options)
    keys = {"dataset_dir": data, "output_dir": out / "b" / "run", "max_steps": STEPS, "init": run.root, "seed": 1}
    yield "train", "bundle", bundle("training", training_files(name, ["small"]), **keys)
    yield "compare", "levelseg", command("compare", out / "a" / "run", out / "b" / "run", "--output", out / "compared")
    arms = "--losses", "distance", "edge", "--seeds", 1, "--folds", 0
    yield "study", "levelseg", command("study", name, data, out / "a" / "study", *options, *arms)


def time_segmenting(run: Run, data: Path, out: Path) -> Iterator[Timing]:
    yield "segment", "levelseg", command("segment", run.root, data, out / "masks")
    yield "segment", "bundle", bundle("inference", [run.inference_config], dataset_dir=data, output_dir=out / "same")
    segmenter = Segmenter.load(run.root)
    scheme, cases = segmenter.label_scheme, find_cases(data, segmenter.label_scheme.frames).cases
    mask = out / f"mask{scheme.mask_suffix}"
    yield "segment", "Python", seconds_of(lambda: [segmenter(case.image).save(mask) for case in cases])
    yield "segment, up to date", "levelseg", command("segment", run.root, data, out / "masks")
    yield "evaluate", "levelseg", command("evaluate", out / "masks", data, out / "scores")
    files = [run.inference_config, run.configs / "evaluate.yaml"]
    yield "evaluate", "bundle", bundle("evaluation", files, dataset_dir=data, output_dir=out / "same")
    with contextlib.redirect_stdout(io.StringIO()):
        taken = seconds_of(partial(evaluate, out / "masks", data, out / "scores"))
    yield "evaluate", "Python", taken


def time_serving(run: Run, name: str, data: Path, out: Path) -> Iterator[Timing]:
    """The scans have labels, so no mask is made in advance."""
    studies = shutil.copytree(data, out / "studies", copy_function=os.link)
    cases = find_cases(studies, name != "kidney_ct").cases
    with_files = [case for case in cases if case.label.exists()]
    started = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()), Server.of(run.root, studies, "--max_steps", STEPS) as server:
        yield "serve: start", "server", time.perf_counter() - started
        client = server.client()
        ids = {case: str(case.image.relative_to(studies)).split(".")[0] for case in cases}
        yield "segment", "server", seconds_of(lambda: [client.infer(name, each, SLICER) for each in ids.values()])
        saves = (partial(client.save_label, ids[case], str(case.label), "final") for case in with_files[:4])
        yield "serve: save four labels", "server", seconds_of(lambda: [save() for save in saves])
        started = time.perf_counter()
        client.train_start(name, {})
        wait_for(lambda: not client.train_status(check_if_running=True), 3600)
        if (ending := client.train_status())["status"] != "DONE":
            raise RuntimeError(ending)
        yield "train", "server", time.perf_counter() - started
        for case in with_files:
            case.label.unlink()
        shutil.rmtree(studies / "labels")
        yield "serve: first next sample", "server", seconds_of(lambda: client.next_sample("uncertainty", {})["id"])


def time_scans(run: Run, inputs: Inputs, out: Path) -> Iterator[Timing]:
    maps = "--probabilities", "--uncertainty", "--distances"
    yield "segment, with all maps", "levelseg", command("segment", run.root, inputs.scans, out / "maps", *maps)
    yield "segment DICOM to SEG", "levelseg", command("segment", run.root, inputs.series, out / "seg")
    segmenter = Segmenter.load(run.root)
    yield "segment DICOM to SEG", "Python", seconds_of(lambda: segmenter(inputs.series).save(out / "seg.dcm"))
    copy = shutil.copytree(run.root, out / "localised")
    measured = measure_levelseg("localise", copy, inputs.scans, statuses=(0, 1))
    print(measured.value("The localiser"))  # Whether it passed its test.
    yield "localise", "levelseg", measured.seconds
    yield "download", "levelseg", time_download(inputs.scans, out)


def time_download(scans: Path, out: Path) -> float:
    """From a mirror on loopback."""
    (mirror := out / "mirror").mkdir()
    for case in (cases := list(scans.glob("case_*"))):
        (mirror / case.name).symlink_to(case)
        (mirror / f"{case.name}.nii.gz").symlink_to(case / "imaging.nii.gz")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=mirror)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        hosts = "--images_url", url, "--labels_url", url
        seconds = command("download", "kits19", out / "kits19", "--cases", f"0-{len(cases) - 1}", *hosts)
        server.shutdown()
    return seconds


def time_models(inputs: Inputs, out: Path) -> Iterator[Timing]:
    like = "--like", inputs.scans / "case_00000" / "imaging.nii.gz"
    yield "import-nnunet", "levelseg", command("import-nnunet", inputs.nnunet, out / "imported", *like)
    yield "export a bundle", "levelseg", command("export", out / "imported", out / "model.zip")
    yield "export ONNX", "levelseg", command("export", out / "imported", out / "model.onnx")
    yield "init", "levelseg", command("init", out / "imported", out / "copy")


def trained(name: str, work: Path) -> Run:
    if not (run := Run(work / name / "run")).is_finished():
        make_phantoms(work / name / "phantoms", name)
        train(name, work / name / "phantoms" / "training", run.root, ["small"], {"max_steps": RUN_STEPS[name]})
    return run


def parts(inputs: Inputs, work: Path) -> dict[str, Callable[[Path], Iterator[Timing]]]:
    ct, frames = trained("kidney_ct", work), trained("capsule_endoscopy", work)

    def time_video(out: Path) -> Iterator[Timing]:
        yield "segment a video", "levelseg", command("segment", frames.root, inputs.video, out / "video")

    return {
        "CT training": partial(time_training, ct, "kidney_ct", inputs.scans),
        "CT segmenting": partial(time_segmenting, ct, inputs.scans),
        "CT serving": partial(time_serving, ct, "kidney_ct", inputs.scans),
        "CT other": partial(time_scans, ct, inputs),
        "CT models": partial(time_models, inputs),
        "Frames training": partial(time_training, frames, "capsule_endoscopy", inputs.frames),
        "Frames segmenting": partial(time_segmenting, frames, inputs.frames),
        "Frames serving": partial(time_serving, frames, "capsule_endoscopy", inputs.frames),
        "Frames video": time_video,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work"):
        parser.add_argument(name, metavar=name.upper(), type=lambda text: Path(text).resolve())
    parser.add_argument("--nnunet_python", type=Path, required=True, help="it writes a model to import")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--parts", nargs="*", default=[""], help="words in their names, such as CT or serving")
    arguments = parser.parse_args()
    table: dict[tuple[str, str, str], dict[str, float]] = defaultdict(dict)
    for size in arguments.sizes:
        inputs = Inputs(arguments.data, arguments.nnunet_python, arguments.work, size)
        _ = inputs.series, inputs.video, inputs.nnunet
        for name, part in parts(inputs, arguments.work).items():
            with tempfile.TemporaryDirectory(dir=arguments.work) as out:
                for feature, interface, seconds in part(Path(out)) if any(map(name.count, arguments.parts)) else ():
                    table[name.split()[0], feature, interface][size] = seconds
                    print(f"{size}: {name.split()[0]}, {feature}, {interface}: {seconds:.2f} s", flush=True)
    for row, times in table.items():
        print("|", " | ".join([*row, *(f"{seconds:.1f}" for seconds in times.values())]), "|")
    if growths := {
        row: each["ten times"] / each["large"] for row, each in table.items() if each.keys() >= {*SIZES[1:]}
    }:
        worst = max(growths, key=growths.__getitem__)
        print(f"Ten times the input takes at most {growths[worst]:.1f}× as long, for {', '.join(worst)}")


if __name__ == "__main__":
    main()
