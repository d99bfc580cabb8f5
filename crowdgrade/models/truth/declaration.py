"""The model of the true grade in PyMC: the definition that its sampler is tested against."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from crowdgrade.data.arrays import Ints
from crowdgrade.models.truth.readings import Design
from crowdgrade.models.truth.spec import (
    FREEDOM,
    GROUP_SCALE_DEVIATION,
    TRUST_STEPS,
    Term,
    TruthSpec,
)


def declare_truth(spec: TruthSpec, design: Design, gold: Ints, coords: dict[str, Any]) -> pm.Model:
    """Declare the priors, and the likelihood of the ``gold`` grades of a ``design``'s items."""
    with pm.Model(coords=coords, model=None) as model:
        steps = pm.BetaBinomial("trust_steps", *spec.trust_shape, n=TRUST_STEPS)
        trust = pm.Deterministic("trust", steps / TRUST_STEPS)
        location, noise, pull = (
            pt.concatenate([_declare_term(term) for term in block if len(term.mean)])
            for block in spec.blocks
        )
        if len(gold):
            centre = design.mean + pt.dot(design.location, location)
            sigma = pt.exp(pt.dot(design.noise, noise))
            distance = (np.arange(design.crowd.shape[1]) - centre[:, None]) / sigma[:, None]
            regression = pt.special.softmax(pt.dot(design.pull, pull) - distance**2 / 2, axis=1)
            pm.Categorical("gold", trust * design.crowd + (1 - trust) * regression, observed=gold)
    return model


def _declare_term(term: Term) -> Any:
    mean, scale = term.mean if term.dim else term.mean[0], term.deviation
    if term.name == "group_effect":
        scale = pm.LogNormal("group_scale", np.log(scale), GROUP_SCALE_DEVIATION)
    family = partial(pm.StudentT, nu=FREEDOM) if term.heavy else pm.Normal
    return pt.atleast_1d(family(term.name, mu=mean, sigma=scale, dims=term.dim))
