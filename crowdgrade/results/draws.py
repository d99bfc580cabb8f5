"""The draws that intervals are computed from."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import draw_categories
from crowdgrade.inference.conditionals import draw_dirichlet
from crowdgrade.inference.evidence import Evidence
from crowdgrade.inference.prediction import spaced
from crowdgrade.methods import layout
from crowdgrade.models.calibration import Readings

_RESAMPLES = 100
_MOST_WORKER_DRAWS = 500
_MOST_ITEMS = 10_000


class Draws(NamedTuple):
    """True grades, their shares and the confusion matrices, with chains and draws on one axis."""

    grades: Ints
    shares: Floats
    confusion: Floats


def draws_of(tree: xr.DataTree, ratings: Ratings) -> Draws:
    """Return the posterior's draws.

    A baseline has none. For it, grades are drawn from its probabilities, and confusion matrices
    given those grades, under a prior worth one label a row.
    """
    if "posterior" in tree:
        arrays = (
            tree["posterior"][n].to_numpy() for n in ("true_grade", "grade_share", "confusion")
        )
        grades, shares, confusion = (array.reshape(-1, *array.shape[2:]) for array in arrays)
        return Draws(grades, shares, confusion)

    rng, probabilities = np.random.default_rng(0), tree["estimates"]["probabilities"].to_numpy()
    drawn = [draw_categories(rng, probabilities).astype(np.int8) for _ in range(_RESAMPLES)]
    return _given_grades(ratings, np.array(drawn), 1 / len(ratings.scale), rng)


def worker_draws(tree: xr.DataTree, ratings: Ratings, draws: Draws) -> Draws:
    """Return the draws that judge each worker on their own record.

    The prior that ``auto`` shares among workers helps to grade items, but it would hide the very
    workers who stand out. So here it is cut down to one label a row.
    """
    if "posterior" not in tree or "prevalence" not in tree["posterior"]:
        return draws
    constants = tree["constant_data"]
    shape = constants["confusion_shape"].to_numpy()
    prior = shape / shape.sum(axis=1, keepdims=True) + constants["prior_counts"].to_numpy()
    grades = draws.grades[spaced(len(draws.grades), _MOST_WORKER_DRAWS)]
    return _given_grades(ratings, grades, prior, np.random.default_rng(0))


def _given_grades(
    ratings: Ratings, grades: Ints, prior: Floats | float, rng: np.random.Generator
) -> Draws:
    evidence, n_grades = Evidence(ratings), len(ratings.scale)
    confusion = np.empty((len(grades), len(ratings.workers), n_grades, n_grades), np.float32)
    for matrices, drawn in zip(confusion, grades, strict=True):
        matrices[:] = draw_dirichlet(rng, evidence.counts(drawn.astype(np.int64)) + prior)
    shares = np.array([np.bincount(drawn, minlength=n_grades) for drawn in grades])
    return Draws(grades, shares / grades.shape[1], confusion)


def share_errors(tree: xr.DataTree, ratings: Ratings, rng: np.random.Generator) -> Floats:
    """Draw errors in the grade shares that do not average out over items.

    They come from doubt about the workers, which widens the posterior of the shares beyond what
    independent items would give, and from doubt about the calibration.
    """
    if "posterior" not in tree:
        return np.zeros((1, len(ratings.scale)))
    posterior = tree["estimates"]["model_probabilities"].to_numpy()
    independent = (posterior * (1 - posterior)).sum(axis=0) / len(posterior) ** 2
    total = tree["monitor"]["grade_share"].to_numpy().var(axis=(0, 1))
    errors = rng.normal(0, np.sqrt((total - independent).clip(0)), (_RESAMPLES, len(total)))

    free = np.flatnonzero(tree["constant_data"]["gold"].to_numpy() < 0)
    if len(free):
        readings = Readings(posterior, *layout.unpack_consensus(tree).read(ratings))
        readings = readings.take(free[spaced(len(free), _MOST_ITEMS)])
        calibration = layout.unpack_calibration(tree)
        shares = np.array([calibration.resample(rng).apply(readings).mean(axis=0) for _ in errors])
        errors += (shares - shares.mean(axis=0)) * len(free) / len(posterior)
    return errors
