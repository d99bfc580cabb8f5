"""The command that says what to label next."""

from pathlib import Path

import click

from crowdgrade.cli.options import PATH, seed_option
from crowdgrade.cli.terminal import echo
from crowdgrade.errors import InputError
from crowdgrade.io.output import protect_inputs, staged_folder, write_csv

_TABLES = ("gold", "raters", "labels", "items")
_PICKS = "for-expert.csv"


@click.command()
@click.argument("saved", metavar="FIT", type=PATH)
@click.option(
    "--more-gold",
    type=click.IntRange(1),
    help=f"Forecast for this many new gold items and, with --out, pick them into {_PICKS}.",
)
@click.option("--costs", type=PATH, help="A table of worker,cost: what one label by each costs.")
@click.option("--out", type=PATH, help="A folder to write the tables into.")
@seed_option
def plan(
    saved: Path, more_gold: int | None, costs: Path | None, out: Path | None, random_seed: int
) -> None:
    """Forecast what more gold, fewer raters or more labels would do for a saved FIT."""
    import crowdgrade as cg

    fit = cg.load(saved)
    forecasts = fit.plan(more_gold, costs=costs)
    echo(forecasts)
    if out is None:
        return
    tables = {f"plan-{name}.csv": getattr(forecasts, name).reset_index() for name in _TABLES}
    if more_gold:
        if (out / _PICKS).exists():
            raise InputError(
                f"{out / _PICKS} may hold an expert's grades. Move it, or change --out."
            )
        tables[_PICKS] = fit.suggest_gold(more_gold, random_seed).to_frame().assign(label="")
    protect_inputs([out / name for name in tables], saved, costs)
    with staged_folder(out) as folder:
        for name, table in tables.items():
            write_csv(table, folder / name)
    echo(f"\nWrote {', '.join(tables)} in {out}")
