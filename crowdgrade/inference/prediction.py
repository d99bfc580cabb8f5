"""Grading new items from a fit's draws, without refitting."""

import operator
from functools import reduce

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import for_workers, spaced
from crowdgrade.inference.evidence import Evidence, normalise
from crowdgrade.inference.grade_kernels import draw_labels
from crowdgrade.models.crowd.boundaries import FACTOR_NAMES, VOTE_DIMS

_MOST_DRAWS = 400


def boundary_votes(parameters: xr.Dataset) -> xr.DataArray | None:
    """Multiply the boundary factors among ``parameters``, if any, into a table of votes."""
    factors = [parameters[name] for name in FACTOR_NAMES if name in parameters]
    return reduce(operator.mul, factors).transpose(..., *VOTE_DIMS) if factors else None


def mean_votes(*groups: xr.Dataset) -> Floats | None:
    """Average the (worker, label, boundary) table of votes over the draws, if there is one."""
    if not (factors := [group[name] for group in groups for name in FACTOR_NAMES if name in group]):
        return None
    drawn = {dim: n for f in factors for dim, n in f.sizes.items() if dim not in VOTE_DIMS}
    total = xr.dot(*factors, dim=list(drawn)).transpose(*VOTE_DIMS)
    return total.to_numpy().astype(float) / np.prod(list(drawn.values()))


def posterior_probabilities(
    posterior: xr.Dataset, constants: xr.Dataset, ratings: Ratings, known: Ints
) -> Floats:
    """Average each new item's conditional distribution over the posterior draws."""
    evidence = Evidence(ratings)
    fixed = constants[[name for name in FACTOR_NAMES if name in constants]]
    parameters = posterior.drop_vars("true_grade").assign(fixed.data_vars).reset_coords(drop=True)
    parameters = parameters.drop_vars(list(parameters.coords))
    chosen = spaced(posterior.sizes["chain"] * posterior.sizes["draw"], _MOST_DRAWS)

    total = np.zeros((evidence.n_items, evidence.n_grades))
    for chain, index in zip(*np.divmod(chosen, posterior.sizes["draw"]), strict=True):
        draw = parameters.isel(chain=chain, draw=index)
        # Single precision rounds the least likely answers to zero.
        confusion = for_workers(draw["confusion"].to_numpy(), known).clip(1e-37)
        prevalence = draw["prevalence"].to_numpy() if "prevalence" in draw else None
        weights = evidence.log_likelihood(confusion, prevalence)
        if (votes := boundary_votes(draw)) is not None:
            strength = float(constants["hinge_strength"])
            weights += evidence.log_hinge(for_workers(votes.to_numpy(), known), strength)
        total += normalise(weights)[0]
    return total / len(chosen)


def simulate_labels(
    rng: np.random.Generator, ratings: Ratings, grades: Ints, confusion: Floats
) -> Ints:
    """Have the same workers label the same items again, given one draw."""
    given = (ratings.item_codes, ratings.worker_codes, grades, confusion)
    kinds = (np.int32, np.int32, np.int8, np.float32)  # so that one compiled version serves
    return draw_labels(rng, *map(np.ascontiguousarray, given, kinds))
