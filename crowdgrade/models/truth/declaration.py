"""The model of an exact true grade in PyMC: the definition that its sampler is tested against."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from crowdgrade.data.arrays import Ints
from crowdgrade.models.truth.spec import FARTHEST, TRUST_STEPS, WIDEST, Design, Gold, TruthSpec


def declare_truth(spec: TruthSpec, gold: Gold | None) -> None:
    """Add the priors to the current model, and the likelihood of any ``gold``."""
    if spec.trust:
        steps = pm.BetaBinomial("trust_steps", *spec.trust_shape, n=TRUST_STEPS)
        pm.Deterministic("trust", steps / TRUST_STEPS)
    spec.terms.declare()
    if gold is not None and len(gold.grades):
        pm.Categorical("gold", _probabilities(spec, gold.design), observed=gold.grades)


def declare_items(spec: TruthSpec, design: Design, gold: Ints) -> None:
    """Add some items' probabilities to that model. An item with ``gold`` is sure of its grade."""
    # Not quite zero, since a mixture takes the logarithm of its weights and then its gradient.
    known = np.eye(design.crowd.shape[1])[gold]
    probabilities = pt.where(gold[:, None] >= 0, known, _probabilities(spec, design)) + 1e-30
    pm.Deterministic("grade_probabilities", probabilities, dims=("item", "grade"))


def _probabilities(spec: TruthSpec, design: Design) -> Any:
    """Return P(z_i = k), given the variables of the current model."""
    model = pm.modelcontext(None)
    location, noise, logit_offset = (
        pt.concatenate([pt.atleast_1d(model[term.name]) for term in terms])
        for terms in (spec.location, spec.noise, spec.logit_offset)
    )
    centre = pt.clip(design.mean + pt.dot(design.location, location), -FARTHEST, FARTHEST)
    sigma = pt.exp(pt.clip(pt.dot(design.noise, noise), -WIDEST, WIDEST))
    distance = (np.arange(design.crowd.shape[1]) - centre[:, None]) / sigma[:, None]
    regression = pt.special.softmax(
        pt.dot(design.logit_offset, logit_offset) - distance**2 / 2, axis=1
    )
    trust = model["trust"] if spec.trust else 0.0
    return trust * design.crowd + (1 - trust) * regression
