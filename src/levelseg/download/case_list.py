"""cases.csv: the cases that are whole, with their published folds."""

from collections.abc import Sequence
from typing import Any

from levelseg.config.bundles import packaged_bundles, read_config
from levelseg.csv_files import write_csv
from levelseg.data.folds import ShuffledFolds
from levelseg.download.data_sets import DataSet
from levelseg.download.folder import IMAGE, LABEL, DownloadFolder
from levelseg.hashes import digest_if_present, file_digest
from levelseg.receipts import FOLDER

CASE_LIST = "cases.csv"
BUNDLE = "kidney_ct"


def case_rows(data_set: DataSet, cases: Sequence[str]) -> list[dict[str, Any]]:
    """A case that the published split leaves out gets no row."""
    rows = [{"case": case, "image": f"{case}/{IMAGE}", "label": f"{case}/{LABEL}"} for case in cases]
    if data_set.folds_from is None:
        return rows
    folds = _published_folds(data_set.folds_from)
    return [{**row, "fold": fold} for row in rows if (fold := folds[row["case"]]) is not None]


def update_case_list(folder: DownloadFolder, rows: Sequence[dict[str, Any]]) -> bool:
    """Gives False, and changes nothing, if the list there is the user's."""
    path, draft = folder.root / CASE_LIST, folder.root / FOLDER / CASE_LIST
    write_csv(draft, rows)
    try:
        new, old = file_digest(draft), digest_if_present(path)
        if old not in (None, new, *folder.record.case_lists):
            return False
        # The record goes first, and names both, so that a kill cannot make our own list look edited.
        folder.record.case_lists = [new, old or new]
        folder.save()
        if not rows:
            path.unlink(missing_ok=True)
        elif new != old:
            draft.replace(path)
        folder.record.case_lists = [new]
        folder.save()
        return True
    finally:
        draft.unlink(missing_ok=True)


def _published_folds(recipe: str) -> dict[str, int | None]:
    rule = read_config(packaged_bundles()[BUNDLE] / "configs" / f"{recipe}.yaml")["fold_rule"]
    return ShuffledFolds(**{key: value for key, value in rule.items() if key != "_target_"}).published
