"""Plots of a ranking and of the EM's convergence. They leave pyplot's state alone."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crowdgrade.data.arrays import Floats
from crowdgrade.data.wording import count
from crowdgrade.display.picture import Picture

_LONGEST_NAME = 40


def plot_systems(
    systems: pd.DataFrame, measure: str, n_judged: int, n_sources: int, modelled: bool, top: int
) -> Figure:
    shown = systems.head(top)
    figure = Picture(figsize=(8, 1.6 + 0.22 * len(shown)), layout="constrained")
    axes = figure.subplots()
    place = np.arange(len(shown))
    axes.hlines(place, shown["score_lower"], shown["score_upper"], color="C0", alpha=0.5)
    axes.plot(shown["score"], place, "o", color="C0", markersize=4)
    axes.set_yticks(place, [_shorten(name) for name in shown.index], parse_math=False, fontsize=9)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    covered = "topics and unjudged documents" if modelled else "topics"
    has_intervals = shown["score_lower"].notna().any()
    axes.set_xlabel(f"{measure}, with a 90% interval over {covered}" if has_intervals else measure)
    axes.grid(axis="x", alpha=0.3)
    which = "Systems" if len(shown) == len(systems) else f"Top {top} of {len(systems)} systems"
    basis = f"given {count(n_judged, 'judgment')}"
    if n_sources:
        basis += f" and {count(n_sources, 'noisy source')}"
    elif not n_judged:
        basis = "by consensus\nWith no judgments, an original system can be underrated"
    figure.suptitle(f"{which} {basis}", fontsize=11)
    return figure


def plot_convergence(step_sizes: Floats, observed_rate: float, predicted_rate: float) -> Figure:
    figure = Picture(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title="Convergence of the EM", xlabel="Step", ylabel="Change in the weights (L1)")
    moved = np.flatnonzero(step_sizes > 1e-15)
    if not len(moved):
        axes.text(0.5, 0.5, "Equal weights are already the limit", ha="center")
        return figure
    step, size = moved + 1, step_sizes[moved]
    axes.semilogy(step, size, "o", markersize=4, label=f"observed: rate {observed_rate:.3f}")
    if predicted_rate > 1e-12:
        # The theorem gives the slope in the limit, so the line goes through the last point.
        predicted = size[-1] * predicted_rate ** (step - step[-1])
        axes.semilogy(step, predicted, label=f"predicted: |λ₂|/|λ₁| = {predicted_rate:.3f}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


def _shorten(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
