"""Checking and preprocessing a data set before training."""

from levelseg.data.cache import Cache, PreparedCase
from levelseg.data.cases import Case
from levelseg.data.checks import examine
from levelseg.data.split import Split
from levelseg.data.twins import crossing_twins
from levelseg.errors import InputError, Problems, explain
from levelseg.terminal import Progress, count, say
from levelseg.threads import map_in_threads


def prepare_split(split: Split, cache: Cache) -> dict[str, list[PreparedCase]]:
    """The training and the validation cases, or else every problem at once. A cached case has passed before."""
    if not split.listing.problems:
        _ = split.training, split.validation  # A wrong fold is refused before any work.
    if not split.frames and (unlabelled := split.listing.unlabelled):
        say(f"Leaving out {count(len(unlabelled), 'scan')} with no label, such as {unlabelled[0]}")
    prepared, problems = {}, []
    with Progress("Preparing", len(split.folds), "case") as progress:
        for result in map_in_threads(lambda case: _prepare(case, cache), split.folds):
            if isinstance(result, PreparedCase):
                prepared[result.case] = result
            else:
                problems += result
            progress.advance()
    if problems := problems + split.problems({case: entry.fingerprint for case, entry in prepared.items()}):
        raise Problems(problems)
    if split.frames and split.holds_out and any(case.fold is not None for case in split.folds):
        for twin in list(crossing_twins(split.folds))[:1]:
            say(f"The listed folds leak, so the scores will be too high; `levelseg check` lists all such as {twin}")
    return {part: [prepared[case] for case in cases] for part, cases in split.parts.items()}


def _prepare(case: Case, cache: Cache) -> PreparedCase | list[InputError]:
    try:
        return cache.prepare(case)
    except Exception as error:
        if explain(error) and (problems := examine(case.image, case.label, cache.label_scheme).problems):
            return problems
        raise
