"""The crowd model in PyMC. Its log density is the definition that the sampler is tested against."""

import operator
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from crowdgrade.data.ratings import coordinates
from crowdgrade.models.crowd.boundaries import BoundaryFactor, sides, spread
from crowdgrade.models.crowd.extension import mark
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.models.crowd.starts import StartedCategorical, StartedNormal, started


def declare(spec: CrowdSpec, request: Any = None) -> pm.Model:
    """Declare the model of Chen et al. (2017), or the variant of it that ``spec`` describes.

    ====================== ===== ===========================================================
    ``confusion``          A^j   Dirichlet rows: worker j's labels for each true grade
    ``item_difficulty``    ω^i   Dirichlet(β_i); or ``prevalence``, one for all items
    ``true_grade``         z_i   Categorical(ω^i)
    ``rating``                   observed, Categorical(A^j[z_i])
    ``hinge``                    the potential −2 λ2 max(ζ_it, 0), ζ_it = 1 − sgn_t(z_i) f_t
    ====================== ===== ===========================================================

    α_j and β_i are the data ``worker_concentration`` and ``item_concentration``. The Dirichlets
    are untransformed, because the Gibbs steps draw them on the simplex. The model is in double
    precision whatever PyTensor's ``floatX``, since small Dirichlet draws are zero in single.
    It keeps any ``request``, so that its trace can be made into a fit.
    """
    ratings, start, concentrations = spec.ratings, spec.start(), spec.concentrations()
    flat = np.ones(len(ratings.scale))
    # PyTensor would inspect a NumPy index one element at a time.
    codes = (ratings.item_codes, ratings.worker_codes, ratings.grade_codes)
    item, worker, label = map(pt.as_tensor, codes)

    double = pytensor.config.change_flags(floatX="float64")
    with double, pm.Model(coords=coordinates(ratings), model=None) as model:
        model.add_coord("observation", length=len(ratings))
        alpha = pm.Data(
            "worker_concentration", concentrations["worker_concentration"], dims="worker"
        )
        confusion = pm.Dirichlet(
            "confusion",
            alpha[:, None, None] * spec.confusion_shape + spec.prior_counts,
            dims=("worker", "grade", "answer"),
            default_transform=None,
        )
        if spec.shared_prevalence:
            probabilities = pm.Dirichlet(
                "prevalence", spec.prevalence * flat, dims="grade", default_transform=None
            )
        else:
            beta = pm.Data("item_concentration", concentrations["item_concentration"], dims="item")
            probabilities = pm.Dirichlet(
                "item_difficulty",
                beta[:, None] * flat,
                dims=("item", "grade"),
                default_transform=None,
            )
        grade = started(
            StartedCategorical, "true_grade", probabilities, start=start["true_grade"], dims="item"
        )
        pm.Deterministic(
            "grade_share", pt.eq(grade[:, None], np.arange(len(flat))).mean(axis=0), dims="grade"
        )
        pm.Categorical(
            "rating",
            confusion[worker, grade[item]],
            observed=ratings.grade_codes,
            dims="observation",
        )

        if (known := spec.gold >= 0).any():
            pm.Potential("gold", pt.switch(pt.eq(grade[known], spec.gold[known]), 0.0, -np.inf))

        if spec.boundaries:
            factors = [spread(_declare_factor(f, spec.penalty), f.dims) for f in spec.boundaries]
            votes = reduce(operator.mul, factors)[worker, label]
            scores = pt.zeros((len(ratings.items), len(flat) - 1))[item].inc(votes)
            slack = 1 - pt.as_tensor(sides(len(flat)))[grade] * scores
            pm.Potential("hinge", -2 * spec.hinge_strength * pt.maximum(slack, 0))

    mark(model, spec, request)
    return model


def _declare_factor(factor: BoundaryFactor, penalty: float) -> Any:
    if factor.prior == "fixed":
        return pt.as_tensor(factor.value)
    shared: dict[str, Any] = {"dims": factor.dims, "start": factor.value}
    if factor.prior == "normal":
        centre, penalties = factor.normal(penalty)
        return started(StartedNormal, factor.name, centre, (2 * penalties) ** -0.5, **shared)
    raw = started(StartedNormal, factor.variable, 0, 1, **shared)
    scores = pm.Deterministic(factor.name, raw / pt.sqrt((raw**2).sum(0)), dims=factor.dims)
    if factor.anchor_strength is not None:
        pm.Potential("anchor", factor.log_prior(scores))
    return scores
