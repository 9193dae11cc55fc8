"""Whole capsule studies beside plain AlbuNet, and what the skip saves and loses."""

import argparse
import contextlib
import io
import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from PIL import Image

from benchmarks.timing import measure_levelseg
from levelseg.commands.train import train
from levelseg.config.workflow import build
from levelseg.csv_files import read_csv
from levelseg.devices import choose_device
from levelseg.evaluation.arms import ScoredRun
from levelseg.imaging import read_labels
from levelseg.networks import AlbuNet, Encoder
from levelseg.phantoms.frames import save_frames
from levelseg.runs import Run

SIDE, ONE_LESION_IN = 512, 50
STUDY_FRAMES, GPU_FRAMES = 1000, 50_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", type=Path, help="a folder of the joint model's folds, as benchmarks.capsule_models makes"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    runs = [ScoredRun.open(folder) for folder in sorted(arguments.runs.glob("fold_*"))]
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts:
            PARTS[part](runs, Path(folder))


def compare_skip(runs: Sequence[ScoredRun], work: Path) -> None:
    """Losses are counted on every held-out lesion frame, since a study of this length has only twenty."""
    totals: Counter[str] = Counter()
    for run in runs:
        video, lesions = study(run, STUDY_FRAMES, work), held_out(run, lesion=True)
        (seconds, rows), (full_seconds, _) = (segment(run, video, work, skip=skip) for skip in (True, False))
        clip = write_video((case["image"] for case in lesions), work / "lesions.mp4")
        ours, full = (found_in(segment(run, clip, work, skip=skip)[1], lesions, run) for skip in (True, False))
        own = {"skipped": sum(row["mode"] == "skipped" for row in rows), "found": len(full), "lost": len(full - ours)}
        print(f"  {run.root.name}: {own}, below a logit of {run.record().get('skip_below_logit')}", flush=True)
        totals.update(own | {"frames": len(rows), "ms": round(1000 * seconds), "full_ms": round(1000 * full_seconds)})
    speeds = [f"{1000 * totals['frames'] / totals[key]:.0f}" for key in ("ms", "full_ms")]
    print(f"At {runs[0].config['size']} pixels: {speeds[0]} frames a second, against {speeds[1]} with no skip")
    print(f"{totals['skipped'] / totals['frames']:.0%} skipped; {totals['lost']} of {totals['found']} found ones lost")


def compare_memory(runs: Sequence[ScoredRun], work: Path) -> None:
    for frames in (STUDY_FRAMES, 10 * STUDY_FRAMES):
        words = "segment", runs[0].root, study(runs[0], frames, work), tempfile.mkdtemp(dir=work)
        print(f"The command on {frames:,} frames: {measure_levelseg(*words)}", flush=True)


def compare_speed(runs: Sequence[ScoredRun], work: Path) -> None:
    """At the default's full size. The networks are untrained, so they skip nothing and no mask is written."""
    few, many, batches = (2000, GPU_FRAMES, (8, 32)) if choose_device().type == "cuda" else (16, 160, (1, 4))
    short, long = study(runs[0], few, work), study(runs[0], many, work)
    plain = max(plain_rate(short, batch_size) for batch_size in batches)
    print(f"Plain float32 AlbuNet: {plain:.2f} frames a second", flush=True)
    for recipe, video in (("reference", short), ("default", long)):
        seconds, rows = segment(untrained(recipe, work), video, work, skip=False, size=SIDE)
        rate = len(rows) / seconds
        print(f"{recipe}, no skip: {len(rows):,} frames in {seconds:.1f} s, {rate:.2f} a second, {rate / plain:.1f}×")


@torch.inference_mode()
def plain_rate(video: Path, batch_size: int) -> float:
    network = AlbuNet(Encoder(34, None)).to(device := choose_device()).eval()
    network(torch.zeros(1, 3, SIDE, SIDE, device=device))
    started, done = time.perf_counter(), 0
    with av.open(video) as container:
        frames = (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))
        while batch := list(itertools.islice(frames, batch_size)):
            images = torch.from_numpy(np.stack(batch)).to(device).permute(0, 3, 1, 2).float().contiguous()
            done += len((network(images)[:, 0] > 0).cpu())
    return done / (time.perf_counter() - started)


def untrained(recipe: str, work: Path) -> Run:
    """A real run folder, whose last biases are then set so that it calls nothing."""
    save_frames(work / "phantoms", range(10), size=64)
    options = {"max_steps": 1, "batch_size": 2, "size": 64, "encoder_weights": None}
    with contextlib.redirect_stdout(io.StringIO()):
        train("capsule_endoscopy", work / "phantoms", work / recipe, [recipe], options)
    state = torch.load((run := Run(work / recipe)).weights)
    torch.save(state | {name: state[name] - 1e4 for name in ("last.1.bias", "head.dense.2.bias")}, run.weights)
    return run


def segment(run: Run, video: Path, work: Path, **options: Any) -> tuple[float, list[dict[str, str]]]:
    """From the first frame's decoding to the report. Each row's `output` is a whole path."""
    output = Path(tempfile.mkdtemp(dir=work))
    batch = build([run.inference_config], {"dataset_dir": video, "output_dir": output, **options}, "evaluator")
    _ = batch.segmenter.run
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        batch.run()
    seconds, rows = time.perf_counter() - started, read_csv(output / "results.csv")
    return seconds, [row | {"output": row["output"] and str(output / row["output"])} for row in rows]


def found_in(rows: Sequence[dict[str, str]], cases: Sequence[dict[str, str]], run: ScoredRun) -> set[str]:
    """The frames whose mask touches the true one."""

    def mask(path: str) -> np.ndarray:
        return np.asarray(Image.fromarray(read_labels(path, run.label_scheme).array).resize((SIDE, SIDE), 0))

    pairs = ((row["output"], case) for row, case in zip(rows, cases, strict=True) if row["output"])
    return {case["name"] for output, case in pairs if (mask(output) & mask(case["label"])).any()}


def held_out(run: ScoredRun, lesion: bool) -> list[dict[str, str]]:
    return [case for name, case in run.cases.items() if bool(run.scores[name]["true_px_lesion"]) == lesion]


def study(run: ScoredRun, length: int, work: Path) -> Path:
    """The held-out frames over and over."""
    normal, lesions = (itertools.cycle(held_out(run, lesion)) for lesion in (False, True))
    cases = (next(lesions if number % ONE_LESION_IN == 0 else normal) for number in range(length))
    path = work / f"{run.root.name}_{length}.mp4"
    return path if path.exists() else write_video((case["image"] for case in cases), path)


def write_video(images: Iterable[str], path: Path) -> Path:
    frames: dict[str, av.VideoFrame] = {}
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 4, {"crf": "18", "preset": "superfast"}, width=SIDE, height=SIDE)
        for number, image in enumerate(images):
            if image not in frames:
                enlarged = Image.open(image).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
                frames[image] = av.VideoFrame.from_image(enlarged).reformat(format="yuv420p")
            frames[image].pts = number
            video.mux(stream.encode(frames[image]))
        video.mux(stream.encode())
    return path


PARTS = {"skip": compare_skip, "memory": compare_memory, "speed": compare_speed}

if __name__ == "__main__":
    main()
