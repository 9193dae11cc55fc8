import pytest

from levelseg.csv_files import read_csv, write_csv
from levelseg.files import atomic


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic(path) as partial:
        partial.write_text("half")
        raise OSError("disk full")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"table.csv": "old"}


def test_names_stay_text_in_a_spreadsheet_and_read_back_whole(tmp_path):
    rows = [{"case": name} for name in ["=1+1", "@a", "-b", "'c", 'd,"é"']]
    write_csv(tmp_path / "table.csv", rows)
    assert (tmp_path / "table.csv").read_text().splitlines()[1:4] == ["'=1+1", "'@a", "'-b"]
    assert read_csv(tmp_path / "table.csv") == rows
