"""The model of reference raters in PyMC: the definition that its sampler is tested against."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from crowdgrade.models.reference.features import StudyFeatures
from crowdgrade.models.reference.spec import ReferenceSpec, entries
from crowdgrade.models.truth.terms import LevelEffects, Term


def declare_reference(spec: ReferenceSpec, features: StudyFeatures) -> None:
    """Add the priors to the current model, and the likelihood of the reference labels."""
    own = {term.name: term.declare() for term in spec.own}
    place, rater, labels = features.place, features.rater, np.arange(len(features.place))

    def factor(name: str, level: np.ndarray) -> Any:
        return pt.exp(own[name])[level] if name in own else 1.0

    latent = (
        sum(_added(term, features, features.rated) for term in spec.location) + own["item_effect"]
    )
    mean = latent[place] - sum(_added(term, features, labels) for term in spec.raters)
    noise = factor("log_difficulty", place) / factor("log_consistency", rater)
    cutpoints = pt.zeros(1)
    if "log_width" in own:
        cutpoints = pt.dot(spec.to_cutpoints, pt.exp(own["log_width"]))
    spacing = factor("log_stretch", rater)  # to scale the cutpoints is to divide the rest
    pm.OrderedProbit(
        "reference",
        eta=mean / spacing,
        cutpoints=cutpoints,
        sigma=noise / spacing,
        observed=features.grade,
        compute_p=False,
    )


def _added(term: Term, features: StudyFeatures, rows: np.ndarray) -> Any:
    """Declare a term, and return what it adds to some items or labels."""
    if not isinstance(term, LevelEffects):
        return pt.dot(term.columns(features, rows), term.declare())
    columns, signs = entries(term, features, rows)
    return (term.declare()[columns] * signs).sum(axis=1)
