"""Setting up the crowd model for a request: the paper's variants, and the default."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.panel import find_panel
from crowdgrade.methods.interface import Request
from crowdgrade.models.consensus import Consensus, fit_consensus
from crowdgrade.models.crowd import boundaries
from crowdgrade.models.crowd.boundaries import Boundaries
from crowdgrade.models.crowd.priors import banded_prior, decaying_band
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.models.priors import Priors, completed, read_priors
from crowdgrade.models.truth.priors import TruthPriors
from crowdgrade.models.truth.selection import judge_gold

_TUNING_SWEEPS = 300
_LOW_TRUST, _HIGH_TRUST = 0.2, 0.75  # prior means of the mixture weight


@dataclass(frozen=True, eq=False)
class Variant:
    """A model for some ratings, and the mixture weight of its posterior.

    Attributes
    ----------
    kind : str
        The name of one of the paper's models or, for ``auto``, ``weighted mean`` or ``panel``.
    trust : float
        The prior mean of the share of items for which the crowd model's posterior is right.
    priors : Priors
        All of them, as the user would write them.
    selection : str or None
        Whether the gold is taken as ``random`` or ``chosen``. The ``notes`` say why.
    raw : bool
        Whether that posterior is reported as it is, unless there is gold.
    """

    kind: str
    spec: CrowdSpec
    consensus: Consensus
    trust: float
    truth_priors: TruthPriors = field(default_factory=TruthPriors)
    priors: Priors = field(default_factory=Priors)
    selection: str | None = None
    notes: tuple[str, ...] = ()
    raw: bool = True

    @property
    def settings(self) -> dict[str, Any]:
        """What to record of it, as JSON."""
        spec = self.spec
        return {
            "kind": self.kind,
            "penalty": spec.penalty,
            "hinge_strength": spec.hinge_strength,
            "priors": asdict(self.priors),
            "adapt": spec.tuning_sweeps,
        }

    def with_gold(self, gold: Ints, share: Floats) -> "Variant":
        """Return the same variant, with everything that was learned from gold learned again.

        ``share`` is the workers' ``duplicate_weights``, which gold does not change.
        """
        spec = replace(self.spec, gold=gold)
        consensus = fit_consensus(spec.ratings, gold, spec.prior_counts, share=share)
        if self.kind == "weighted mean":
            spec = replace(
                spec, boundaries=boundaries.weighted_mean(spec.ratings, consensus.precision)
            )
        elif spec.free_factors and self.priors.anchor:
            centre = (spec.ratings, consensus.precision, self.priors.anchor)
            spec = replace(spec, boundaries=boundaries.anchored(spec.boundaries, *centre))
        return replace(self, spec=spec, consensus=consensus)


def paper_variant(boundaries_of: Callable[[Ratings], Boundaries], request: Request) -> Variant:
    """Set up one of the paper's models."""
    ratings, priors = request.ratings, completed(read_priors(vars(request.settings)), "paper")
    variant, free = _without_boundaries(request, priors), boundaries_of(ratings)
    if priors.anchor:
        free = boundaries.anchored(free, ratings, variant.consensus.precision, priors.anchor)
    banded = bool(np.ptp(variant.spec.confusion_shape) > 0)
    apart = banded and all(factor.anchor_strength is not None for factor in free)
    return replace(variant, spec=replace(variant.spec, boundaries=free, apart=apart))


def auto_variant(request: Request) -> Variant:
    """Set up the default: an ordinal prior, one prevalence and fixed boundaries."""
    ratings, priors = request.ratings, read_priors(vars(request.settings))
    if priors.confusion is None and priors.decay is None:
        priors = replace(priors, confusion="learned")
    plain = _without_boundaries(request, completed(priors, "ordinal"))
    if (panel := find_panel(ratings)) is not None:
        kind, trust, fixed = "panel", _HIGH_TRUST, boundaries.weighted_median(ratings, panel)
    else:
        fixed = boundaries.weighted_mean(ratings, plain.consensus.precision)
        kind, trust = "weighted mean", _LOW_TRUST
    spec = replace(plain.spec, boundaries=fixed)
    return replace(plain, kind=kind, spec=spec, trust=trust, raw=False)


def _without_boundaries(request: Request, priors: Priors) -> Variant:
    """Turn completed priors into the parts that every variant has."""
    ratings, gold, counts = request.ratings, request.gold, request.prior_counts
    given, adapt = asdict(priors), request.settings.adapt
    if priors.confusion == "learned":
        shape = banded_prior(ratings)
    else:
        strength = None if priors.confusion == "tuned" else given["confusion"]
        shape = decaying_band(len(ratings.scale), given["decay"], strength)
    shared = priors.prevalence != "item"
    adapted = {
        "worker_concentration": priors.confusion == "tuned",
        "item_concentration": not shared,
    }
    tuned = tuple(name for name in adapted if adapted[name])
    spec = CrowdSpec(
        ratings,
        gold,
        shape,
        counts,
        shared_prevalence=shared,
        penalty=given["penalty"],
        hinge_strength=given["hinge_strength"],
        prevalence=given["prevalence"] if shared else 1.0,
        tuned=tuned,
        tuning_sweeps=int(_TUNING_SWEEPS if adapt is None else adapt) if tuned else 0,
    )
    stated = request.settings.gold_selection
    selection, notes = request.selection or judge_gold(
        ratings, gold, stated, request.metadata.group
    )
    consensus = fit_consensus(ratings, gold, counts, chosen=selection == "chosen")
    kind, truth = request.settings.model, TruthPriors(**priors.true_grade)
    return Variant(kind, spec, consensus, _HIGH_TRUST, truth, priors, selection, notes)
