"""The first thing that a bundle's `initialize` does, under any host of the config."""

import inspect
import itertools
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from levelseg.config.bundles import read_config
from levelseg.config.checks import as_meant, check_components, check_keys, check_kinds, check_ranges, require_known
from levelseg.config.references import PATH_KEYS
from levelseg.config.snapshot import Snapshot
from levelseg.errors import UsageError, report
from levelseg.runs import Run


def prepare(base_name: str) -> None:
    """Check the running workflow's config against `base_name`.yaml, and fill in `bundle_root` and `snapshot`."""
    workflow = _calling_workflow()
    config = workflow.parser.get()
    if _is_bundle_command():
        sys.excepthook = _exit_with_one_line
        _refuse_paths_that_fire_changed(config, sys.argv)
    require_known([workflow.run_id], config, "step to run")
    if isinstance(config.get(workflow.run_id), dict):
        raise UsageError(f"{workflow.run_id} is a section of the config; the step to run is training or inference")
    bundle = workflow.config_root_path.resolve().parent
    config = {key: _as_path(key, value) if key in PATH_KEYS else as_meant(value) for key, value in config.items()}
    config["bundle_root"] = config["bundle_root"] or bundle
    if isinstance(config.get("ensemble"), list):
        config["ensemble"] = [_as_path("ensemble", run) for run in config["ensemble"]]
    _allow_imports_from(config["bundle_root"])
    base = as_meant(read_config(workflow.config_root_path / f"{base_name}.yaml"))
    check_keys(config, base, is_stored=Run(bundle).record_file.exists())
    check_kinds(config, base)
    check_ranges(config)
    locator = workflow.parser.locator
    check_components(config, lambda name: (module := locator.get_component_module_name(name)) and f"{module}.{name}")
    workflow.parser.set(config | {"snapshot": Snapshot(config, bundle)})


def _calling_workflow() -> Any:
    # MONAI gives an expression the values that it names, but no way to the config as a whole.
    from monai.bundle import ConfigWorkflow

    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code is ConfigWorkflow.initialize.__code__:
            return frame.f_locals["self"]
        frame = frame.f_back
    raise RuntimeError("prepare() must be called from the `initialize` step of a ConfigWorkflow")


def _is_bundle_command() -> bool:
    return getattr(sys.modules["__main__"].__spec__, "name", None) == "monai.bundle.__main__"


def _exit_with_one_line(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if status := report(error):
        sys.exit(status)
    sys.__excepthook__(kind, error, traceback)


def _refuse_paths_that_fire_changed(config: dict[str, Any], arguments: list[str]) -> None:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    typed = dict(itertools.pairwise(words))
    for key in PATH_KEYS:
        text = typed.get(f"--{key}")
        if text is not None and config.get(key) not in (None, text.strip("'\"").replace("#", "::")):
            raise UsageError(f'--{key} {text} was not read as a path; type it as --{key} "{text!r}"')


def _as_path(key: str, value: Any) -> Any:
    """MONAI leaves a Path alone, whereas in text it turns # into ::."""
    if not isinstance(value, str | Path | None) or value == "":
        raise UsageError(f"{key} must be a path, but is {value!r}; put it in quotes")
    if isinstance(value, str) and not value.startswith(("$", "@")):
        value = Path(value.replace("::", "#"))
    return value.expanduser() if isinstance(value, Path) else value


def _allow_imports_from(bundle_root: Path | str) -> None:
    """For a bundle's `scripts` package, and for modules in the working folder, as under `python -m`."""
    sys.path += [folder for folder in (str(bundle_root), str(Path.cwd())) if folder not in sys.path]
