"""A warm request to `levelseg serve`, beside the `Segmenter` call and MONAI Label's stock bundle app.

DATA and WORK are those of benchmarks.inference. Requests are made as 3D Slicer makes them.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import nibabel

from benchmarks.inference import Bench
from benchmarks.label_server import SLICER, Server, wait_for
from benchmarks.peers.stock_label import stock_server, write_stock_bundle
from benchmarks.timing import seconds_of
from levelseg import Segmenter


def time_ours(run: Path, scans: dict[str, Path], studies: Path) -> dict[str, float]:
    """The scans are timed while they have labels, since the masks of unlabelled ones are made in advance."""
    (studies / "labels").mkdir(parents=True)
    for name, scan in scans.items():
        shutil.copyfile(scan, studies / f"{name}.nii.gz")
        shutil.copyfile(scan.with_name("segmentation.nii.gz"), studies / "labels" / f"{name}.nii.gz")
    segmenter, times, first = Segmenter.load(run), {}, next(iter(scans))
    with Server.of(run, studies) as server:
        client = server.client()
        requests = {name: partial(client.infer, "kidney_ct", name, SLICER) for name in scans}
        segmenter(scans[first]), requests[first]()
        for name, scan in scans.items():
            pairs = [(seconds_of(partial(segmenter, scan)), seconds_of(requests[name])) for _ in range(3)]
            call, times[name] = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name}: call {call:.2f} s, request {times[name]:.2f} s ({times[name] - call:+.2f})", flush=True)
        for name in list(scans)[1:]:
            (studies / "labels" / f"{name}.nii.gz").unlink()
        client.next_sample("random", {})
        time.sleep(3)
        print(f"{first}, while others are being scored: {seconds_of(requests[first]):.2f} s", flush=True)
        wait_for(lambda: len(list(studies.glob(".levelseg/server/findings/*/[!.]*.json"))) == len(scans) - 1, 3600)
        for name in list(scans)[1:]:
            print(f"{name}, scored in advance: {seconds_of(requests[name]):.2f} s", flush=True)
    return times


def time_stock(scans: dict[str, Path], folder: Path) -> dict[str, float]:
    (studies := folder / "stock_studies").mkdir()
    for name, scan in scans.items():
        shutil.copyfile(scan, studies / f"{name}.nii.gz")
    nibabel.load(next(iter(scans.values()))).slicer[:32, :64, :64].to_filename(studies / "warm_up.nii.gz")
    with stock_server(write_stock_bundle(folder / "bundle"), studies, folder / "app") as server:
        times = {
            name: seconds_of(partial(server.client().infer, "bundle", name, SLICER)) for name in ("warm_up", *scans)
        }
    return {name: times[name] for name in scans}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("work", metavar="WORK", type=Path)
    parser.add_argument("--peer_scans", type=int, default=3, help="the stock app takes minutes a scan")
    arguments = parser.parse_args()
    bench = Bench(arguments.data, arguments.work)
    bench.train()
    cases = [*bench.painted([41], "timed"), bench.real[1], *bench.painted([51, 156], "timed")]
    scans = {case.name: case / "imaging.nii.gz" for case in cases}
    with tempfile.TemporaryDirectory() as folder:
        ours = time_ours(bench.wide, scans, Path(folder, "studies"))
        theirs = time_stock(dict(list(scans.items())[: arguments.peer_scans]), Path(folder))
    for name, taken in theirs.items():
        print(f"{name}: the stock app {taken:.1f} s, {taken / ours[name]:.1f}×")
    print(
        f"A warm request, median: {statistics.median(theirs[name] / ours[name] for name in theirs):.1f}× the stock app"
    )


if __name__ == "__main__":
    main()
