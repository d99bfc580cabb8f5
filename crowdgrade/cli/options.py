"""The options that several commands share."""

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
_COUNT = click.IntRange(1)

out_option = click.option("--out", type=PATH, required=True, help="The folder to write into.")
seed_option = click.option(
    "--seed", "random_seed", type=click.IntRange(0), default=0, show_default=True
)


def sampler_options(command: Any) -> Any:
    """Add the options that set how long to sample."""
    options = [
        click.option("--draws", type=_COUNT, help="Draws to keep in each chain.  [default: 500]"),
        click.option("--tune", type=click.IntRange(0), help="Draws of burn-in.  [default: 150]"),
        click.option("--sweeps", type=_COUNT, help="Passes over the labels for each draw."),
        click.option("--chains", type=_COUNT, default=4, show_default=True),
        click.option("--cores", type=_COUNT, help="Chains to run at once.  [default: all cores]"),
        seed_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command
