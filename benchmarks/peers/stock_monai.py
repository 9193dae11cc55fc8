"""The pipeline of a stock MONAI bundle with the published network, as a peer in the inference benchmark."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from monai import transforms
from monai.inferers import SlidingWindowInferer
from monai.networks.nets import DynUNet

# Sizes run left to right, back to front, foot to head.
SPACING_MM = (1.62, 1.62, 3.22)
PATCH = (160, 160, 80)
WIDTHS = [30, 60, 120, 240, 320, 320]
STRIDES = [(1, 1, 1), (2, 2, 1), (2, 2, 2), (2, 2, 2), (2, 2, 2), (2, 2, 2)]
# Random logits spread by about 1. A mask of noise would be slower to compress than a real one.
BACKGROUND_BIAS = 5.0


def build_network(widths: list[int] = WIDTHS, norm: str | tuple = ("instance", {"affine": True})) -> DynUNet:
    """The network with random weights, which take as long as trained ones."""
    torch.manual_seed(0)
    network = DynUNet(
        spatial_dims=3,
        in_channels=1,
        out_channels=3,
        filters=widths,
        kernel_size=[3] * len(STRIDES),
        strides=STRIDES,
        upsample_kernel_size=STRIDES[1:],
        norm_name=norm,
    )
    with torch.no_grad():
        network.get_parameter("output_block.conv.conv.bias")[0] = BACKGROUND_BIAS
    return network.eval()


def build_preprocessing(keys: Sequence[str] = ("image",)) -> transforms.Compose:
    return transforms.Compose(
        [
            transforms.LoadImaged(keys, ensure_channel_first=True),
            transforms.Orientationd(keys, axcodes="RAS", labels=None),
            transforms.Spacingd(keys, pixdim=SPACING_MM, mode=["bilinear", "nearest"][: len(keys)]),
            transforms.ScaleIntensityRanged("image", a_min=-79, a_max=304, b_min=-79, b_max=304, clip=True),
            transforms.NormalizeIntensityd("image", subtrahend=101, divisor=76.9),
        ]
    )


@torch.no_grad()
def segment(network: DynUNet, scan: Path, out: Path, postfix: str, device: str) -> None:
    preprocessing = build_preprocessing()
    inferer = SlidingWindowInferer(PATCH, sw_batch_size=1, overlap=0.5, mode="gaussian")
    postprocessing = transforms.Compose(
        [
            transforms.Invertd("pred", preprocessing, orig_keys="image", nearest_interp=False),
            transforms.AsDiscreted("pred", argmax=True),
            transforms.SaveImaged(
                "pred",
                output_dir=out,
                output_postfix=postfix,
                output_dtype="uint8",
                resample=False,
                separate_folder=False,
                print_log=False,
            ),
        ]
    )
    case = preprocessing({"image": scan})
    with torch.autocast("cuda", enabled=device == "cuda"):
        case["pred"] = inferer(case["image"][None].to(device), network)[0].float()
    postprocessing(case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    network = build_network().to(args.device)
    for index, scan in enumerate(args.scans):
        start = time.perf_counter()
        segment(network, scan, args.out, str(index), args.device)  # every KiTS scan has the same file name
        print(f"seconds {time.perf_counter() - start:.3f}", flush=True)


if __name__ == "__main__":
    main()
