"""The commands that turn a saved fit into a decision: ``gate`` and ``power``."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from crowdgrade.cli.collecting import CANNOT_TELL
from crowdgrade.cli.destination import Destination, force_option
from crowdgrade.cli.options import PATH, fit_argument, margin_option, new_level_option
from crowdgrade.cli.terminal import echo
from crowdgrade.io.output import write_csv

_EXITS = {"no worse": 0, "worse": 3, "cannot tell": CANNOT_TELL}  # 2 is for bad input
_POWER = "power.csv"


@click.command()
@fit_argument
@click.option("--new", required=True, metavar="GROUP", help="The group on trial.")
@click.option("--old", required=True, metavar="GROUP", help="The group to hold it against.")
@margin_option
@click.option(
    "--by",
    type=click.Choice(["people", "judges"]),
    default="people",
    show_default=True,
    help="Ask whether people would find it worse, or only whether the judges' own scores fell.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    show_default=True,
)
@click.option(
    "--out",
    type=PATH,
    metavar="FILE",
    help="If it cannot tell, write here the batch of ratings that is likely to decide it.",
)
@new_level_option
@force_option
def gate(
    saved: Path, form: str, level: float | None, out: Path | None, force: bool, **question: Any
) -> None:
    """Say whether one group of a saved FIT is clearly behind another, or within a margin of it.

    FIT may be the folder that fit wrote, which with --per holds every criterion. Exits with 0 for
    "no worse", 3 for "worse" and 4 for "cannot tell".
    """
    result = _load_all(saved, level).gate(**question)
    if out and result.batch is not None:
        with Destination(out.parent, "suggest", force).staged([out.name]) as folder:
            write_csv(result.batch, folder / out.name)
    if form != "text":
        echo(result.to_json() if form == "json" else result.to_markdown())
    elif result.batch is None:
        echo(result)
    else:
        echo(
            f"{result}\n"
            + (f"Wrote that batch to {out}" if out else "--out FILE writes that batch.")
        )
    click.get_current_context().exit(_EXITS[result.verdict])


def _load_all(path: Path, level: float | None) -> Any:
    """Open a saved fit, or those in the folder of a fit."""
    import crowdgrade as cg
    from crowdgrade.results.criteria import Criteria

    files = sorted(path.glob("[0-9]*-*/fit.nc"))
    if not files:
        return cg.load(path, level=level)
    fits = {file.parent.name: cg.load(file, level=level) for file in files}
    return Criteria(
        {fit.ratings.reading.get("criterion") or name: fit for name, fit in fits.items()}
    )


@click.command()
@click.argument("pilot", metavar="[FIT]", type=PATH, required=False)
@click.option("--difference", type=float, required=True, help="The true difference to detect.")
@click.option("--power", type=float, default=0.8, show_default=True, help="The power wanted.")
@click.option("--prompts", type=int, help="How many prompts there are, if that is settled.")
@click.option("--spread", type=float, help="The standard deviation of one system's true scores.")
@click.option("--noise", type=float, help="That of one person's rating about the true score.")
@click.option("--correlation", type=float, help="That of the judges' mean with the true score.")
@new_level_option
@click.option("--out", type=PATH, help=f"A folder to write {_POWER} into.")
@force_option
def power(pilot: Path | None, out: Path | None, force: bool, **given: Any) -> None:
    """List studies that would tell two systems apart, from a pilot FIT or stated assumptions."""
    import crowdgrade as cg

    with Destination(out, "power", force).staged([_POWER]) if out else nullcontext() as folder:
        table = cg.power(cg.load(pilot) if pilot else None, **given)
        assumed = ", ".join(f"{name} {value:.2f}" for name, value in table.attrs.items())
        echo(f"Assuming {assumed}:\n\n{table.to_string(index=False, float_format='%.2f')}")
        if (table["power"] < given["power"]).any():
            echo("\nWhere the power falls short, every prompt is rated. Only more would help.")
        if folder:
            write_csv(table, folder / _POWER)
    if out:
        echo(f"\nWrote {_POWER} in {out}")
