"""The networks here are thresholds, so that what is found is known exactly."""

import itertools
from unittest.mock import Mock, patch

import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from levelseg import Segmenter
from levelseg.csv_files import read_csv
from levelseg.data import StoredCase
from levelseg.data.cache import store_arrays
from levelseg.evaluation.dice import dice
from levelseg.imaging.grid import bounding_box
from levelseg.inference import EvenWindowInferer, LocatingInferer, WindowInferer, window_choice
from levelseg.inference.locating_inferer import Approval
from levelseg.inference.regions import RegionPlanner
from levelseg.networks import Localiser
from levelseg.runs import Run
from levelseg.training import localiser_trial
from levelseg.training.localiser_trial import Trial, TrialOnOwnMasks
from levelseg.transforms import RandTransplantd
from tests.helpers import levelseg, train

SHAPE, WINDOW = (96, 64, 120), (32, 32, 16)
LEFT, RIGHT, PELVIC = np.s_[20:28, 28:36, 80:88], np.s_[60:68, 28:36, 80:88], np.s_[60:68, 8:16, 4:12]


def find_everything(_, image, __):
    return [tuple(slice(0, size) for size in image.shape[2:])]


class Above(nn.Module):
    def __init__(self, level, sharpness=100):
        super().__init__()
        self.level, self.sharpness, self.voxels = level, sharpness, 0

    def forward(self, images):
        self.voxels += images.numel()
        return torch.cat([torch.zeros_like(images), self.sharpness * (images - self.level)], 1)


def locate(bright, faint=(), fitted=False, sharpness=100):
    """The localiser sees only what is bright, and the network sees what is faint too."""
    image = torch.zeros(1, 1, *SHAPE)
    for value, boxes in ((1, faint), (3, bright)):
        for box in boxes:
            image[(..., *box)] = value
    localiser = Localiser(Above(2, sharpness), (4, 4, 2), pad_value=0)
    inferer = LocatingInferer(WindowInferer(WINDOW, precision="float32"), localiser, None, (8, 8, 4), (2, 2, 2))
    inferer.approval = Approval(least_voxels=20, least_organs=2, fitted_windows=fitted)
    network = Above(0.5)
    mask = inferer(image, network).max(1).indices
    return inferer.last_mode, torch.equal(mask > 0, image[:, 0] > 0), network.voxels / np.prod(WINDOW)


def test_regions_are_put_together_on_the_cpu_when_the_device_is_full(monkeypatch):
    refused, new_zeros = [], torch.Tensor.new_zeros

    def cramped(like, size, **options):
        if size[2:] == SHAPE and options.get("device") != "cpu":
            raise refused.append(size) or torch.OutOfMemoryError
        return new_zeros(like, size, **options)

    monkeypatch.setattr(torch.Tensor, "new_zeros", cramped)
    assert (locate([LEFT, RIGHT]), len(refused)) == (("located", True, 2), 1)


@pytest.mark.parametrize("other", [RIGHT, PELVIC])
def test_each_organ_takes_one_window_wherever_it_lies(other):
    assert locate([LEFT, other]) == ("located", True, 2)
    assert locate([LEFT, other], fitted=True) == ("located", True, 2 * 16 * 16 * 12 / np.prod(WINDOW))


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    "unseen", [np.s_[28:60, 30:34, 82:86], np.s_[16:40, 24:44, 56:80]], ids=["horseshoe", "huge tumour"]
)
def test_a_mask_is_followed_past_the_edge_of_its_window(unseen, fitted):
    assert locate([LEFT, RIGHT], [unseen], fitted)[:2] == ("located", True)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"bright": [np.s_[20:36, 28:44, 80:96]], "faint": [PELVIC]}, "found less than usual"),
        (
            {"bright": [np.s_[20:24, 28:32, 80:84], np.s_[60:64, 28:32, 80:84]], "faint": [PELVIC]},
            "found less than usual",
        ),
        ({"bright": [], "faint": [PELVIC]}, "found less than usual"),
        ({"bright": [LEFT, RIGHT], "faint": [PELVIC], "sharpness": 0.5}, "unsure"),
        ({"bright": [LEFT, RIGHT], "faint": [np.s_[:, :, :]]}, "found in too many places"),
    ],
    ids=["one organ", "too small", "nothing", "unsure", "everywhere"],
)
def test_doubt_leads_to_a_full_sweep(settings, reason):
    assert locate(**settings)[:2] == (f"sweep: {reason}", True)


