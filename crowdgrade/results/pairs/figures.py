"""The tables behind each picture of a fit of pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crowdgrade.display.plots.pairs import plot_chances, plot_habits, plot_ratings
from crowdgrade.models.pairs.win_probabilities import round_robin
from crowdgrade.results import figures
from crowdgrade.results.tables import parts_of


def _contrasts(fit: Any) -> Figure:
    parts: Any = parts_of(fit)
    order, ahead = np.argsort(fit.groups["rank"].to_numpy()), (parts.each > 0.5).mean(axis=0)
    names, cells = fit.groups.index[order], np.ix_(order, order)
    beats = round_robin(ahead, parts.n)[cells] >= parts.level.clear
    return plot_chances(pd.DataFrame(parts.table[cells], names, names), beats | beats.T)


PLOTS: dict[str, Callable[..., Figure]] = {
    "groups": lambda fit: plot_ratings(fit.groups.sort_values("rank"), parts_of(fit).level),
    "contrasts": _contrasts,
    "workers": lambda fit: plot_habits(fit.workers, parts_of(fit).level),
    "convergence": figures.PLOTS["convergence"],
}
