import json

import pytest

from levelseg.data import Case, FoldsByName, ShuffledFolds, Split
from levelseg.data.lists import find_cases
from levelseg.errors import InputError
from tests.helpers import touch

CLEAN = "case,image,label,group,fold\n007,ct/é 1.nii,gt/x.nii,P1,3\nb,ct/2.nii,gt/y.nii,P1,\nc,ct/3.nii,gt/z.nii,,0\n"
SAVED = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title and empty rows": "Kidney study, 2026,,,\n,,,,\n" + CLEAN.replace("\nb", "\n\n,,,,\nb") + ",,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "other column": "".join(f"{line},notes\n" for line in CLEAN.splitlines()),
    "other headings": CLEAN.replace("case,image,label,group,fold", "Case ID,Image Path,SEGMENTATION,patient_id,Fold"),
    "folds as decimals": CLEAN.replace(",", ";").replace(";3\n", ";3,0\n").replace(";0\n", ";0.00\n"),
    "accents as macOS types them": CLEAN.replace("é", "e\u0301"),
    "a comment": CLEAN.replace("\nb,", "\n# added in May\nb,"),
    "another word for the group": CLEAN.replace("group", "Subject Code"),
    "backslashes": CLEAN.replace("/", "\\"),
    "group in another case": CLEAN.replace("P1,\n", "p1,\n"),
}


@pytest.fixture
def root(tmp_path):
    touch(tmp_path, "ct/é 1.nii", "ct/2.nii", "ct/3.nii", "gt/x.nii", "gt/y.nii", "gt/z.nii")
    return tmp_path


def listed(root, content, name="list.csv"):
    (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    listing = find_cases(root / name)
    if listing.problems:
        raise listing.problems[0]
    return listing.cases


@pytest.mark.parametrize("way", SAVED)
def test_a_list_reads_the_same_however_it_was_saved(root, way):
    assert listed(root, SAVED[way]) == [
        Case("007", root / "ct/é 1.nii", root / "gt/x.nii", "p1", 3),
        Case("b", root / "ct/2.nii", root / "gt/y.nii", "p1", 3),
        Case("c", root / "ct/3.nii", root / "gt/z.nii", None, 0),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "save it as CSV UTF-8"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        (CLEAN.partition("\n")[2], "no line names an image column"),
        ("image,label\n", "lists no case"),
        (CLEAN.replace("group", "grup"), "'grup'; did you mean group"),
        (CLEAN.replace("fold", "patient"), "two group columns"),
        (CLEAN.replace(",3\n", ",1.5\n"), "line 2 must give a fold"),
        (CLEAN.replace("ct/2", "ct/9"), "line 3 lists .*9.nii, which does not exist"),
        (CLEAN.replace("ct/2.nii", ""), "line 3 names no image"),
        (CLEAN.replace("ct/2", "ct/3"), "line 3 and line 4 both list"),
        (CLEAN.replace("\nb,", "\nc,"), "line 3 and line 4 both list c"),
        (CLEAN.replace("\nb,", '\n"b\nc",'), "can be a file name"),
        (CLEAN.replace("\nb,", "\n../b,"), "can be a file name"),
        (CLEAN.replace("\nb,", "\nb,b,").replace("P1,\n", "P1,1\n"), "line 3 has more cells"),
    ],
)
def test_an_ambiguous_list_is_refused_with_the_cause(root, content, message):
    with pytest.raises(InputError, match=f"list.csv: .*{message}"):
        listed(root, content)


def test_a_workbook_is_refused_with_the_cure(root):
    with pytest.raises(InputError, match="save it as CSV UTF-8"):
        listed(root, b"PK", "list.xlsx")


def test_monais_data_list_keeps_its_validation_cases_in_fold_0(root):
    training, validation = (
        [{"image": ["./ct/2.nii"], "label": "./gt/y.nii"}],
        [{"image": "ct/3.nii", "label": "gt/z.nii"}],
    )
    cases = listed(root, json.dumps({"training": training, "validation": validation, "test": ["a"]}), "list.json")
    assert [(case.name, case.fold) for case in cases] == [("2", 1), ("3", 0)]
    assert [case.fold for case in listed(root, json.dumps(training + validation), "list.json")] == [None, None]


def test_a_folders_own_list_decides_and_a_patient_stays_in_one_fold(tmp_path, capsys):
    touch(tmp_path, *(f"{number}{suffix}.nii" for number in range(7) for suffix in ("", "_seg")))
    rows = (f"{number}.nii,{number}_seg.nii,patient {number // 3}\n" for number in range(6))
    (tmp_path / "cases.csv").write_text("image,label,patient\n" + "".join(rows))
    folds = list(Split(tmp_path, 0, FoldsByName()).folds.values())
    assert len(set(folds[:3])) == len(set(folds[3:])) == 1 and len(folds) == 6 and folds[0] != folds[3]
    assert "Leaving out 1 labelled case" in capsys.readouterr().out


def test_a_row_from_another_place_moves_no_old_case(tmp_path):
    def folds(*cases):
        touch(
            tmp_path, "lists/a.csv", *(f"{case}/{name}.nii" for case in cases for name in ("imaging", "segmentation"))
        )
        rows = (f"../{case}/imaging.nii,../{case}/segmentation.nii\n" for case in cases)
        (tmp_path / "lists" / "a.csv").write_text("image,label\n" + "".join(rows))
        return Split(tmp_path / "lists" / "a.csv", 0, FoldsByName()).folds

    assert folds("site1/p1", "site1/p2").items() < folds("site1/p1", "site1/p2", "site2/p1").items()


@pytest.mark.parametrize("scan", ["imagesTr/kid_00{}_0000", "case_0000{}/imaging"])
def test_data_that_is_moved_away_from_its_list_keeps_its_names_and_folds(tmp_path, scan):
    def folds(*roots):
        scans = [f"{root}/{scan.format(number)}" for root in roots for number in range(5)]
        touch(tmp_path, "lists/a.csv", *(each + end for each in scans for end in (".nii", "_seg.nii")))
        rows = (f"{tmp_path}/{each}.nii,{tmp_path}/{each}_seg.nii\n" for each in scans)
        (tmp_path / "lists" / "a.csv").write_text("image,label\n" + "".join(rows))
        return {case.name: fold for case, fold in Split(tmp_path / "lists" / "a.csv", 0, FoldsByName()).folds.items()}

    assert folds("home") == folds("scratch/4711081") and len(folds("home", "other")) == 10
    assert folds("home").items() < folds("home", "other").items()


def test_a_json_list_loses_no_part_or_key_unnoticed(root, capsys):
    parts = {
        "train": [{"image": "ct/2.nii", "label": "gt/y.nii", "participant_id": "A", "age": 61}],
        "val": [{"image": "ct/3.nii", "label": "gt/z.nii"}],
    }
    assert [(case.group, case.fold) for case in listed(root, json.dumps(parts), "list.json")] == [("a", 1), (None, 0)]
    assert "passing over the columns age" in capsys.readouterr().out


def test_a_listed_fold_outranks_a_published_one_and_no_row_or_column_vanishes(root, capsys):
    (case,) = listed(root, "case,image,label,fold,age\n#1,ct/2.nii,gt/y.nii,3,61\n")
    assert ShuffledFolds("#{}", cases=2, seed=0)(case) == 3
    assert "passing over the columns age" in capsys.readouterr().out
