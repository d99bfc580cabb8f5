"""The tables behind each picture of a fit of pairs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crowdgrade.display.plots.pairs import plot_rater_effects, plot_ratings, plot_win_matrix
from crowdgrade.results.pairs.checks import clear_wins
from crowdgrade.results.report import CONVERGENCE, HISTORY, Plot

if TYPE_CHECKING:
    from crowdgrade.results.pairs.fit import PairFit


def _contrasts(fit: PairFit) -> Figure:
    order = np.argsort(fit.groups["rank"].to_numpy())
    names, cells = fit.groups.index[order], np.ix_(order, order)
    beats = clear_wins(fit)[cells]
    return plot_win_matrix(pd.DataFrame(fit.win_matrix[cells], names, names), beats | beats.T)


PLOTS = {
    "groups": Plot(lambda fit: plot_ratings(fit.groups.sort_values("rank"), fit.level)),
    "contrasts": Plot(
        _contrasts,
        "Each system's win probability against each other",
        "The systems are in the order of the leaderboard. Blue is a likely win for the row. Every "
        "pair's interval is in contrasts.csv.",
    ),
    "workers": Plot(lambda fit: plot_rater_effects(fit.workers, fit.level)),
    "history": HISTORY,
    "convergence": CONVERGENCE,
}
