"""The command that says what to label next."""

from contextlib import nullcontext
from pathlib import Path

import click

from crowdgrade.cli.destination import Destination, force_option
from crowdgrade.cli.options import PATH, fit_argument, new_level_option, seed_option
from crowdgrade.cli.terminal import echo
from crowdgrade.io.output import write_csv

_TABLES = {f"plan-{name}.csv": name for name in ("items", "gold", "raters", "labels")}
_PICKS = "for-expert.csv"
PLAN_OUTPUTS = (*_TABLES, _PICKS)


@click.command()
@fit_argument
@click.option(
    "--more-gold",
    type=click.IntRange(1),
    help=f"Forecast for this many more items with gold or reference labels and, with --out, "
    f"pick them into {_PICKS}.",
)
@click.option("--costs", type=PATH, help="A table of worker,cost: what one label by each costs.")
@click.option("--out", type=PATH, help="A folder to write the tables into.")
@new_level_option
@seed_option
@force_option
def plan(
    saved: Path,
    more_gold: int | None,
    costs: Path | None,
    out: Path | None,
    level: float | None,
    random_seed: int,
    force: bool,
) -> None:
    """Forecast what more gold, fewer raters or more labels would do for a saved FIT."""
    import crowdgrade as cg
    from crowdgrade.io.batch import sheet

    tables = {name: x for name, x in _TABLES.items() if not (more_gold and x == "items")}
    names = [*tables, *[_PICKS] * bool(more_gold)]  # one list of what to rate, and not two
    destination = out and Destination(out, "plan", force, related=PLAN_OUTPUTS)
    with destination.staged(names) if destination else nullcontext() as folder:
        fit = cg.load(saved, level=level)
        forecasts = fit.plan(more_gold, costs=costs)
        echo(forecasts)
        if folder is None:
            return
        for name, table in tables.items():
            write_csv(getattr(forecasts, table).reset_index(), folder / name)
        if more_gold:
            picks = fit.suggest_gold(more_gold, random_seed)
            write_csv(sheet(picks.to_frame(), fit.round + 1), folder / _PICKS)
    echo(f"\nWrote {', '.join(names)} in {out}")
