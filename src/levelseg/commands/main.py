"""The entry point."""

import sys
from collections.abc import Sequence

import levelseg
from levelseg.commands import (
    check,
    compare,
    demo,
    download,
    evaluate,
    export,
    import_nnunet,
    init,
    localise,
    segment,
    serve,
    study,
    train,
)
from levelseg.commands.arguments import Parser, split_options, to_overrides
from levelseg.commands.startup import speed_up_imports
from levelseg.config.checks import require_known
from levelseg.errors import report, suggestion

COMMANDS = {
    "demo": demo,
    "train": train,
    "segment": segment,
    "evaluate": evaluate,
    "compare": compare,
    "study": study,
    "serve": serve,
    "check": check,
    "download": download,
    "init": init,
    "import-nnunet": import_nnunet,
    "localise": localise,
    "export": export,
}
WITHOUT_TRAINING = ("segment", "evaluate", "check", "export")


def main(words: Sequence[str] | None = None) -> int:
    """Gives the exit status: 0 if all was done, 1 if some input failed, 2 for a wrong call."""
    try:
        _run(list(sys.argv[1:] if words is None else words), owns_process=words is None)
    except (Exception, KeyboardInterrupt) as error:
        if status := report(error):
            return status
        raise
    return 0


def _run(words: list[str], owns_process: bool) -> None:
    parser = Parser(prog="levelseg", description=levelseg.__doc__)
    parser.add_argument("--version", action="version", version=f"levelseg {levelseg.__version__}")
    subcommands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(subcommands.add_parser(name, help=module.__doc__, description=module.__doc__))
    if not words or words[0].startswith("-"):
        parser.parse_args(words)
    require_known(words[:1], COMMANDS, "command")
    command = subcommands.choices[words[0]]
    known, others = split_options(words[1:], command.options)
    takes_config_keys = command.get_default("overrides") is not None
    misspelt = [option for option in others if not takes_config_keys or suggestion(option, command.options, 0.8)]
    require_known(misspelt, command.options, "option")
    arguments = command.parse_args(known)
    arguments.overrides = to_overrides(others)
    if owns_process:
        speed_up_imports(may_train=words[0] not in WITHOUT_TRAINING)
    COMMANDS[words[0]].run(arguments)
