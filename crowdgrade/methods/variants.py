"""Setting up the crowd model for a request: the paper's variants, and the default."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from crowdgrade.data.arrays import Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.panel import find_panel
from crowdgrade.methods.interface import Request
from crowdgrade.models.consensus import Consensus, fit_consensus
from crowdgrade.models.crowd import boundaries
from crowdgrade.models.crowd.boundaries import Boundaries
from crowdgrade.models.crowd.priors import banded_prior
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.models.truth.priors import TruthPriors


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
    truth_priors: TruthPriors = field(default_factory=TruthPriors)

    @property
    def settings(self) -> dict[str, Any]:
        """What to record of it, as JSON."""
        spec = self.spec
        return {"kind": self.kind, "penalty": spec.penalty, "hinge_strength": spec.hinge_strength}

    def with_gold(self, gold: Ints) -> "Variant":
        """Return the same variant, with everything that was learned from gold learned again."""
        spec = replace(self.spec, gold=gold)
        consensus = fit_consensus(spec.ratings, gold, spec.prior_counts)
        if self.kind == "weighted mean":
            spec = replace(
                spec, boundaries=boundaries.weighted_mean(spec.ratings, consensus.precision)
            )
        return replace(self, spec=spec, consensus=consensus)


def paper_variant(boundaries_of: Callable[[Ratings], Boundaries], request: Request) -> Variant:
    """Set up one of the paper's models."""
    ratings, gold, counts = request.ratings, request.gold, request.prior_counts
    strengths = request.settings["penalty"], request.settings["hinge_strength"]
    flat = np.ones((len(ratings.scale),) * 2)
    spec = CrowdSpec(ratings, gold, flat, counts, boundaries_of(ratings), False, *strengths)
    return Variant(request.settings["model"], spec, fit_consensus(ratings, gold, counts), 1.0)


def auto_variant(request: Request) -> Variant:
    """Set up the default: an ordinal prior, one prevalence and fixed boundaries."""
    ratings, plain = request.ratings, paper_variant(lambda ratings: (), request)
    spec = replace(plain.spec, confusion_shape=banded_prior(ratings), shared_prevalence=True)
    if (panel := find_panel(ratings)) is not None:
        spec = replace(spec, boundaries=boundaries.weighted_median(ratings, panel))
        return Variant("panel", spec, plain.consensus, trust=2 / 3)
    spec = replace(spec, boundaries=boundaries.weighted_mean(ratings, plain.consensus.precision))
    return Variant("weighted mean", spec, plain.consensus, trust=1 / 3)
