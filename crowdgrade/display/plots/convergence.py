"""The chains' traces, and the paths of α and β while they were tuned."""

from itertools import zip_longest

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdgrade.data.tallies import spaced
from crowdgrade.data.wording import count
from crowdgrade.display.plots import canvas
from crowdgrade.display.text import short_name

_OVERALL = ["log_density", "label_accuracy", "variance_share[items]"]
_MOST_DRAWS, _MOST_PATHS = 500, 30
_CHAIN_COLOURS = (canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.PURPLE)
_TUNED = {"worker_concentration": ("α", "rater"), "item_concentration": ("β", "item")}


def plot_convergence(
    traces: dict[str, np.ndarray], summary: pd.DataFrame, tuning: xr.Dataset | None
) -> Figure:
    """Trace the overall summaries and the others that mixed worst, then any tuning."""
    summary = summary.sort_values(["failed", "r_hat"], ascending=False)
    overall = [name for name in _OVERALL if name in traces]
    shown = [*overall, *summary.index.drop(overall)][:4]
    tuning = xr.Dataset() if tuning is None else tuning
    tuned = tuning.sizes.get("sweep", 0) > 1

    title = f"Convergence of {count(len(traces[shown[0]]), 'chain')}, a colour for each"
    rows = -(-len(shown) // 2)
    figure = canvas.new_figure(title, 0.5 + 1.85 * (rows + tuned))
    grid = figure.subplots(rows + tuned, 2, squeeze=False)
    for axes, name in zip_longest(grid[:rows].flat, shown):
        if name is None:
            axes.set_visible(False)
        else:
            _trace(axes, name, traces[name], summary.loc[name])
    for axes in grid[rows - 1]:
        axes.set_xlabel("Draw")
    if tuned:
        for axes, (name, words) in zip(grid[-1], _TUNED.items(), strict=True):
            if name in tuning:
                _paths(axes, tuning[name], *words)
            else:
                axes.set_visible(False)
        grid[-1, 1].set_xlabel("Tuning sweep. The data cannot inform β: it only drifts.")
    return figure


def _trace(axes: Axes, name: str, values: np.ndarray, figures: pd.Series) -> None:
    draws = spaced(values.shape[1], _MOST_DRAWS)
    axes.set_prop_cycle(color=_CHAIN_COLOURS)
    axes.plot(draws, values[:, draws].T, "-" if len(draws) > 1 else "o", linewidth=0.6, alpha=0.75)
    axes.set_title(short_name(name, 28), fontsize=9)
    known = {"R-hat {:.3f}": figures["r_hat"], "ESS {:,.0f}": figures["ess_bulk"]}
    text = ", ".join(form.format(value) for form, value in known.items() if np.isfinite(value))
    axes.set_title(
        text, loc="right", fontsize=9, color=canvas.RED if figures["failed"] else canvas.GREY
    )
    axes.margins(x=0)
    canvas.round_ticks(axes.xaxis, whole=True)
    canvas.round_ticks(axes.yaxis)


def _paths(axes: Axes, paths: xr.DataArray, symbol: str, owner: str) -> None:
    values, sweeps = paths.to_numpy(), paths["sweep"].to_numpy()
    shown = np.argsort(values[-1])[spaced(values.shape[1], _MOST_PATHS)]
    axes.plot(sweeps, values[:, shown], color=canvas.GREY, linewidth=0.6, alpha=0.5)
    axes.plot(sweeps, np.median(values, axis=1), color=canvas.INK, linewidth=1.6)
    which = (f"{len(shown)} of " if len(shown) < values.shape[1] else "") + count(
        values.shape[1], owner
    )
    axes.set_title(f"{symbol} of {which}, and the median", fontsize=9)
    axes.set_xlabel("Tuning sweep")
    axes.margins(x=0)
    canvas.round_ticks(axes.xaxis, whole=True)
    canvas.round_ticks(axes.yaxis)
