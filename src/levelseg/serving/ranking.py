"""Which scan an annotator should label next."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from levelseg.errors import InputError, LevelsegError, one_line, require_choice
from levelseg.serving.model import Findings, Model
from levelseg.serving.studies import Studies
from levelseg.serving.turns import GaveWayError, Turns
from levelseg.terminal import say

STRATEGIES = {"uncertainty": "The scan whose mask the model is least sure of", "random": "Any unlabelled scan"}
# A request waits this long for scores, unless this many scans have one.
WAIT_SECONDS, ENOUGH_SCORES = 5, 20
# A scan that was handed out goes to the back for this long, so that two annotators get different ones.
HELD_SECONDS = 3600


class Ranking:
    """A thread segments the unlabelled scans whenever the server is idle."""

    def __init__(self, studies: Studies, turns: Turns, current: Callable[[], Model | None]) -> None:
        self._studies, self._turns, self._current = studies, turns, current
        self._offered: dict[str, float] = {}
        self._wanted, self._progress = threading.Event(), threading.Condition()
        self._thread = threading.Thread(target=self._work, name="scoring", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        self._turns.close()
        self.wake()
        self._thread.join()

    def next_sample(self, strategy: str, may_wait: bool) -> tuple[str, Findings] | None:
        require_choice("strategy", strategy, STRATEGIES)
        scans, model = self._studies.contents(fresh=True).unlabelled, self._current()
        self.wake()

        def scored() -> dict[str, Findings]:
            return {name: found for name, scan in scans.items() if model and (found := model.findings(scan))}

        with self._progress:
            if model and may_wait and strategy == "uncertainty":
                self._progress.wait_for(lambda: len(scored()) >= min(len(scans), ENOUGH_SCORES), WAIT_SECONDS)
            findings, now = scored(), time.time()
            order = [name for name in scans if findings.get(name, {}).get("usable", True)]
            if strategy == "random":
                random.shuffle(order)
            else:
                order.sort(key=lambda name: -findings.get(name, {}).get("uncertainty", -1))
            if not order:
                return None
            chosen = min(order, key=lambda name: max(self._offered.get(name, 0), now - HELD_SECONDS))
            self._offered[chosen] = now
        return chosen, findings.get(chosen, {})

    def _work(self) -> None:
        with self._turns.giving_way():
            while self._wanted.wait():
                self._wanted.clear()
                if not self._turns.wait():
                    return
                # What cannot be listed or has gone is told to the next request.
                with suppress(LevelsegError, OSError):
                    self._score_all()

    def _score_all(self) -> None:
        for scan in self._studies.contents().unlabelled.values():
            while (model := self._current()) and not model.findings(scan):
                if not self._turns.wait():
                    self.wake()
                    return
                if model is self._current():
                    self._score(model, scan)

    def _score(self, model: Model, scan: Path) -> None:
        try:
            model.score(scan)
        except GaveWayError:
            return
        except Exception as error:  # One scan must not end the scoring of the others.
            say(f"Cannot score {scan}: {one_line(error)}")
            model.give_up(scan, is_usable=not (isinstance(error, InputError) and error.path == scan))
        with self._progress:
            self._progress.notify_all()
