"""The ways in: :func:`fit`, :func:`load`, and :func:`build_model`, which hands over to PyMC."""

import json
import math
import os
import time
from concurrent.futures import Executor
from inspect import signature
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdgrade import __version__
from crowdgrade.errors import InputError
from crowdgrade.inference.compiling import compile_notice
from crowdgrade.inference.conditionals import check_boundaries
from crowdgrade.io.gold import GoldSource, read_gold
from crowdgrade.io.netcdf import read_tree
from crowdgrade.io.prior_counts import PriorCounts, read_prior_counts
from crowdgrade.io.reading import read_ratings
from crowdgrade.methods import layout
from crowdgrade.methods.interface import Request
from crowdgrade.methods.registry import find_method
from crowdgrade.models.decisions import check_grade_rule
from crowdgrade.results.fit import Fit

if TYPE_CHECKING:
    import pymc as pm


@compile_notice()
def fit(
    ratings: Any,
    gold: GoldSource = None,
    *,
    model: str = "auto",
    prior_counts: PriorCounts = None,
    grade_by: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    sweeps: int | None = None,
    boundaries: str = "sample",
    penalty: float = 1.0,
    hinge_strength: float = 1.0,
    random_seed: int | None = 0,
    progressbar: bool = True,
    priors: Any = None,
    adapt: int | None = None,
    executor: Executor | None = None,
) -> Fit:
    """Estimate each item's true grade, and how each worker rates.

    Parameters
    ----------
    ratings : Ratings, path or DataFrame
        See :func:`read_ratings`.
    gold : path, DataFrame, Series or mapping, optional
        The true grades of some items, best chosen at random. They are fixed, inform the estimates
        of the workers, and calibrate the other items' probabilities.
    model : str
        ``auto``, ``rank1`` (the paper's), ``full-rank`` or ``dawid-skene``; or a baseline:
        ``majority``, ``median``, ``mean``, ``ds-em``, ``crowdsvm`` or ``minimax-entropy``.
        Baselines ignore the sampler's settings.
    prior_counts : mapping, DataFrame or path, optional
        What is known of some workers. ``{"w1": 50}`` is fifty right answers on every grade, and a
        (grade, label) matrix may stand for the number. An earlier fit's ``confusion`` also serves.
    grade_by : {"mode", "median", "mean"}, optional
        How the ``grade`` column is chosen. By default the median for ``auto``, else the mode.
    draws, tune : int, optional
        For each chain: 500 draws after 150 of burn-in, unless given. On large data only some of
        the default draws are stored whole, but all of them count towards the probabilities.
    chains, cores : int
        The result does not depend on ``cores``, which by default is all of them.
    sweeps : int, optional
        Passes over the labels for each draw. More of them sample for longer in the same memory.
    boundaries : {"sample", "optimize"}
        Draw the boundaries, or set them to their conditional mean as the paper does.
    penalty, hinge_strength : float
        The paper's λ1 and λ2.
    random_seed : int or None
        None picks a seed, which is then in ``Fit.settings``.
    progressbar : bool

    Returns
    -------
    Fit

    Examples
    --------
    >>> import crowdgrade as cg
    >>> crowd = cg.simulate(60, 8, scale=4)
    >>> fit = cg.fit(crowd.ratings, gold=crowd.truth[:20], progressbar=False)
    >>> int(fit.items["gold"].sum())
    20
    """
    given = dict(locals())
    return run(prepare(given.pop("ratings"), given.pop("gold"), **given))


def prepare(ratings: Any, gold: GoldSource, **given: Any) -> Request:
    """Read the input and check the settings, which default to those of :func:`fit`."""
    if unknown := [name for name in given if name not in SETTINGS]:
        raise InputError(f"There is no setting {unknown[0]!r}. A fit takes {', '.join(SETTINGS)}.")
    settings = SETTINGS | given
    method = find_method(settings["model"])
    settings["grade_by"] = settings["grade_by"] or method.grade_by
    check_grade_rule(settings["grade_by"])
    check_boundaries(settings["boundaries"])
    settings |= {name: _check_strength(name, settings[name]) for name in _STRENGTHS}
    settings["random_seed"] = _check_seed(settings["random_seed"])
    ratings = read_ratings(ratings)
    known = read_gold(gold, ratings)
    counts, notes = read_prior_counts(settings["prior_counts"], ratings)
    request = Request(ratings, known.codes, counts, settings, (*known.notes, *notes))
    method.check(request)
    return request


def run(request: Request) -> Fit:
    """Fit a request that :func:`prepare` has checked."""
    settings = {name: request.settings[name] for name in ("model", "grade_by", "random_seed")}
    method, started = find_method(settings["model"]), time.perf_counter()
    outcome = method.fit(request, np.random.default_rng(settings["random_seed"]))
    settings |= outcome.settings | {"seconds": time.perf_counter() - started}
    notes = {"ratings": request.ratings.notes, "fit": request.notes + outcome.notes}
    attrs = {
        "crowdgrade_version": __version__,
        "settings": json.dumps(settings),
        "notes": json.dumps(notes),
    }
    return Fit(layout.assemble(request.ratings, outcome.groups, attrs))


SETTINGS = {
    p.name: p.default for p in signature(fit).parameters.values() if p.kind is p.KEYWORD_ONLY
}
_STRENGTHS = ("penalty", "hinge_strength")


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that :meth:`Fit.save` or ``crowdgrade fit`` wrote, in any release so far.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import crowdgrade as cg
    >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
    >>> fit.save("fit.nc")
    >>> cg.load("fit.nc").items.equals(fit.items)
    True
    """
    return Fit(read_tree(path))


@compile_notice()
def build_model(
    ratings: Any,
    model: str = "auto",
    *,
    gold: GoldSource = None,
    prior_counts: PriorCounts = None,
    penalty: float = 1.0,
    hinge_strength: float = 1.0,
    priors: Any = None,
) -> "pm.Model":
    """Return a PyMC model to inspect, extend, or sample with :func:`gibbs_steps`.

    The arguments are as for :func:`fit`. The concentrations α and β are the data variables
    ``worker_concentration`` and ``item_concentration``, which start at one: ``pm.set_data`` can
    give them the values that a fit has tuned.

    Returns
    -------
    pymc.Model

    Examples
    --------
    >>> import crowdgrade as cg
    >>> model = cg.build_model(cg.simulate(60, 8, scale=4).ratings, "dawid-skene")
    >>> [variable.name for variable in model.free_RVs]
    ['confusion', 'item_difficulty', 'true_grade']
    """
    from crowdgrade.models.crowd.declaration import declare

    settings = {"prior_counts": prior_counts, "penalty": penalty, "hinge_strength": hinge_strength}
    return declare(
        find_method(model).specify(prepare(ratings, gold, model=model, priors=priors, **settings))
    )


def _check_strength(name: str, value: Any) -> float:
    usable = isinstance(value, Real) and math.isfinite(value) and not value < 0
    if not usable or (name == "penalty" and value == 0):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def _check_seed(seed: Any) -> int:
    if seed is None:
        return int(np.random.default_rng().integers(2**32))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, zero or more, not {seed!r}.")
    return int(seed)
