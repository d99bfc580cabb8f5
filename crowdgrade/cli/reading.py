"""The options of every command that reads ratings, and ``crowdgrade check``."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdgrade.cli.destination import Destination, force_option
from crowdgrade.cli.terminal import echo
from crowdgrade.data.wording import quote
from crowdgrade.io.output import write_csv

if TYPE_CHECKING:
    from crowdgrade.data.ratings import Ratings

_SHOWN = 5  # labels


def _column_option(name: str, text: str) -> Callable[[Any], Any]:
    return click.option(f"--{name}", metavar="COLUMN", multiple=True, help=text)


where_option = click.option(
    "--where",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="Keep only these rows. Repeat it for more values or more columns.",
)
_OPTIONS = {
    "scale": click.option(
        "--scale", metavar="GRADES", help="The grades, lowest first: poor,fair,good or 1..5."
    ),
    "item": _column_option("item", "The column of item ids. Repeat it to join several."),
    "worker": _column_option("worker", "The column of worker ids, or anonymous if there are none."),
    "label": _column_option(
        "label", "The column of grades. For a wide table, repeat it or give a pattern: 'Q1_*'."
    ),
    "wide": click.option(
        "--wide",
        type=click.Choice(["workers", "items"]),
        help="The table has a column for each worker, or for each item.",
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="The sheet to read from a workbook."),
    "repeats": click.option(
        "--repeats",
        type=click.Choice(["all", "first", "last"]),
        help="Which labels count where a worker rated an item again.  [default: all]",
    ),
    "skip_off_scale": click.option(
        "--skip-off-scale", is_flag=True, help="Skip and count labels that are not on the scale."
    ),
    "counts": click.option(
        "--counts", is_flag=True, help="The table has a column of votes for each grade."
    ),
    "bins": click.option(
        "--bins",
        metavar="N|EDGES",
        help="Cut scores into N grades of equal width, or at edges such as 0,20,60,100.",
    ),
    "where": where_option,
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of ``read_ratings``. Those given reach the command as ``reading``, a dict."""

    @wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> Any:
        values = {name: kwargs.pop(name) for name in _OPTIONS}
        reading = {name: value for name, value in values.items() if value not in (None, (), False)}
        return command(*args, reading=reading, **kwargs)

    for add in reversed(_OPTIONS.values()):
        add(gathered)
    return gathered


def _read_reference(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    """Make a path of a file's or a folder's name, so that it is known to be an input."""
    if len(given) != 1:
        return list(given) or None
    is_path = given[0] != "all" and os.path.exists(os.path.expanduser(given[0]))
    return Path(given[0]) if is_path else given[0]


reference_option = click.option(
    "--reference",
    metavar="all|RATERS|FILE",
    multiple=True,
    callback=_read_reference,
    help="Whose opinion is the truth, where there is no gold: all the raters', some raters' "
    "(ann,bob), or that of the raters in another file.",
)


@click.command()
@click.argument("labels", type=click.Path(path_type=Path))
@reading_options
@click.option("--gold", type=click.Path(path_type=Path), help="True grades for some items.")
@reference_option
@click.option(
    "--out", type=click.Path(path_type=Path), help="Write the labels as a CSV: item,worker,label."
)
@force_option
def check(
    labels: Path,
    reading: dict[str, Any],
    gold: Path | None,
    reference: Any,
    out: Path | None,
    force: bool,
) -> None:
    """Say how the ratings in LABELS are understood, and fit nothing."""
    from crowdgrade.io.gold import read_gold
    from crowdgrade.io.reading import read_ratings
    from crowdgrade.studies.reference import read_studies

    if reference is not None and gold is not None:
        raise click.UsageError("--gold and --reference are two kinds of truth. Give only one.")
    if reference is None:
        ratings = read_ratings(labels, **reading)
    else:
        ratings = read_studies(labels, reference, **reading)[""].ratings
    lines = [repr(ratings), *read_gold(gold, ratings).notes, *_at_a_glance(ratings)]
    if out is not None:
        destination = Destination(out.parent, "check", force)
        with destination.staged([out.name]) as folder:
            write_csv(ratings.to_frame(), folder / out.name)
        lines.append(f"Wrote {out}")
    echo("\n".join(lines))


def _at_a_glance(ratings: "Ratings") -> list[str]:
    """List the options that were guessed, and the first labels."""
    guessed = ", ".join(ratings.origin.guessed)
    lines = [f"Guessed, since no option gave them: {guessed}."] if guessed else []
    codes = ratings.item_codes, ratings.worker_codes, ratings.grade_codes
    lines.append("First labels:")
    for item, worker, grade in zip(*(part[:_SHOWN] for part in codes), strict=True):
        ids = f"item {quote(ratings.items[item])}, worker {quote(ratings.workers[worker])}"
        lines.append(f"  {ids}, label {quote(ratings.scale[grade])}")
    return lines
