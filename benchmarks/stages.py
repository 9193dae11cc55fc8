"""Where one scan's time goes, and how near the network comes to the machine's peak."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import median_seconds
from levelseg import Segmenter
from levelseg.devices import choose_precision
from levelseg.imaging.writing import encode_mask


def time_stages(run: Path, scan: Path) -> None:
    segmenter: Any = Segmenter.load(run, device="cpu")
    inferer, seconds = segmenter.inferer, {}

    def timed(name: str, function: Callable, *arguments: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments)
        seconds[name] = time.perf_counter() - started
        return result

    segmenter(scan)
    data = timed("read", segmenter.preprocessing.transforms[0], {"image": scan})
    data = timed("resample and normalise", lambda: segmenter.preprocessing(data, start=1))
    image = data["image"].as_tensor()[None]
    if inferer.approval:
        timed("locate", inferer.find, image, inferer.approval)
    scores = timed("network", inferer, image, segmenter.network)
    seconds["network"] -= seconds.get("locate", 0)
    mask = timed("restore", segmenter.postprocessing, {**data, "pred": scores[0]})["pred"][0].numpy()
    timed("compress", encode_mask, mask, data["image_volume"].source, segmenter.label_scheme, "mask.nii.gz")
    print(f"Stages of {scan.parent.name}: " + ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items()))

    window = torch.zeros(1, 1, *inferer.sweep.window)
    with FlopCounterMode(display=False) as counter:
        inferer.sweep(window, segmenter.network)
    rate = counter.get_total_flops() / median_seconds(lambda: inferer.sweep(window, segmenter.network), 2)
    matrix = torch.randn(4096, 4096).to(choose_precision("auto", torch.device("cpu")))
    peak = 2 * 4096**3 / median_seconds(lambda: matrix @ matrix)
    print(f"The network reaches {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of a matrix multiply's {peak / 1e9:.0f}")