def test_an_organ_that_the_localiser_only_suspects_is_segmented():
    image = torch.zeros(1, 1, *SHAPE)
    image[(..., *LEFT)], image[(..., *PELVIC)], image[..., :4, :4, :2] = 5, 1.5, 1.5
    boxes = Localiser(Above(2, sharpness=2), (4, 4, 2), pad_value=0).look(image).boxes
    assert boxes == [LEFT, PELVIC]


def test_a_region_a_little_over_a_window_takes_one_and_a_larger_is_swept():
    planner = RegionPlanner(SHAPE, WINDOW, 0.5, (8, 8, 4))
    assert planner.window_for(np.s_[0:35, 0:32, 0:16]) == [40, 32, 16]
    assert planner.window_for(np.s_[0:35, 0:35, 0:16]) == list(WINDOW)


def sides(size):
    return st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True).map(lambda ends: slice(*sorted(ends)))


@given(st.lists(st.tuples(*map(sides, (97, 20, 121))), min_size=1, max_size=5), st.sampled_from([None, (8, 8, 4)]))
def test_regions_are_aligned_lie_in_the_scan_hold_every_box_and_do_not_overlap(boxes, multiple):
    regions = RegionPlanner((97, 20, 121), WINDOW, 0.5, multiple, (4, 4, 2)).plan(boxes)
    cover = np.zeros((97, 20, 121), int)
    for region in regions:
        assert all(side.start % step == 0 for side, step in zip(region, (4, 4, 2), strict=True))
        assert all(0 <= side.start < side.stop <= size for side, size in zip(region, cover.shape, strict=True))
        cover[region] += 1
    assert cover.max() == 1 and all(cover[box].all() for box in boxes)


@pytest.mark.parametrize("shape", [(45, 32, 7), (20, 51, 33)])
def test_aligned_windows_give_a_strided_network_the_scores_of_one_pass(shape):
    network = nn.Sequential(nn.AvgPool3d(4, ceil_mode=True), nn.Upsample(scale_factor=4))
    image = torch.randn(1, 1, *shape)
    expected = network(nn.functional.pad(image, (0, 8, 0, 8, 0, 8), "replicate"))[(..., *map(slice, shape))]
    aligned, plain = (WindowInferer(WINDOW, cval=-2, precision="float32", alignment=each) for each in ((4, 4, 4), None))
    torch.testing.assert_close(aligned(image, network), expected)
    assert not torch.allclose(plain(image, network), expected, atol=0.01)


def test_mirroring_averages_over_every_flip():
    torch.manual_seed(0)
    network, image = nn.Conv3d(1, 2, 3, padding=1), torch.randn(1, 1, 6, 6, 6)
    flips = [
        [axis for axis, on in zip((2, 4), choice, strict=True) if on] for choice in itertools.product([0, 1], repeat=2)
    ]
    expected = torch.stack([network(image.flip(flip)).flip(flip) for flip in flips]).mean(0)
    torch.testing.assert_close(
        WindowInferer((6, 6, 6), precision="float32", mirror_axes=[0, 2])(image, network), expected
    )


class Shifting(nn.Module):
    """As with instance norm, a voxel's score depends on what else is in its window."""

    def __init__(self, dependence):
        super().__init__()
        self.dependence, self.calls = dependence, 0

    def forward(self, images):
        self.calls += len(images)
        return torch.cat([0.5 + self.dependence * images.mean((2, 3, 4), keepdim=True).expand_as(images), images], 1)


