import multiprocessing
import os
import signal
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from levelseg.data import Case
from levelseg.data.lists import find_cases
from levelseg.errors import LevelsegError
from levelseg.evaluation.pairing import pair_masks
from levelseg.imaging import read_labels
from levelseg.labels import LabelScheme
from levelseg.runs import Run
from levelseg.serving.frozen_cases import freeze_cases
from levelseg.serving.holding_out import choose_fold, unseen_in
from levelseg.serving.recipe import Recipe
from levelseg.serving.rounds import _mean_dice
from levelseg.serving.studies import Studies
from tests.helpers import SCHEME, levelseg, only_error, small_ct, train, write
from tests.serving.helpers import load, store, studies_of

AFFINE = np.diag([2.0, 2.0, 3.0, 1.0])


def label_of(*values):
    array = np.zeros(small_ct().shape, np.uint8)
    array[3, 3, : len(values)] = values
    return array


def save(studies, image_id, values, info=None, fields=()):
    upload = studies.root.parent / "upload.nrrd"
    store(upload, label_of(*values), AFFINE, fields)
    studies.save_label(image_id, upload, info and [{"name": name, "idx": number} for number, name in info.items()])
    (case,) = find_cases(studies.root).cases
    return read_labels(case.label, studies.scheme).array[3, 3, : len(values)].tolist()


@pytest.fixture
def studies(tmp_path):
    write(tmp_path / "studies" / "a.nii.gz", small_ct())
    return Studies(tmp_path / "studies", SCHEME)


@pytest.mark.parametrize(
    ("values", "info", "classes"),
    [
        ([1, 2], None, [1, 2]),
        ([1, 2], {1: "Tumor", 2: "Kidney "}, [2, 1]),
        ([1, 2], {2: "kidney", 1: "tumour"}, [2, 1]),
        ([1], {1: "tumour"}, [2]),
        ([2], {2: "tumour"}, [2]),
        ([1, 2], {3: "tumour", 4: "kidney"}, [2, 1]),  # Slicer, with scribbles first
        ([1, 2], {0: "background", 1: "kidney", 2: "tumour"}, [1, 2]),
        ([1, 3], {1: "kidney", 2: "Segment_1", 3: "tumour"}, [1, 2]),
    ],
)
def test_values_are_mapped_by_name(studies, values, info, classes):
    assert save(studies, "a", values, info) == classes


def test_the_names_in_a_seg_nrrd_come_first(studies):
    names = {1: "background_scribbles", 2: "tumour", 3: "kidney"}
    fields = {f"Segment{n}_{key}": text for n in names for key, text in (("Name", names[n]), ("LabelValue", str(n)))}
    assert save(studies, "a", [2, 3], {1: "kidney", 2: "tumour"}, fields) == [2, 1]


@pytest.mark.parametrize(
    ("values", "info", "cause"),
    [
        ([1, 3], None, "holds the value 3"),
        ([1, 2], {1: "kidney"}, "value 2, which no segment has"),
        ([1], {1: "Segment_1"}, "has a segment 'Segment_1'"),
        ([2], {2: "kidney", 3: "tumour"}, "order and idx disagree"),
        ([1], {"1": "kidney"}, "whole number"),
    ],
)
def test_a_doubtful_label_is_refused(studies, values, info, cause):
    with pytest.raises(LevelsegError, match=cause):
        save(studies, "a", values, info)
    assert not (studies.root / "labels").exists()


def test_a_saved_label_survives_the_runs_label_map(studies):
    studies.scheme = replace(SCHEME, label_map={1: 0, 2: 1, 7: 2})
    assert save(studies, "a", [1, 2]) == [1, 2]


@pytest.mark.parametrize(
    ("scan", "label", "listed"),
    [
        ("site/case_7/imaging.nii.gz", "site/case_7/segmentation.nii.gz", False),
        ("imagesTr/case_7_0000.nii.gz", "labelsTr/case_7.nii.gz", False),
        ("case_7_ct.nii.gz", "case_7_mask.nii", False),
        ("case_7.nii.gz", "drawn/by_hand_seg.nii.gz", True),
    ],
)
def test_a_correction_is_trained_on_and_destroys_nothing(tmp_path, scan, label, listed):
    root = tmp_path / "studies"
    write(root / scan, small_ct())
    original = write(root / label, label_of(1, 1)).read_bytes()
    if listed:
        (root / "cases.csv").write_text(f"image,label,patient\n{scan},{label},p\n")
    (before,), studies = find_cases(root).cases, Studies(root, SCHEME)
    (image_id,) = studies.contents().scans
    for values in ([1, 2], [2, 2], [2, 1]):
        assert save(studies, image_id, values) == values
    listing = find_cases(root)
    assert (replace(listing.cases[0], label=before.label), listing.unlabelled, listing.problems) == (before, [], [])
    assert (root / label).read_bytes() == original
    earlier = sorted((root / "labels" / "history" / image_id).iterdir())
    assert [load(file)[0][3, 3, :2].tolist() for file in earlier] == [[1, 2], [2, 2]]


@pytest.mark.parametrize("name", ["A", "a_ct", "a_0000", "orphan"])
def test_an_upload_cannot_take_another_cases_name(studies, tmp_path, name):
    write(studies.root / "labels" / "final" / "orphan.nii.gz", label_of(1))
    with pytest.raises(LevelsegError, match="another scan has the name"):
        studies.add_scan(name, write(tmp_path / "upload.nii", small_ct((9, 9, 9))))


