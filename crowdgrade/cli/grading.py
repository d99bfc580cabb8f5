"""The commands that grade items: ``fit``, ``predict`` and ``demo``."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from crowdgrade.cli.options import PATH, out_option, sampler_options, seed_option
from crowdgrade.cli.reading import reading_options
from crowdgrade.cli.terminal import echo
from crowdgrade.cli.writing import reporter, write_fit, write_overall
from crowdgrade.io.output import protect_inputs, refuse_fit_folder, staged_folder, write_csv
from crowdgrade.methods.registry import MODELS

_OUTPUTS = (
    *(f"{table}.csv" for table in ("items", "workers", "shares", "groups", "contrasts")),
    "fit.nc",
    "report.html",
)


def _by_item(name: str, text: str) -> Any:
    return click.option(f"--{name}", metavar="COLUMN|FILE", multiple=True, help=text)


_groups_option = _by_item("groups", "Each item's system, model or condition, to compare them.")
_covariates_option = _by_item("covariates", "Numbers that may sway the raters, such as length.")


@click.command()
@click.argument("labels", type=PATH)
@out_option
@click.option("--model", type=click.Choice(MODELS), default="auto", show_default=True)
@click.option("--gold", type=PATH, help="True grades for some items, which correct the rest.")
@click.option(
    "--gold-selection",
    type=click.Choice(["auto", "random", "chosen"]),
    default="auto",
    show_default=True,
    help="Whether the gold was drawn by lot, or chosen as honeypots are. auto looks for signs.",
)
@_groups_option
@_covariates_option
@_by_item("prompts", "What each item answers, to pair the groups. Implies --generalize.")
@click.option("--generalize", is_flag=True, help="Widen the groups' intervals to new items.")
@click.option("--per", metavar="COLUMN", help="Fit each criterion in this column apart.")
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
    per: str | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Grade the items in LABELS.

    Writes items.csv, workers.csv, shares.csv, fit.nc and report.html, and with --groups also
    groups.csv and contrasts.csv.
    """
    import crowdgrade as cg

    facts = {name: settings.pop(name) for name in ("groups", "covariates", "prompts")}
    files = [Path(name) for given in facts.values() for name in given]
    protect_inputs([out / name for name in _OUTPUTS], labels, gold, *files)
    settings |= {name: given or None for name, given in facts.items()}
    settings |= {"prior_counts": prior_counts, "progressbar": sys.stderr.isatty()}
    if prior_counts and prior_counts.suffix == ".nc":
        settings["prior_counts"] = cg.load(prior_counts).confusion
    with staged_folder(out) as folder:
        if per is None:
            ratings = cg.read_ratings(labels, **reading)
            echo(ratings)
            with reporter(len(ratings), settings["cores"]) as report_by:
                lines = write_fit(cg.fit(ratings, gold, **settings), folder, report_by)
        else:
            lines = _fit_each(labels, gold, per, reading, settings, folder)
        written = sorted(path.name for path in folder.iterdir())
    _finish(lines, written, out)


def _fit_each(
    labels: Path,
    gold: Path | None,
    per: str,
    reading: dict[str, Any],
    settings: dict[str, Any],
    folder: Path,
) -> list[str]:
    """Write a folder for each criterion, and the tables across them."""
    from crowdgrade.api import fit_each
    from crowdgrade.io.splitting import split_ratings

    fits, lines = fit_each(split_ratings(labels, per, **reading), gold, per, **settings), []
    for number, (name, result) in enumerate(fits.items(), 1):
        own = folder / f"{number}-{re.sub(r'[^0-9A-Za-z_-]+', '_', name)[:40]}"
        own.mkdir()
        lines += [f"\n{name}: {result.ratings}", *write_fit(result, own)]
    write_overall(fits, folder)
    return lines


@click.command()
@click.argument("saved", metavar="FIT", type=PATH)
@click.argument("labels", type=PATH)
@out_option
@_groups_option
@_covariates_option
@reading_options
def predict(saved: Path, labels: Path, out: Path, reading: dict[str, Any], **facts: Any) -> None:
    """Grade the new items in LABELS with a saved FIT, without refitting. Writes items.csv."""
    import crowdgrade as cg
    from crowdgrade.data.ids import find_ids

    refuse_fit_folder(out)
    protect_inputs([out / "items.csv"], saved, labels)
    with staged_folder(out) as folder:
        result = cg.load(saved)
        fitted: dict[str, Any] = {
            "scale": result.ratings.scale.tolist(),
            "bins": result.ratings.bins,
        }
        ratings = cg.read_ratings(labels, **(fitted | reading))
        echo(ratings)
        if unseen := (find_ids(result.ratings.workers, ratings.workers) < 0).sum():
            echo(f"Workers new to the fit, each taken to be average: {unseen:,}.")
        items = result.predict(ratings, **{name: given or None for name, given in facts.items()})
        write_csv(items.reset_index(), folder / "items.csv")
    echo(f"Wrote {out / 'items.csv'}")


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
        echo(f"Simulated {crowd.ratings}")
        gold = crowd.truth[:50]
        result = cg.fit(
            crowd.ratings, gold, random_seed=random_seed, progressbar=sys.stderr.isatty()
        )
        lines = write_fit(result, folder)
        write_csv(crowd.ratings.to_frame(), folder / "labels.csv")
        write_csv(gold.reset_index(), folder / "gold.csv")
        written = sorted(path.name for path in folder.iterdir())

    vote = cg.fit(crowd.ratings, model="majority")
    ours, theirs = (
        (f.items["grade"] == crowd.truth).drop(gold.index).mean() for f in (result, vote)
    )
    echo(f"Of the items without gold, {ours:.0%} are graded right; by majority, {theirs:.0%}.")
    _finish(lines, written, out)


def _finish(lines: list[str], written: list[str], out: Path) -> None:
    echo("\n".join([*lines, f"Wrote {', '.join(written)} in {out}"]))
    if stale := [name for name in _OUTPUTS if name not in written and (out / name).exists()]:
        echo(f"Left from an earlier fit, and not of this one: {', '.join(stale)}.")
