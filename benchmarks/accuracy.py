"""Whether locating costs any anatomy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from levelseg import Segmenter
from levelseg.evaluation.scores import score_case
from levelseg.imaging import read_labels
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.lesions import SPECK_ML

REGIONS = ("dice_kidney_and_tumour", "dice_tumour")
SHARE = 0.1


def compare_dice(run: Path, cases: Sequence[Path]) -> None:
    """The control is the same float32 sweep with its windows elsewhere, which shows what chance alone loses."""
    exact = {"mode": "sweep", "precision": "float32"}
    ways = {"sweep": exact, "located": {}, "control": exact | {"sweep#alignment": None}}
    segmenters = {name: Segmenter.load(run, **settings) for name, settings in ways.items()}
    scheme, scores = segmenters["sweep"].label_scheme, []
    for case in cases:
        truth = read_labels(case / "segmentation.nii.gz", scheme)
        rows = [score_case("", way(case / "imaging.nii.gz").array, truth, scheme, False) for way in segmenters.values()]
        scores.append([[row[region] for region in REGIONS] for row in rows])
        pairs = (f"{name} {whole:.3f}, {tumour:.3f}" for name, (whole, tumour) in zip(ways, scores[-1], strict=True))
        print(f"  {case.name}: {'; '.join(pairs)}", flush=True)
    swept, *others = np.swapaxes(scores, 0, 1)
    for name, own in zip(list(ways)[1:], others, strict=True):
        for region, lost in zip(REGIONS, (swept - own).T, strict=True):
            over = f"{np.count_nonzero(lost > 0.005)} cases over 0.005"
            print(f"{region} lost by {name}: mean {lost.mean():.4f}, most {lost.max():.4f}, {over}")


def compare_coverage(run: Path, cases: Sequence[Path]) -> None:
    """A part is found if a tenth of it has its own label, and cut short if the sweep alone masks a tenth of it."""
    fast, sweep = Segmenter.load(run), Segmenter.load(run, mode="sweep")
    modes: Counter[str] = Counter()
    tallies: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for case in cases:
        truth = read_labels(case / "segmentation.nii.gz", fast.label_scheme)
        located, swept = (segmenter(case / "imaging.nii.gz") for segmenter in (fast, sweep))
        modes[located.mode] += 1
        for value, part in _parts(truth.array):
            ours, theirs = located.array[part], swept.array[part]
            own_share, swept_share = (ours == value).mean(), (theirs == value).mean()
            outcomes = {
                "in all": True,
                "found by the sweep": swept_share > SHARE,
                "found by locating": own_share > SHARE,
                "found by the sweep alone": swept_share > SHARE >= own_share,
                "cut short": (theirs > 0).mean() - (ours > 0).mean() > SHARE,
            }
            volume_ml = len(ours) * truth.grid.voxel_ml
            tallies[volume_ml >= SPECK_ML].update({name: int(holds) for name, holds in outcomes.items()})
            if volume_ml >= SPECK_ML and (outcomes["found by the sweep alone"] or outcomes["cut short"]):
                shares = (
                    f"own label {own_share:.2f} against the sweep's {swept_share:.2f}, "
                    f"any label {(ours > 0).mean():.2f} against {(theirs > 0).mean():.2f}"
                )
                print(f"  {case.name}, label {value}, {volume_ml:.1f} ml: {shares}", flush=True)
    print(f"Specks of label under {SPECK_ML} ml: {dict(tallies[False])}")
    print(f"Kidneys and lesions in {len(cases)} scans: {dict(tallies[True])}; {dict(modes)}")


def _parts(truth: np.ndarray) -> Iterator[tuple[int, tuple[np.ndarray, ...]]]:
    """The label and the voxels of each connected kidney and lesion."""
    box = bounding_box(truth)
    for value in (1, 2):
        parts, _ = ndimage.label(truth[box] == value, np.ones((3, 3, 3)))
        for voxels in ndimage.value_indices(parts, ignore_value=0).values():
            yield value, tuple(indices + side.start for indices, side in zip(voxels, box, strict=True))
