"""Heat maps of the workers' confusion matrices."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdgrade.data.arrays import Floats
from crowdgrade.data.wording import count
from crowdgrade.display.plots import canvas
from crowdgrade.display.plots.raters import choose_workers, concerns
from crowdgrade.display.text import short_name

_ROOM, _MOST = 7, 40
_COLUMNS = 4
_MOST_PRINTED = 7  # grades, for a number in every cell


def plot_confusion(table: pd.DataFrame, mean: Floats, crowd: pd.DataFrame, workers: Any) -> Figure:
    """Show the chosen workers' ``mean`` matrices, or by default the ``crowd``'s and a few."""
    labels, flags, panels = table["labels"].to_numpy(), concerns(table), []
    if workers is None and len(mean) > 1:
        panels.append(
            (f"All {len(mean):,} raters\n{count(labels.sum(), 'label')}", crowd.to_numpy())
        )
    for j in choose_workers(table, workers, _ROOM, _MOST):
        about = [count(labels[j], "label"), *flags.columns[flags.iloc[j]][:1]]
        name = short_name(flags.index[j], 20)
        panels.append((f"{'Rater ' * name.isdigit()}{name}\n{', '.join(about)}", mean[j]))

    n_rows = -(-len(panels) // _COLUMNS)
    n_columns = -(-len(panels) // n_rows)
    side = 2.0 if n_columns > 2 else 3.0
    size = 1.1 + (side + 0.2) * n_rows, min(2.0 + side * n_columns, canvas.WIDTH)
    figure = canvas.new_figure("The labels given to each true grade", *size)
    grid = figure.add_gridspec(n_rows, n_columns)
    scale = crowd.index.tolist()
    darkest = 1.0 if len(scale) <= _MOST_PRINTED else float(np.max([m for _, m in panels]))
    for place, (title, matrix) in enumerate(panels):
        axes = figure.add_subplot(grid[place], frame_on=False)
        image = axes.imshow(matrix, "Blues", vmin=0, vmax=darkest, interpolation="none")
        axes.set_title(title, fontsize=9)
        axes.tick_params(length=0, labelsize=8)
        if len(scale) <= _MOST_PRINTED:
            _print_cells(axes, matrix)
        axes.yaxis.set_visible(place % n_columns == 0)
        axes.xaxis.set_visible(place + n_columns >= len(panels))
        if axes.yaxis.get_visible():
            canvas.name_ticks(axes.yaxis, scale, most=11)
            axes.set_ylabel("True grade")
        if axes.xaxis.get_visible():
            canvas.name_ticks(axes.xaxis, scale, most=7 if len(scale) > 11 else 11, room=24)
            axes.set_xlabel("Label given")
    bar = figure.colorbar(
        image,
        ax=figure.axes,
        format=PercentFormatter(1, 0),
        pad=0.02,
        shrink=0.8 / n_rows,
        aspect=16,
    )
    bar.set_label("Probability of the label")
    bar.ax.set_frame_on(False)
    return figure


def _print_cells(axes: Axes, matrix: Floats) -> None:
    for grade, label in np.argwhere(matrix >= 0.045):
        probability = matrix[grade, label]
        colour = "white" if probability > 0.55 else canvas.INK
        axes.text(
            label,
            grade,
            f"{100 * probability:.0f}",
            color=colour,
            size=8,
            ha="center",
            va="center",
            in_layout=False,
        )