# With a dependence of 2, one window's mask is nearly half as large again as another's.
@pytest.mark.parametrize(
    ("shape", "dependence", "least_say"),
    [(SHAPE, 0, 2), ((96, 25, 120), 0.25, window_choice.LEAST_SAY), ((96, 25, 120), 2, 0.001)],
)
@given(st.tuples(st.integers(8, 88), st.integers(8, 17), st.integers(8, 112)), st.integers(0, 2))
def test_few_of_nnunets_own_windows_follow_its_mask_out_of_the_box(shape, dependence, least_say, centre, long_axis):
    offsets = np.indices(shape) - np.reshape(centre, (3, 1, 1, 1))
    reach = np.where(np.arange(3) == long_axis, 24, 8).reshape(3, 1, 1, 1)
    image = torch.tensor(np.maximum(0, 2.5 - 2.5 * np.linalg.norm(offsets / reach, axis=0)), dtype=torch.float32)
    sweep, box = EvenWindowInferer(WINDOW, precision="float32"), tuple(slice(at - 3, at + 3) for at in centre)
    swept = sweep(image[None, None], every := Shifting(dependence))
    with patch.object(window_choice, "LEAST_SAY", least_say):
        near = sweep.near(image[None, None], few := Shifting(dependence), [box], (2, 2, 2))
    assert near.shape == swept.shape and near.isfinite().all()
    assert dice(near.argmax(1) > 0, swept.argmax(1) > 0) > 0.99 and few.calls < every.calls / 3


def test_training_fits_a_localiser_that_segment_then_uses(run, data, tmp_path, monkeypatch):
    monkeypatch.setattr(Trial, "mean_dice_tolerance", 0.1)  # On two toy cases, chance would decide.
    options = ["--init", run, "--learning_rate", 1e-4, "--localiser_steps", 150, "--window_size", "[48, 32, 32]"]
    assert train(data, tmp_path / "run", *options) == 0
    assert levelseg("segment", tmp_path / "run", data, tmp_path / "out") == 0
    assert "located" in {row["mode"] for row in read_csv(tmp_path / "out" / "results.csv")}
    scan = nib.load(data / "case_00000" / "imaging.nii.gz")
    truth = np.asarray(nib.load(data / "case_00000" / "segmentation.nii.gz").dataobj) > 0
    located, swept = (Segmenter.load(tmp_path / "run", mode=mode)(scan) for mode in ("auto", "sweep"))
    assert swept.mode == "sweep: as asked"
    assert dice(located.array > 0, truth) > 0.8 and dice(located.array > 0, swept.array > 0) > 0.95


