"""The groups compared within each slice, with the slices partly pooled.

Each draw of the items' truths is analysed as if it were complete data. A group's lead in a slice
is its lead on the whole plus a departure, and the departures are drawn from a hierarchical model.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.methods.draws import GroupDraws
from crowdgrade.results.workers import with_interval

# A departure is normal, with a scale that is learned. A few have three or nine times that scale.
_SCALES, _USUAL = np.geomspace(0.002, 0.5, 24), 0.02  # shares of the span of the grades
_MULTIPLES, _WEIGHTS = np.array([1, 3, 9]), np.array([0.85, 0.12, 0.03])
_ODD = 2.0  # standard errors, beyond which a cell counts for less in the whole
_BORROWED = 4  # degrees of freedom that a cell's variance takes from all the cells'


def slice_table(
    metadata: ItemMetadata,
    by_group: Callable[[ItemMetadata, bool], GroupDraws],
    rated: Bools,
    values: Floats,
    level: Level,
) -> pd.DataFrame:
    """Tabulate each group in each slice, for new items like these.

    ``by_group`` draws the means of any grouping, for the items at hand or for new ones.
    """
    slices, groups = metadata.groupings["slice"], metadata.groupings["group"]
    cell = slices.codes * len(groups.labels) + groups.codes
    cells, codes, size = np.unique(cell, return_inverse=True, return_counts=True)
    (where, group), sign = divmod(cells, len(groups.labels)), np.sign(values[-1] - values[0])
    at_hand, anew = (sign * by_group(metadata.regrouped(codes), new).means for new in (False, True))

    # Each of these matrices turns the cells' means into a figure for each cell.
    together, each = where[:, None] == where, np.eye(len(cells))
    n = together.sum(axis=1)
    average = together / n[:, None]
    lead = (each - average) * (n / (n - 1).clip(1))[:, None]
    design = np.hstack([x[:, None] == np.unique(x) for x in (group, where)]) * 1.0
    span, weights = float(np.ptp(values)), size**0.5
    for _ in range(3):  # so that one odd slice does not make all the others look odd
        additive = design @ np.linalg.pinv(design * weights[:, None]) * weights
        departure = lead @ (each - additive)
        seen, variance = at_hand @ departure.T, _sampling_variance(departure, anew - at_hand, size)
        weights = size**0.5 / (np.abs(seen.mean(axis=0)) / np.sqrt(variance) / _ODD).clip(1, 10)
    free, departures = np.abs(departure).max(axis=1) > 1e-6, np.zeros_like(seen)
    if free.any():
        weight = np.trace(each - additive) / free.sum()
        departures[:, free] = span * _pooled(seen[:, free] / span, variance[free] / span**2, weight)
    leads = anew @ (lead @ additive).T + departures
    means = sign * (anew @ average.T + leads * (n - 1) / n)
    means = means.clip(values.min(), values.max())

    lower, upper = level.ends(means)
    compared = with_interval("lead", leads, level) | {"p_ahead": (leads > 0).mean(axis=0)}
    table = pd.DataFrame(
        {
            "items": size,
            "mean": means.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "rank": pd.Series(-leads.mean(axis=0)).groupby(where).rank(method="min").astype(int),
            **{name: np.where(n > 1, x, np.nan) for name, x in compared.items()},
            **{
                name: np.where(free, x, np.nan)
                for name, x in with_interval("departure", departures, level).items()
            },
            "gold": np.bincount(codes[rated], minlength=len(cells)),
        }
    )
    table["differs"] = (table["departure_lower"] > 0) | (table["departure_upper"] < 0)
    names = slices.labels[where], groups.labels[group]
    return table.set_axis(pd.MultiIndex.from_arrays(names, names=["slice", "group"]))


def _sampling_variance(departure: Floats, errors: Floats, size: Ints) -> Floats:
    """Return each departure's, from draws of the cells' sampling ``errors``."""
    unit, own = departure**2 @ (1 / size) + 1e-12, (errors @ departure.T).var(axis=0)
    df = (size - 1) * (unit > 1e-9)
    usual = unit * (df @ (own / unit)) / max(int(df.sum()), 1)
    return (df * own + _BORROWED * usual) / (df + _BORROWED) + 1e-12


def _pooled(seen: Floats, variance: Floats, weight: float) -> Floats:
    """Draw the departures given each row of those ``seen``, which have this sampling ``variance``.

    The departures are tied to each other, so each counts for only a ``weight`` towards the scale.
    Its prior is half-Cauchy.
    """
    rng, drawn = np.random.default_rng(0), np.empty_like(seen)
    priors = np.outer(_SCALES, _MULTIPLES)[..., None] ** 2  # by (scale, multiple, cell)
    total, log_prior = priors + variance, np.log(_SCALES / (_USUAL**2 + _SCALES**2))
    for row, out in zip(seen, drawn, strict=True):
        logs = np.log(_WEIGHTS)[:, None] - (np.log(total) + row**2 / total) / 2
        evidence = weight * np.logaddexp.reduce(logs, axis=1).sum(axis=1)
        scale = np.argmax(log_prior + evidence + rng.gumbel(size=len(_SCALES)))
        prior = priors[scale, np.argmax(logs[scale] + rng.gumbel(size=logs.shape[1:]), axis=0), 0]
        kept = prior / (prior + variance)
        out[:] = rng.normal(kept * row, np.sqrt(kept * variance))
    return drawn
