"""The items' scores, and the latent scale from which they come."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.data.tallies import spaced
from crowdgrade.data.wording import count
from crowdgrade.display.plots import canvas
from crowdgrade.display.text import short_names
from crowdgrade.models.decisions import direction, grade_values

_MOST_ITEMS, _MOST_NAMED = 200, 30


def plot_scores(items: pd.DataFrame, scale: pd.Index, level: Level) -> Figure:
    """Line up the scores and their intervals, beside each item's ``mean`` reference label."""
    order = np.argsort(direction(scale) * items["score"].to_numpy(), kind="stable")
    places = spaced(len(order), _MOST_ITEMS)
    shown, rank = items.iloc[order[places]], places * 1.0
    which = (f"{len(shown)} of " if len(shown) < len(items) else "") + count(len(items), "item")
    figure = canvas.new_figure(f"Scores of {which}, with {level} intervals", 4.2)
    axes, size = figure.subplots(), float(np.clip(40 / np.sqrt(len(shown)), 2.5, 5))

    axes.vlines(
        rank, shown["score_lower"], shown["score_upper"], canvas.BLUE, alpha=0.4, lw=size / 2
    )
    axes.plot(rank, shown["score"], "o", color=canvas.BLUE, ms=size, label="score", zorder=3)
    means: dict[str, Any] = {"color": canvas.RED, "ms": size + 1, "mew": 0.8, "clip_on": False}
    axes.plot(rank, shown["mean"], "x", label="mean of the item's reference labels", **means)
    values = grade_values(scale)
    pad = (values[-1] - values[0]) / 50
    axes.set(ylim=(values[0] - pad, values[-1] + pad), ylabel="Label to expect from a new rater")
    axes.set_xlabel("Items, from the bottom of the scale to the top")
    ticks = slice(None, None, -(-len(scale) // 11))
    axes.set_yticks(values[ticks], short_names(scale[ticks], 20))
    if len(items) <= _MOST_NAMED:
        canvas.name_ticks(axes.xaxis, shown.index.tolist(), _MOST_NAMED, room=80)
    else:
        canvas.round_ticks(axes.xaxis, whole=True)
    axes.margins(x=0.02)
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2, handletextpad=0.1, markerscale=1.5)
    return figure


def plot_grade_curves(
    curves: pd.DataFrame, cutpoints: Floats, latent: Floats, level: Level
) -> Figure:
    """Draw each label's probability along the latent scale, above a histogram of ``latent`` scores.

    The rows of ``cutpoints`` are their lower ends, medians and upper ends.
    """
    figure = canvas.new_figure(f"The cutpoints between the grades, with {level} intervals", 4.2)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[4, 1])
    top.set_prop_cycle(color=canvas.ordered_colours(curves.shape[1]))
    top.plot(curves.index, curves.to_numpy(), lw=1.8)
    for lower, middle, upper in cutpoints.T:
        top.axvspan(lower, upper, color=canvas.GREY, alpha=0.15, lw=0)
        top.axvline(middle, color=canvas.GREY, lw=0.8, zorder=1)
    top.set(
        ylim=(0, 1.01),
        xlim=curves.index[[0, -1]],
        ylabel="Probability that a new rater gives each label",
    )
    top.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.colour_key(top, curves.columns.tolist(), "")

    counts, edges = np.histogram(latent, 60, top.get_xlim())
    bottom.stairs(counts, edges, fill=True, color=canvas.GREY, alpha=0.6)
    bottom.set(
        yticks=[], ylabel="Items", xlabel="Latent score, in units of a typical rater's noise"
    )
    bottom.spines["left"].set_visible(False)
    return figure
