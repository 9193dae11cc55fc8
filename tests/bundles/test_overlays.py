import re
import shutil

import nibabel as nib
import numpy as np

from levelseg.csv_files import read_csv
from levelseg.files import read_json
from tests.helpers import ROOT, levelseg, only_error, train, voxels, write


def test_the_manuals_liver_overlay_leaves_no_trace_of_kidneys(data, tmp_path, capsys):
    (overlay,) = re.findall(r"```yaml\n(# liver\.yaml.*?)```", (ROOT / "docs" / "data.md").read_text(), re.DOTALL)
    (tmp_path / "liver.yaml").write_text(overlay)
    assert train(data, tmp_path / "run", "--recipe", tmp_path / "liver.yaml") == 0
    assert levelseg("segment", tmp_path / "run", data, tmp_path / "masks") == 0
    assert levelseg("evaluate", tmp_path / "masks", data, tmp_path / "scores") == 0
    tables = [tmp_path / name for name in ("run/history.csv", "masks/results.csv", "scores/cases.csv")]
    for text in [capsys.readouterr().out.replace(str(tmp_path), ""), *(table.read_text() for table in tables)]:
        assert "liver" in text and "kidney" not in text
    outputs = read_json(tmp_path / "run" / "configs" / "metadata.json")["network_data_format"]["outputs"]
    assert outputs["pred"]["channel_def"] == {"0": "background", "1": "liver", "2": "lesion"}


def test_cysts_need_the_kits23_overlay_and_count_in_nested_regions(data, tmp_path, capsys):
    cysts = shutil.copytree(data, tmp_path / "data")
    label = cysts / "case_00001" / "segmentation.nii.gz"
    write(label, np.where(voxels(label) == 2, 3, voxels(label)).astype(np.uint8), nib.load(label).affine)
    assert train(cysts, tmp_path / "run") == 1
    assert "holds the value 3" in only_error(capsys)
    assert train(cysts, tmp_path / "run", "--recipe", "kits23") == 0
    assert "val_dice_cyst" in read_csv(tmp_path / "run" / "history.csv")[0]
    assert train(cysts, tmp_path / "mapped", "--label_map", "{3:1}") == 0

    assert levelseg("evaluate", data, cysts, tmp_path / "scores", "--recipe", "kits23") == 0
    row = read_csv(tmp_path / "scores" / "cases.csv")[1]
    assert [row[f"dice_{name}"] for name in ("kidney_and_masses", "masses", "tumour", "cyst")] == list("1100")
