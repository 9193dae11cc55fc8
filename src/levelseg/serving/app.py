"""The app that MONAI Label's endpoints call."""

import tempfile
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp

import levelseg
from levelseg.config.references import with_length
from levelseg.errors import require_choice
from levelseg.files import read_json
from levelseg.imaging import open_source
from levelseg.serving.datastore import Datastore, Sessions, consumed
from levelseg.serving.ranking import STRATEGIES, Ranking
from levelseg.serving.recipe import Recipe
from levelseg.serving.refusals import Refusal, require_only
from levelseg.serving.retraining import Retraining
from levelseg.serving.rounds import Rounds
from levelseg.serving.studies import Studies
from levelseg.serving.turns import Turns

# The most that a request may ask for. 0 leaves the length to the recipe.
LENGTHS = {"minutes": 7 * 24 * 60, "max_epochs": 10_000}


class App(MONAILabelApp):
    training_options = ("loss", *LENGTHS)

    def __init__(self, recipe: Recipe, studies: Studies) -> None:
        self.recipe, self.store, self.turns = recipe, studies, Turns()
        metadata = read_json(recipe.bundle / "configs" / "metadata.json")
        self.model_name, self.values = metadata["name"], {name: n for n, name in enumerate(studies.scheme.names) if n}
        self.losses = list(dict.fromkeys([recipe.value("loss"), *recipe.value("snapshot").config["losses"]]))
        self.rounds = Rounds(studies, recipe)
        self.ranking = Ranking(studies, self.turns, lambda: self.rounds.current)
        self.retraining = Retraining(studies, recipe, self.rounds, self.turns, when_done=self.ranking.wake)
        about = metadata["task"], levelseg.__version__, list(self.values)
        super().__init__(str(recipe.bundle), str(studies.root), {}, "levelseg", *about)

    def init_datastore(self) -> Datastore:
        return Datastore(self.store, when_added=self.ranking.wake)

    def _load_sessions(self, load: bool = False) -> Sessions:
        return Sessions(str(Path(tempfile.gettempdir(), "sessions")))

    def close(self) -> None:
        self.retraining.stop()
        self.ranking.close()

    def info(self) -> dict[str, Any]:
        model = {"type": "segmentation", "labels": self.values, "description": self.description}
        model["dimension"] = self.store.medium.dimension
        served = self.rounds.current
        trainer = {"description": self.description, "config": dict.fromkeys(LENGTHS, 0) | {"loss": self.losses}}
        return dict(super().info()) | {
            "models": {self.model_name: model | {"config": {}, "run": served.run.root.name}} if served else {},
            "trainers": {self.model_name: trainer},
            "strategies": {name: {"description": text} for name, text in STRATEGIES.items()},
            "train_stats": {self.model_name: self.retraining.stats()},
        }

    def infer(self, request: Mapping[str, Any], datastore: object = None) -> dict[str, Any]:
        """`image` is an id, unless MONAI Label has put the path of an upload or of a session's scan there."""
        scan = Path(request["image"])
        upload = scan if scan.parent == Path(tempfile.gettempdir()) else None
        if not upload and "session" not in request:
            scan = self.store.scan(request["image"])
        with consumed(upload), self.turns.urgent():
            self._require_name(request["model"])
            if (model := self.rounds.current) is None:
                raise Refusal("there is no model yet; save some labels, and train", HTTPStatus.CONFLICT)
            suffix = request.get("result_extension") or open_source(scan).mask_suffix
            require_choice("result_extension", suffix, self.store.medium.masks)
            require_choice("result_dtype", request.get("result_dtype", "uint8"), ["uint8"])
            content, findings = model.segment(scan, suffix)
        with tempfile.NamedTemporaryFile(suffix=suffix, delete=False) as file:  # The endpoint removes it.
            file.write(content)
        return {"file": file.name, "params": {**findings, "label_names": self.values, "run": model.run.root.name}}

    def next_sample(self, request: Mapping[str, Any]) -> dict[str, Any]:
        require_only(request, ["strategy"])
        chosen = self.ranking.next_sample(request["strategy"], may_wait=not self.retraining.is_running)
        return {"id": chosen[0], **chosen[1]} if chosen else {}

    def train(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Only numbers and a listed name reach the config, so a request can hold no expression."""
        require_only(request, ["model", *self.training_options])
        self._require_name(request["model"])
        require_choice("loss", loss := request.get("loss", self.losses[0]), self.losses)
        for key, most in LENGTHS.items():
            if type(value := request.get(key, 0)) is not int or not 0 <= value <= most:
                raise Refusal(f"{key} must be a whole number from 0 to {most}, but is {value!r}")
        minutes = request.get("minutes")
        asked = {"loss": loss, "max_epochs": request.get("max_epochs"), "time_budget": minutes and f"{minutes}m"}
        return self.retraining.start(
            with_length(self.recipe.overrides, {key: each for key, each in asked.items() if each})
        )

    def _require_name(self, model: str) -> None:
        if model != self.model_name:
            raise Refusal(f"the model is called {self.model_name}, not {model!r}", HTTPStatus.NOT_FOUND)