def test_the_held_out_fold_stays_and_holds_only_unseen_cases(data, run, tmp_path):
    cases = find_cases(data).cases
    folds = dict(zip(cases, [0, 1, 2, 3, 4, 3], strict=True))  # The run has seen all but the first and the last.
    assert choose_fold(folds, [3, 0], Run(run), SCHEME) == 3 and list(unseen_in(3, folds, Run(run))) == [cases[5]]
    assert choose_fold(folds, [2], Run(run), SCHEME) == 0
    assert choose_fold({Case("a", data, data): 2}, [], None, SCHEME) == "all"
    with pytest.raises(LevelsegError, match="label more scans"):
        choose_fold({case: folds[case] for case in cases[1:5]}, [0], Run(run), SCHEME)
    empty = replace(cases[5], label=write(tmp_path / "empty.nii", label_of()))
    assert choose_fold({cases[0]: 0, empty: 3}, [3], Run(run), SCHEME) == 0


def test_a_frame_that_is_drawn_right_but_called_wrongly_scores_nothing(tmp_path):
    scheme, mask = LabelScheme({"background": 0, "lesion": 1}, frames=True), np.eye(4, dtype=np.uint8)
    Image.fromarray(mask).save(file := tmp_path / "a.png")
    found = (Mock(array=mask, source=None, label_scheme=scheme, frame_probability=each) for each in (0.9, 0.1))
    models = (Mock(segmenter=Mock(return_value=each)) for each in found)
    assert [_mean_dice(model, [Case("a", file, file)], lambda: None) for model in models] == [1, 0]


def test_a_test_scan_is_not_trained_on_once_it_is_corrected(tmp_path):
    for part in ("Tr", "Ts"):
        write(tmp_path / "s" / f"images{part}" / f"a{part}.nii", small_ct())
        label = write(tmp_path / "s" / f"labels{part}" / f"a{part}.nii", label_of(1))
    (studies := Studies(tmp_path / "s", SCHEME)).save_label("imagesTs/aTs", label, None)
    assert [case.name for case in freeze_cases(studies)] == ["aTr"]


def test_a_renamed_volumes_label_does_not_land_on_the_scan_whose_name_it_had(studies, tmp_path):
    upload = write(tmp_path / "upload.nii", small_ct() + 5)
    with pytest.raises(LevelsegError, match="another scan has the name"):
        studies.add_scan("a", upload)
    studies.add_scan("b", upload)
    with pytest.raises(LevelsegError, match="fits both 'a' and 'b'"):
        save(studies, "a", [1])
    assert save(studies, "b", [1]) == [1]


def test_a_known_scan_is_found_with_no_new_listing_until_it_goes_or_is_unlisted(studies, monkeypatch):
    scans = {name: write(studies.root / f"{name}.nii.gz", small_ct()) for name in "abc"}
    monkeypatch.setattr("levelseg.serving.studies.LISTING_SECONDS", -1)
    monkeypatch.setattr("levelseg.serving.studies.find_cases", listings := Mock(wraps=find_cases))
    assert ({name: studies.scan(name) for name in scans}, listings.call_count) == (scans, 1)
    scans["a"].unlink()
    with pytest.raises(LevelsegError, match="no scan with the id 'a'"):
        studies.scan("a")
    (studies.root / "cases.csv").write_text("image\nc.nii.gz\n")
    with pytest.raises(LevelsegError, match="no scan with the id 'b'"):
        studies.scan("b")
    assert studies.scan("c") == scans["c"]


def test_scans_that_stand_for_one_case_are_passed_over(studies):
    twins = [write(studies.root / folder / "p.nii.gz", small_ct()) for folder in ("imagesTr", "imagesTs")]
    assert (list(studies.contents().scans), studies.contents().passed_over) == (["a"], twins)


@pytest.mark.parametrize("writes", [1, 2])
def test_a_kill_in_the_middle_of_either_write_leaves_the_label_before(studies, writes):
    def save_until_killed():
        calls, whole = [], Path.write_bytes

        def write_half(path, content):
            calls.append(whole(path, content[: len(content) // 2]))
            return os.kill(os.getpid(), signal.SIGKILL) if len(calls) == writes else whole(path, content)

        Path.write_bytes = write_half
        studies.save_label("a", new, None)

    save(studies, "a", [1, 2])
    new = write(studies.root.parent / "new.nii", label_of(2, 2))
    (process := multiprocessing.get_context("fork").Process(target=save_until_killed)).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    files = [find_cases(studies.root).cases[0].label, *studies.root.glob("labels/history/a/[!.]*")]
    assert [load(file)[0][3, 3, :2].tolist() for file in files] == [[1, 2]] * writes


def test_a_models_masks_are_scored_against_saved_labels(data, run, tmp_path):
    studies = studies_of(data, tmp_path, labelled=[0], unlabelled=[])
    assert levelseg("segment", run, studies, studies) == 0
    mask, label = studies / "case_00000_seg.nii.gz", studies / "labels" / "final" / "case_00000.nii.gz"
    assert pair_masks(studies, studies) == {"case_00000": (mask, label)}


def test_a_wrong_call_is_refused_before_anything_is_installed(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for words, cause in (
        ([tmp_path / "typo", tmp_path], "to begin with no model, name a bundle"),
        ([run, tmp_path / "typo"], "must be a folder"),
        ([run, tmp_path, "--fold", 1], "the server sets fold itself"),
        ([run, tmp_path], "add --install"),
    ):
        assert levelseg("serve", *words) == 2
        assert cause in only_error(capsys)
    assert not list(tmp_path.iterdir())


def test_a_run_is_retrained_by_a_recipe_that_left_keys_unused(data, tmp_path):
    (tmp_path / "sgd.yaml").write_text('optimizer: {_target_: torch.optim.SGD, params: "$@network.parameters()"}')
    assert train(data, tmp_path / "run", "--recipe", tmp_path / "sgd.yaml", "--max_steps", 1) == 0
    assert type(Recipe.of(str(tmp_path / "run"), [], {}).value("optimizer")).__name__ == "SGD"
