"""The Bayesian models, by name."""

from dataclasses import dataclass, replace

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.panel import find_panel
from crowdgrade.models.consensus import Consensus, fit_consensus
from crowdgrade.models.crowd import boundaries
from crowdgrade.models.crowd.priors import banded_prior
from crowdgrade.models.crowd.spec import CrowdSpec

_PAPER_BOUNDARIES = {
    "rank1": boundaries.rank1,
    "full-rank": boundaries.full_rank,
    "dawid-skene": lambda ratings: (),
}


@dataclass(frozen=True, eq=False)
class Variant:
    """A model for some ratings, and how far its posterior is trusted.

    Attributes
    ----------
    kind : str
        The name of one of the paper's models or, for ``auto``, ``weighted mean`` or ``panel``.
    trust : float
        The posterior's share of the reported probabilities, before gold has its say. The
        consensus has the rest.
    """

    kind: str
    spec: CrowdSpec
    consensus: Consensus
    trust: float

    def with_gold(self, gold: Ints) -> "Variant":
        """Return the same variant, with everything that was learned from gold learned again."""
        spec = replace(self.spec, gold=gold)
        consensus = fit_consensus(spec.ratings, gold, spec.prior_counts)
        if self.kind == "weighted mean":
            spec = replace(
                spec, boundaries=boundaries.weighted_mean(spec.ratings, consensus.precision)
            )
        return replace(self, spec=spec, consensus=consensus)


def choose_variant(
    name: str,
    ratings: Ratings,
    gold: Ints,
    prior_counts: Floats,
    penalty: float = 1.0,
    hinge_strength: float = 1.0,
) -> Variant:
    """Set up ``auto`` or one of the paper's models."""
    flat = np.ones((len(ratings.scale),) * 2)
    spec = CrowdSpec(ratings, gold, flat, prior_counts, (), False, penalty, hinge_strength)
    consensus = fit_consensus(ratings, gold, prior_counts)
    if name != "auto":
        spec = replace(spec, boundaries=_PAPER_BOUNDARIES[name](ratings))
        return Variant(name, spec, consensus, trust=1.0)

    spec = replace(spec, confusion_shape=banded_prior(ratings), shared_prevalence=True)
    if (panel := find_panel(ratings)) is not None:
        spec = replace(spec, boundaries=boundaries.weighted_median(ratings, panel))
        return Variant("panel", spec, consensus, trust=2 / 3)
    spec = replace(spec, boundaries=boundaries.weighted_mean(ratings, consensus.precision))
    return Variant("weighted mean", spec, consensus, trust=1 / 3)
