"""The command that writes a saved fit's tables and report again."""

from pathlib import Path

import click

from crowdgrade.cli.destination import Destination, force_option
from crowdgrade.cli.options import fit_argument, new_level_option, out_option
from crowdgrade.cli.terminal import echo
from crowdgrade.cli.writing import file_names, write_results


@click.command()
@fit_argument
@out_option
@new_level_option
@force_option
def report(saved: Path, out: Path, level: float | None, force: bool) -> None:
    """Write the tables and report.html of a saved FIT, without sampling again."""
    import crowdgrade as cg

    fit = cg.load(saved, level=level)
    names = sorted(file_names(fit))
    with Destination(out, fit.command, force).staged(names) as folder:
        write_results(fit, folder)
    echo("\n".join([*map(str, fit.findings), f"Wrote {', '.join(names)} in {out}"]))
