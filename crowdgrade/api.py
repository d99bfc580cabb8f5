"""The two ways in: :func:`fit` does everything, and :func:`build_model` hands over to PyMC."""

import json
import math
import time
from dataclasses import asdict
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdgrade import __version__
from crowdgrade.errors import InputError
from crowdgrade.inference.compiling import compile_notice
from crowdgrade.inference.conditionals import check_boundaries
from crowdgrade.inference.schedule import plan
from crowdgrade.io.gold import GoldSource, read_gold
from crowdgrade.io.prior_counts import PriorCounts, read_prior_counts
from crowdgrade.io.reading import read_ratings
from crowdgrade.methods import layout
from crowdgrade.methods.bayesian import estimate_baseline, estimate_bayesian
from crowdgrade.methods.registry import BAYESIAN, check_model
from crowdgrade.methods.variants import choose_variant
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
    """
    started = time.perf_counter()
    check_model(model)
    grade_by = grade_by or ("median" if model == "auto" else "mode")
    check_grade_rule(grade_by)
    check_boundaries(boundaries)
    strengths = _check_strengths(penalty=penalty, hinge_strength=hinge_strength)
    seed = _check_seed(random_seed)
    ratings = read_ratings(ratings)
    schedule = plan(
        ratings, model, draws=draws, tune=tune, chains=chains, cores=cores, sweeps=sweeps
    )
    known = read_gold(gold, ratings)
    counts, notes = read_prior_counts(prior_counts, ratings)

    rng = np.random.default_rng(seed)
    settings: dict[str, Any] = {"model": model, "grade_by": grade_by, "random_seed": seed}
    if model in BAYESIAN:
        variant = choose_variant(model, ratings, known.codes, counts, **strengths)
        groups, warnings = estimate_bayesian(
            variant, schedule, rng, boundaries=boundaries, progressbar=progressbar
        )
        notes += tuple(warnings)
        settings |= {
            "kind": variant.kind,
            "boundaries": boundaries,
            **strengths,
            **asdict(schedule),
        }
    elif prior_counts is not None:
        raise InputError(f"{model} takes no prior counts. Use one of {', '.join(BAYESIAN)}.")
    else:
        groups, settings["converged"] = estimate_baseline(model, ratings, known.codes, counts, rng)

    settings["seconds"] = time.perf_counter() - started
    attrs = {
        "crowdgrade_version": __version__,
        "settings": json.dumps(settings),
        "notes": json.dumps({"ratings": ratings.notes, "fit": [*known.notes, *notes]}),
    }
    return Fit(layout.assemble(ratings, groups, attrs))


@compile_notice()
def build_model(
    ratings: Any,
    model: str = "auto",
    *,
    gold: GoldSource = None,
    prior_counts: PriorCounts = None,
    penalty: float = 1.0,
    hinge_strength: float = 1.0,
) -> "pm.Model":
    """Return a PyMC model to inspect, extend, or sample with :func:`gibbs_steps`.

    The arguments are as for :func:`fit`. The concentrations α and β are the data variables
    ``worker_concentration`` and ``item_concentration``, which start at one: ``pm.set_data`` can
    give them the values that a fit has tuned.
    """
    from crowdgrade.models.crowd.declaration import declare

    check_model(model, BAYESIAN)
    strengths = _check_strengths(penalty=penalty, hinge_strength=hinge_strength)
    ratings = read_ratings(ratings)
    known, (counts, _) = read_gold(gold, ratings), read_prior_counts(prior_counts, ratings)
    return declare(choose_variant(model, ratings, known.codes, counts, **strengths).spec)


def _check_strengths(**given: Any) -> dict[str, float]:
    for name, value in given.items():
        usable = isinstance(value, Real) and math.isfinite(value) and not value < 0
        if not usable or (name == "penalty" and value == 0):
            raise InputError(f"{name} must be a positive number, not {value!r}.")
    return {name: float(value) for name, value in given.items()}


def _check_seed(seed: Any) -> int:
    if seed is None:
        return int(np.random.default_rng().integers(2**32))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, zero or more, not {seed!r}.")
    return int(seed)
