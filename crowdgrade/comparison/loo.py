"""ArviZ's leave-one-out, over items, with each item's true grade summed out."""

import warnings
from typing import NamedTuple

import arviz_stats
import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import spaced
from crowdgrade.inference.recorder import unrounded

MOST_ITEMS = 5_000  # ArviZ smooths one item at a time
_FEWEST_DRAWS = 50  # over all chains, to fit a Pareto tail


class Loo(NamedTuple):
    """Each item's expected log density, and the share of them that ArviZ does not trust.

    ``by_chain`` is each chain's own (item, chain) log density, with no item left out.
    """

    log_density: Floats
    bad_k: float
    by_chain: Floats


def leave_one_out(log_density: xr.DataArray | None, n_items: int) -> Loo:
    """Score evenly spaced items, which is all of them on most data. NaN without enough draws."""
    items = spaced(n_items, MOST_ITEMS)
    unknown = Loo(np.full(len(items), np.nan), np.nan, np.zeros((len(items), 1)))
    if log_density is None:
        return unknown
    draws = unrounded(log_density.isel(item=items))
    total = draws.sum("item").to_numpy()
    if total.size < _FEWEST_DRAWS:
        return unknown

    # By default ArviZ takes the efficiency from every variable, of which some are constant.
    efficiency = np.fmin(array_stats.ess(total, method="mean") / total.size, 1.0)
    data = xr.DataTree.from_dict({"log_likelihood": draws.to_dataset()})
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Estimated shape parameter|The point-wise LOO")
        result = arviz_stats.loo(data, pointwise=True, reff=float(efficiency))
    trusted = result.pareto_k.to_numpy() <= result.good_k
    by_chain = logsumexp(draws.transpose("item", "chain", "draw"), axis=2, b=1 / len(draws["draw"]))
    return Loo(result.elpd_i.to_numpy(), float(1 - trusted.mean()), by_chain)
