"""Real scans. The slow tests train on KiTS19 case 0."""

import shutil

import nibabel as nib
import numpy as np
import pytest

from levelseg import Segmenter
from levelseg.csv_files import read_csv
from levelseg.evaluation.dice import dice
from levelseg.runs import Run
from tests.helpers import REAL_CT, levelseg, needs_real_ct

pytestmark = needs_real_ct
KITS = REAL_CT / "kits19_3mm"
FILES = ("imaging", "segmentation")
REFUSED = {
    "nibabel/anatomical.nii": "not in Hounsfield units",
    "nibabel/example4d.nii.gz": "shape 128×96×24×2",
    "nibabel/example_nifti2.nii.gz": "shape 32×20×12×2",
    "nibabel/reoriented_anat_moved.nii": "not in Hounsfield units",
    "nibabel/standard.nii.gz": "not in Hounsfield units",
    "other_scans/example_mr_sm.nii.gz": "not in Hounsfield units",
}
DOUBTFUL = [
    "dicom/upper_abdomen_jpeg2000",
    "other_scans/case_00000_noncontrast.nii.gz",
    "other_scans/example_ct_sm.nii.gz",
]
ARTERIAL = [f"kits19_{size}/case_0000{number}/imaging.nii.gz" for size in ("3mm", "mini") for number in (0, 1)]


def segment_everything(run, output_dir):
    assert levelseg("segment", run, REAL_CT, output_dir) == 1
    return {row["input"]: row for row in read_csv(output_dir / "results.csv")}


def test_every_file_gets_a_mask_or_a_refusal(run, tmp_path):
    rows = segment_everything(run, tmp_path)
    others = ["dicom/kits_00000_arterial_5mm", "other_scans/case_00000_late.nii.gz"]
    expected = dict.fromkeys([*ARTERIAL, *DOUBTFUL, *others], "done") | dict.fromkeys(REFUSED, "failed")
    expected["nibabel/standard.nii.gz"] = "ignored"  # It holds only 0 and 255.
    assert {name: row["status"] for name, row in rows.items()} == expected
    assert all(cause in rows[name]["cause"] for name, cause in REFUSED.items())
    assert rows["dicom/kits_00000_arterial_5mm"]["output"].endswith("_seg.dcm")
    assert "UID" in rows["dicom/upper_abdomen_jpeg2000"]["cause"]
    for name in (name for name in rows if name.endswith(".gz") and name not in REFUSED):
        scan, mask = nib.load(REAL_CT / name), nib.load(tmp_path / rows[name]["output"])
        assert (mask.shape, mask.get_data_dtype()) == (scan.shape, np.uint8)
        np.testing.assert_array_equal(mask.affine, scan.affine)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["reference", "default"])
def test_full_size_recipes_take_real_steps(tmp_path, recipe):
    assert levelseg("train", "kidney_ct", KITS, tmp_path / "run", "--recipe", recipe, "--max_steps", 2) == 0
    last = Run(tmp_path / "run").history()[-1]
    assert last["step"] == 2 and last["train_term_gac"] > 0 and last["val_loss"] > 0


@pytest.mark.slow
def test_small_learns_kidneys_from_one_case_and_flags_what_it_cannot_do(tmp_path):
    shutil.copytree(KITS / "case_00000", tmp_path / "data" / "case_00000")
    recipe = ["--recipe", "small", "--fold", "all", "--max_steps", 3890]
    assert levelseg("train", "kidney_ct", tmp_path / "data", tmp_path / "run", *recipe) == 0
    rows = segment_everything(tmp_path / "run", tmp_path / "masks")
    assert all(rows[name]["flags"] for name in DOUBTFUL)
    assert not rows[ARTERIAL[0]]["flags"]
    assert levelseg("evaluate", tmp_path / "masks" / "kits19_3mm", KITS, tmp_path / "scores") == 0
    held_out = read_csv(tmp_path / "scores" / "cases.csv")[1]
    assert held_out["training_case"] == "False" and float(held_out["dice_kidney_and_tumour"]) >= 0.85

    scan, truth = (nib.as_closest_canonical(nib.load(KITS / "case_00001" / f"{name}.nii.gz")) for name in FILES)
    cut = int(np.median(np.nonzero(labelled := np.asarray(truth.dataobj) > 0)[2]))
    lower_half = Segmenter.load(tmp_path / "run")(scan.slicer[:, :, :cut])
    assert dice(lower_half.array[..., -1] > 0, labelled[..., cut - 1]) > 0.83 and "cut_by_edge" in lower_half.flags
