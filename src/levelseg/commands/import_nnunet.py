"""Turn a result folder of nnU-Net v2 into a run folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="the folder that holds plans.json and fold_0")
    parser.add_argument("run", metavar="RUN", type=Path, help="a new or empty folder")
    parser.add_argument("--fold", metavar="N", help="one fold, or all for fold_all; by default, every numbered fold")
    parser.add_argument("--checkpoint", default="checkpoint_final.pth", help="by default, checkpoint_final.pth")
    parser.add_argument("--like", metavar="SCAN", type=Path, help="a scan that is stored as the training scans were")
    parser.add_argument("--any_trainer", action="store_true", help="take a trainer that is not one of nnU-Net's own")


def run(arguments: Namespace) -> None:
    from levelseg.nnunet.importing import import_nnunet

    import_nnunet(
        arguments.model, arguments.run, arguments.fold, arguments.checkpoint, arguments.like, arguments.any_trainer
    )
