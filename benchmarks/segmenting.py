"""Whole `segment` commands: ours beside the peers', and our memory."""

import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from benchmarks.timing import Measured, measure_command, measure_levelseg
from levelseg.config.bundles import read_config
from levelseg.csv_files import read_csv
from levelseg.imaging import read_scan
from levelseg.runs import Run

PEERS = Path(__file__).with_name("peers")


def ours(run: Path, scans: Sequence[Path], *options: str) -> tuple[Measured, list[dict[str, str]]]:
    with tempfile.TemporaryDirectory() as folder:
        for number, scan in enumerate(scans):
            Path(folder, f"{number:03}.nii.gz").symlink_to(scan)
        measured = measure_levelseg("segment", run, folder, Path(folder, "out"), *options)
        return measured, read_csv(Path(folder, "out", "results.csv"))


def peer(command: Sequence[object], scan: Path) -> tuple[Measured, float]:
    """The whole command, and the scan's own part of it, which is what it would take in a folder."""
    with tempfile.TemporaryDirectory() as folder:
        measured = measure_command(*command, folder, scan)
    return measured, float(measured.value("seconds"))


def compare_speed(
    run: Path, scans: Sequence[Path], nnunet_python: Path | None, peer_scans: int, swept_scans: int, device: str
) -> None:
    """Each scan goes through every program before the next, so that a slow spell of the machine hits all alike."""
    norm, approval = read_config(Run(run).inference_config)["norm"], Run(run).record()["localiser"]
    print(f"Ours has {norm} norm and the localiser {approval}. The peers have instance norm", flush=True)
    folder, rows = ours(run, scans, "--device", device)
    print(f"The folder of {len(scans)}: {folder}", flush=True)
    nnunet, model = [nnunet_python, PEERS / "nnunet.py"], run.with_name("nnunet")
    if nnunet_python and not model.exists():
        measure_command(*nnunet, "model", model)
    ratios: dict[str, list[float]] = {"Full sweep": [], "Each scan in a folder": [], "One scan, whole command": []}
    their_parts = []
    for number, (scan, row) in enumerate(zip(scans, rows, strict=True)):
        alone, in_folder = ours(run, [scan], "--device", device)[0], float(row["seconds"])
        print(f"  {scan.parent.name} ({row['mode']}): {alone} alone, {in_folder:.2f} s in the folder", flush=True)
        if nnunet_python and number < peer_scans:
            theirs, their_part = peer([*nnunet, "segment", "--device", device, model], scan)
            print(f"    nnU-Net {theirs}, {their_part:.1f} s of it for the scan", flush=True)
            their_parts.append(their_part)
            ratios["Each scan in a folder"].append(their_part / in_folder)
            ratios["One scan, whole command"].append(theirs.seconds / alone.seconds)
            if number < swept_scans:
                swept = ours(run, [scan], "--mode", "sweep", "--device", device)[0]
                print(f"    our sweep {swept}; stock MONAI {_stock_monai(scan, device)}", flush=True)
                ratios["Full sweep"].append(theirs.seconds / swept.seconds)
    if len(their_parts) == len(scans):
        print(
            f"The whole folder, with our start-up and without theirs: {sum(their_parts) / folder.seconds:.1f}× nnU-Net"
        )
    for name, values in ratios.items():
        if values:
            spread = f"{len(values)} scans, from {min(values):.1f} to {max(values):.1f}"
            print(f"{name} ({spread}), median: {statistics.median(values):.1f}× nnU-Net")


def _stock_monai(scan: Path, device: str) -> str:
    try:
        return str(peer([sys.executable, PEERS / "stock_monai.py", "--device", device], scan)[0])
    except RuntimeError as error:  # The longest scans may not fit in memory.
        return f"failed: {str(error).splitlines()[-1]}"


def measure_memory(run: Path, scans: Sequence[Path]) -> None:
    """The last of `scans` is the longest. It is lengthened to 1,000 slices, and stored in three ways."""
    scan = read_scan(scans[-1])
    array = np.pad(scan.array, [(0, 1000 - len(scan.array)), (0, 0), (0, 0)], mode="edge")
    tilt = from_matvec(Rotation.from_euler("x", 15, degrees=True).as_matrix())
    ways = {
        "as float64": (np.float64, scan.grid.affine, "auto"),
        "tilted by 15°": (np.int16, tilt @ scan.grid.affine, "auto"),
        "swept whole": (np.int16, scan.grid.affine, "sweep"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (dtype, affine, mode) in ways.items():
            nibabel.Nifti1Image(array, affine, dtype=dtype).to_filename(path := Path(folder, "scan.nii.gz"))
            print(f"512×512×1,000 {name}: {ours(run, [path], '--mode', mode, '--device', 'cpu')[0]}", flush=True)
    for repeats in (1, 10):
        print(f"A folder of {repeats * len(scans)}: {ours(run, scans * repeats, '--device', 'cpu')[0]}", flush=True)
