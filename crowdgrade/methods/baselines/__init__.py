"""Other ways to aggregate ratings, as functions of arrays.

Each method's module is imported on first use, so only the methods that need Numba wait for it.
"""

from dataclasses import replace
from importlib import import_module
from typing import Protocol

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.methods.baselines.shared import Estimate, fix_grades
from crowdgrade.methods.registry import BASELINES, check_model

__all__ = ["BASELINES", "Estimate", "fit_baseline", "predict_baseline"]

_MODULES = {
    "majority": "voting",
    "median": "voting",
    "mean": "voting",
    "ds-em": "dawid_skene",
    "crowdsvm": "crowdsvm",
    "minimax-entropy": "minimax_entropy",
}


class _Method(Protocol):
    def fit(self, ratings: Ratings, gold: Ints, rng: np.random.Generator) -> Estimate: ...

    def predict(self, parameters: xr.Dataset, ratings: Ratings, known: Ints) -> Floats: ...


def fit_baseline(name: str, ratings: Ratings, gold: Ints, rng: np.random.Generator) -> Estimate:
    """Fit one of :data:`BASELINES`.

    Parameters
    ----------
    name : str
    ratings : Ratings
    gold : array of int
        Each item's position on the scale, or -1 where it is unknown. Gold items keep their grade
        and inform the estimates of their workers.
    rng : numpy.random.Generator
    """
    estimate = _method(name).fit(ratings, gold, rng)
    return replace(estimate, probabilities=fix_grades(estimate.probabilities, gold))


def predict_baseline(name: str, parameters: xr.Dataset, ratings: Ratings, known: Ints) -> Floats:
    """Return (item, grade) probabilities for new items, without refitting.

    Parameters
    ----------
    name : str
    parameters : xarray.Dataset
        From the :class:`Estimate` of the same method, on the same scale.
    ratings : Ratings
    known : array of int
        For each worker of ``ratings``, the position in the fit, or -1 for a worker it has not
        seen, who is taken to be typical.
    """
    return _method(name).predict(parameters, ratings, known)


def _method(name: str) -> _Method:
    check_model(name, BASELINES)
    module = import_module(f"{__name__}.{_MODULES[name]}")
    return module.RULES[name] if _MODULES[name] == "voting" else module
