"""Train each loss with each seed and fold for equal steps, and compare them. The same command goes on after a stop."""

from argparse import ArgumentParser, Namespace

from levelseg.commands.train import add_places, builder
from levelseg.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    add_places(parser, "STUDY", "a new folder, or an unfinished study")
    parser.add_argument("--losses", metavar="LOSS", nargs="+", required=True, help="the first is the reference")
    parser.add_argument("--seeds", metavar="N", type=int, nargs="+", default=[1, 2, 3], help="by default, 1 2 3")
    parser.add_argument("--folds", metavar="N", type=int, nargs="+", help="by default, every fold")
    parser.epilog = "Any other key of train.yaml can be set as --KEY VALUE. --time_budget is for each run."


def run(arguments: Namespace) -> None:
    for key, option in {"loss": "losses", "seed": "seeds", "fold": "folds"}.items():
        if key in arguments.overrides:
            raise UsageError(f"a study takes --{option}, not --{key}")
        if len(set(values := getattr(arguments, option) or ())) < len(values):
            raise UsageError(f"--{option} must name each once, but is {' '.join(map(str, values))}")
    if len(arguments.losses) < 2:
        raise UsageError("--losses must name two or more")
    build = builder(arguments.bundle, arguments.data, arguments.recipe, arguments.overrides)
    from levelseg.training.study import run_study

    run_study(build, arguments.run, arguments.losses, arguments.seeds, arguments.folds)