def test_a_localiser_that_misses_a_labelled_part_is_not_used(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(LocatingInferer, "find", lambda *_: [np.s_[0:8, 0:8, 0:8]])
    assert train(data, tmp_path / "run", "--localiser_steps", 1, "--fold", "all") == 0
    assert "missed a labelled part" in capsys.readouterr().out
    assert Run(tmp_path / "run").record()["localiser"] is None
    assert Segmenter.load(tmp_path / "run")(data / "case_00000" / "imaging.nii.gz").mode == "sweep: no localiser"


@pytest.mark.parametrize("sweep_finds_it", [True, False])
def test_a_localiser_must_see_an_extra_organ_that_the_sweep_finds(data, tmp_path, monkeypatch, capsys, sweep_finds_it):
    covers = iter([True, True])  # The two held-out cases as they are.
    monkeypatch.setattr(LocatingInferer, "find", find_everything)
    monkeypatch.setattr(localiser_trial, "_covers", lambda *_: next(covers, False))
    monkeypatch.setattr(
        localiser_trial, "classes_of", lambda _, image, __: np.full(image.shape[2:], int(sweep_finds_it))
    )
    assert train(data, tmp_path / "run", "--localiser_steps", 1) == 0
    assert ("missed an organ that was copied" in capsys.readouterr().out) == sweep_finds_it
    assert (Run(tmp_path / "run").record()["localiser"] is None) == sweep_finds_it


@pytest.mark.parametrize(
    ("fitted", "whole", "expected"),
    [
        ([0.02, -0.015], [0, 0], True),
        ([0.02, 0], [0, 0], False),
        ([0.2, -0.2], [0, 0], False),
        ([1, 1], [0.02, 0], None),
    ],
)
def test_a_run_takes_the_fastest_way_that_loses_no_dice(data, tmp_path, monkeypatch, fitted, whole, expected):
    losses = ({1: 0, 2: lost} for lost in (*fitted, *whole))
    monkeypatch.setattr(LocatingInferer, "find", find_everything)
    monkeypatch.setattr(localiser_trial, "_lost", lambda *_: next(losses))
    assert train(data, tmp_path / "run", "--localiser_steps", 1) == 0
    approval = Run(tmp_path / "run").record()["localiser"]
    assert (approval and approval["fitted_windows"]) is expected


ORGAN, SPECK, ISLAND = np.s_[2:18, 2:18, 2:18], np.s_[20, 20, 20:24], np.s_[27:30, 2:5, 2:5]
IN_ORGAN = np.s_[5:8, 5:8, 5:8]


@pytest.mark.parametrize(
    ("only_swept", "in_both", "only_located", "is_sure", "passes"),
    [
        pytest.param([], [(IN_ORGAN, 2), (SPECK, 2)], [], True, True, id="a speck in both"),
        pytest.param([(np.s_[5, 5, 7], 2)], [(np.s_[5, 5, 5:7], 2)], [], True, True, id="a speck within the organ"),
        pytest.param([], [], [(IN_ORGAN, 2)], True, False, id="an invented tumour"),
        pytest.param([(ISLAND, 1)], [], [], True, True, id="a stray island of organ"),
        pytest.param([(ISLAND, 2)], [(np.s_[3:17, 3:17, 3:17], 2)], [], True, False, id="a small lesion apart"),
        pytest.param([(np.s_[25:30, 2:7, 2:7], 1)], [], [], True, False, id="a small organ apart"),
        pytest.param([], [], [], False, False, id="nothing compared"),
    ],
)
def test_what_locating_may_change_in_a_runs_own_masks(only_swept, in_both, only_located, is_sure, passes, tmp_path):
    swept, located = np.zeros((2, 32, 32, 32), np.uint8)
    for mask, own in ((swept, only_swept), (located, only_located)):
        for place, value in [(ORGAN, 1), *in_both, *own]:
            mask[place] = value
    store_arrays(tmp_path, located[None].astype("f"), localiser_trial.without_specks(swept, [3, 3, 3])[None])

    def find(image, _):
        return [bounding_box(image[0, 0].numpy())] if is_sure or image.shape[2:] != swept.shape else "unsure"

    inferer = Mock(return_value=nn.functional.one_hot(torch.tensor(located).long(), 3).movedim(-1, 0)[None])
    inferer.localiser.pad_value, inferer.find = 0, find
    cases, transplant = [StoredCase("a", tmp_path, [3, 3, 3])], RandTransplantd(0, prob=0)
    trial = TrialOnOwnMasks(inferer, None, transplant, cases, held_out=False, device="cpu", lesion_values=[2])
    assert bool(trial.approval(Approval(0, 1, False))) == passes


def test_a_run_whose_located_masks_are_worse_sweeps(run, data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(LocatingInferer, "find", find_everything)
    monkeypatch.setattr(LocatingInferer, "_follow", lambda self, image, network, *_: self.sweep(image * 0, network))
    assert train(data, tmp_path / "run", "--init", run, "--learning_rate", 1e-4, "--localiser_steps", 1) == 0
    assert "scored below the sweep" in capsys.readouterr().out
    assert Run(tmp_path / "run").record()["localiser"] is None
