"""The commands that grade items: ``fit``, ``predict`` and ``demo``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdgrade.cli.options import PATH, out_option, sampler_options, seed_option
from crowdgrade.cli.reading import reading_options
from crowdgrade.io.output import protect_inputs, staged_folder, write_csv
from crowdgrade.methods.registry import MODELS

if TYPE_CHECKING:
    from crowdgrade.results.fit import Fit

_OUTPUTS = ("items.csv", "workers.csv", "fit.nc", "report.html")


@click.command()
@click.argument("labels", type=PATH)
@out_option
@click.option("--model", type=click.Choice(MODELS), default="auto", show_default=True)
@click.option("--gold", type=PATH, help="True grades for some items, which calibrate the rest.")
@click.option(
    "--prior-counts", type=PATH, help="An earlier fit.nc, or a CSV of worker,grade,label,count."
)
@click.option(
    "--grade-by",
    type=click.Choice(["mode", "median", "mean"]),
    help="How to pick each item's grade.  [default: median for auto, else mode]",
)
@reading_options
@sampler_options
@click.option(
    "--boundaries", type=click.Choice(["sample", "optimize"]), default="sample", show_default=True
)
def fit(
    labels: Path,
    out: Path,
    gold: Path | None,
    prior_counts: Path | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Grade the items in LABELS. Writes items.csv, workers.csv, fit.nc and report.html."""
    import crowdgrade as cg

    protect_inputs([out / name for name in _OUTPUTS], labels, gold)
    with staged_folder(out) as folder:
        ratings = cg.read_ratings(labels, **reading)
        click.echo(ratings)
        counts: Any = prior_counts
        if prior_counts and prior_counts.suffix == ".nc":
            counts = cg.load(prior_counts).confusion
        result = cg.fit(
            ratings, gold, prior_counts=counts, progressbar=sys.stderr.isatty(), **settings
        )
        _write_fit(result, folder)
    _summarise(result, out)


@click.command()
@click.argument("saved", metavar="FIT", type=PATH)
@click.argument("labels", type=PATH)
@out_option
@reading_options
def predict(saved: Path, labels: Path, out: Path, reading: dict[str, Any]) -> None:
    """Grade the new items in LABELS with a saved FIT, without refitting. Writes items.csv."""
    import crowdgrade as cg
    from crowdgrade.data.ids import find_ids

    protect_inputs([out / "items.csv"], saved, labels)
    with staged_folder(out) as folder:
        result = cg.load(saved)
        ratings = cg.read_ratings(labels, **{"scale": result.ratings.scale.tolist(), **reading})
        click.echo(ratings)
        if unseen := (find_ids(result.ratings.workers, ratings.workers) < 0).sum():
            click.echo(f"Workers new to the fit, each taken to be average: {unseen:,}.")
        write_csv(result.predict(ratings).reset_index(), folder / "items.csv")
    click.echo(f"Wrote {out / 'items.csv'}")


@click.command()
@click.option(
    "--out",
    type=PATH,
    default="crowdgrade-demo",
    show_default=True,
    help="The folder to write into.",
)
@seed_option
def demo(out: Path, random_seed: int) -> None:
    """Simulate a crowd, fit it and write the report. Needs no files and no network."""
    import crowdgrade as cg

    with staged_folder(out) as folder:
        scale = ["bad", "poor", "fair", "good", "great"]
        crowd = cg.simulate(400, 20, scale=scale, shared_error=0.3, random_seed=random_seed)
        click.echo(f"Simulated {crowd.ratings}")
        gold = crowd.truth[:50]
        result = cg.fit(
            crowd.ratings, gold, random_seed=random_seed, progressbar=sys.stderr.isatty()
        )
        _write_fit(result, folder)
        write_csv(crowd.ratings.to_frame(), folder / "labels.csv")
        write_csv(gold.reset_index(), folder / "gold.csv")

    vote = cg.fit(crowd.ratings, model="majority")
    ours, theirs = (
        (f.items["grade"] == crowd.truth).drop(gold.index).mean() for f in (result, vote)
    )
    click.echo(
        f"Of the items without gold, {ours:.0%} are graded right; by majority, {theirs:.0%}."
    )
    _summarise(result, out)


def _write_fit(result: "Fit", folder: Path) -> None:
    write_csv(result.items.reset_index(), folder / "items.csv")
    write_csv(result.workers.reset_index(), folder / "workers.csv")
    result.save(folder / "fit.nc")
    result.report(folder / "report.html")


def _summarise(result: "Fit", out: Path) -> None:
    from crowdgrade.results.verdict import judge

    verdict = judge(result)
    lines = (
        *result.notes,
        verdict.diagnosis,
        verdict.sureness,
        verdict.evidence,
        *verdict.cautions,
    )
    for line in filter(None, lines):
        click.echo(line)
    click.echo(f"Wrote {', '.join(_OUTPUTS)} in {out}")
