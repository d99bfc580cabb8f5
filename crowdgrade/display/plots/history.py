"""The groups' intervals round by round, above the ratings that were spent."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdgrade.data.level import Level
from crowdgrade.display.plots import canvas
from crowdgrade.display.text import short_names

_COLOURS = canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.PURPLE, canvas.RED, canvas.INK
_MOST_GREY, _MOST_TICKS = 40, 20


def plot_history(
    table: pd.DataFrame, order: pd.Index, estimand: str, percent: bool, level: Level
) -> Figure:
    """The first groups of the ``order`` get colours and intervals, and the rest grey lines."""
    figure = canvas.new_figure(f"Means with {level} intervals, and the ratings spent", 5.2)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[3, 1.4])
    named, groups = order[: len(_COLOURS)], table.groupby("group", sort=False)
    rounds = pd.Index(table["round"].unique())
    for n, name in enumerate(order[len(named) :][:_MOST_GREY]):
        rows, label = groups.get_group(name), None if n else "the rest"
        top.plot(
            rows["round"], rows["mean"], ".-", color=canvas.GREY, alpha=0.35, lw=0.8, label=label
        )

    spent, lines = pd.Series(0, rounds), []
    for n, (name, colour) in enumerate(zip(named, _COLOURS, strict=False)):
        rows = groups.get_group(name).set_index("round")
        x = rows.index + 0.07 * (n - (len(named) - 1) / 2)
        top.vlines(x, rows["lower"], rows["upper"], colour, lw=2.2, alpha=0.55)
        lines += top.plot(x, rows["mean"], "o-", color=colour, ms=4, lw=1.2)
        own = rows["ratings"].reindex(rounds, fill_value=0)
        bottom.bar(rounds, own, 0.6, spent, color=colour)
        spent += own
    totals = table.groupby("round")[["ratings", "more_ratings"]].sum()
    bottom.bar(rounds, totals["ratings"] - spent, 0.6, spent, color=canvas.GREY, alpha=0.5)
    forecast = {"fill": False, "edgecolor": canvas.GREY, "ls": ":", "lw": 1}
    needed = bottom.bar(rounds, totals["more_ratings"], 0.6, totals["ratings"], **forecast)

    handles, labels = top.get_legend_handles_labels()
    names = [*short_names(named.tolist(), 24), *labels]
    top.legend([*lines, *handles], names, loc="upper left", bbox_to_anchor=(1, 1))
    if totals["more_ratings"].any():
        text = ["forecast of those\nstill needed to\nsettle the best"]
        bottom.legend([needed], text, loc="upper left", bbox_to_anchor=(1, 1))
    top.set_ylabel(estimand)
    if percent:
        top.yaxis.set_major_formatter(PercentFormatter(1))
    top.grid(axis="y")
    bottom.set(xlabel="Round", ylabel="Human ratings so far")
    bottom.set_xticks(rounds[:: int(np.ceil(len(rounds) / _MOST_TICKS))])
    canvas.round_ticks(bottom.yaxis, whole=True)
    return figure
