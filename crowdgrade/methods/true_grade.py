"""Learning the model of the true grade from gold, and checking it on gold that it did not see."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.facts import ItemFacts
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.tallies import spaced
from crowdgrade.inference.conditionals import Conditionals, short_run
from crowdgrade.inference.imputation import impute
from crowdgrade.inference.truth_sampler import TruthSampler, sample_until_settled
from crowdgrade.methods import layout
from crowdgrade.methods.variants import Variant
from crowdgrade.models.consensus import Consensus
from crowdgrade.models.truth.readings import Design, Readings, join
from crowdgrade.models.truth.spec import Parameters, TruthSpec, specify

_FOLDS = 3
_MOST_GOLD = 1500  # more would narrow the intervals a little, and slow the sampler a lot
_CHECK_CHAINS, _CHECK_DRAWS = 8, 20


class Learned(NamedTuple):
    """Draws of the model's variables, and the groups that record how they came about."""

    parameters: Parameters
    groups: dict[str, xr.Dataset]


def read_items(
    ratings: Ratings, crowd: Floats | None, consensus: Consensus, facts: ItemFacts
) -> Readings:
    """Without a ``crowd`` posterior to go by, the shares of the vote stand in for it."""
    if crowd is None:
        votes = vote_counts(consensus.upright(ratings))
        crowd = votes / votes.sum(axis=1, keepdims=True)
    return Readings(ratings, crowd, consensus, facts)


class CrossFit:
    """The gold in three folds, and the readings of short fits that were not told some of them.

    The crowd model holds a gold item at its grade, so its own reading of that item says nothing
    of how it reads the others.
    """

    def __init__(
        self,
        variant: Variant,
        facts: ItemFacts,
        boundaries: str | None,
        rng: np.random.Generator,
    ) -> None:
        """``boundaries`` is None if the crowd model's posterior has been set aside."""
        self.gold, self.variant = variant.spec.gold, variant
        known = rng.permutation(np.flatnonzero(self.gold >= 0))
        self.folds = np.array_split(known, min(_FOLDS, len(known)))
        self.blind: dict[frozenset[int], Readings] = {}
        pairs = list(combinations_with_replacement(range(len(self.folds)), 2))
        for pair, stream in zip(pairs, rng.spawn(len(pairs)), strict=True):
            rest = self.gold.copy()
            rest[np.concatenate([self.folds[f] for f in pair])] = -1
            blind, crowd = variant.with_gold(rest), None
            if boundaries is not None:
                draws = 50 if blind.spec.free_factors else 15
                crowd = short_run(Conditionals(blind.spec, boundaries), stream, draws)
            self.blind[frozenset(pair)] = read_items(
                blind.spec.ratings, crowd, blind.consensus, facts
            )

    def training(self, spec: TruthSpec, without: int | None = None) -> tuple[Design, Ints]:
        """Return the gold items' predictors and grades. Fold ``without`` reaches neither."""
        hidden = set() if without is None else {without}
        used = [
            fold[: _MOST_GOLD // _FOLDS * (f not in hidden)] for f, fold in enumerate(self.folds)
        ]
        readings = (self.blind[frozenset({f, *hidden})] for f in range(len(used)))
        designs = [r.design(items, spec.basis) for r, items in zip(readings, used, strict=True)]
        return join(designs), self.gold[np.concatenate(used)]

    def check(self, trust: float, rng: np.random.Generator) -> Floats:
        """Grade each fold by the whole method, rerun without it. Rows follow the items' order."""
        graded = []
        for f, stream in enumerate(rng.spawn(len(self.folds))):
            readings = self.blind[frozenset({f})]
            spec = specify(readings, self.variant.truth_priors, trust)
            sampler = TruthSampler(spec, *self.training(spec, f), _CHECK_CHAINS, stream)
            parameters = _pooled(sampler.sample(_CHECK_DRAWS), _CHECK_CHAINS * _CHECK_DRAWS)
            graded.append(impute(readings, spec.basis, parameters, stream, items=self.folds[f])[0])
        return np.concatenate(graded)[np.concatenate(self.folds).argsort()]


def learn(spec: TruthSpec, folds: CrossFit | None, n: int, rng: np.random.Generator) -> Learned:
    """Return ``n`` draws: from the prior, or from the posterior if there is gold to learn from."""
    if folds is None:
        return Learned(spec.draw_prior(n, rng), {})
    sampling, checking = rng.spawn(2)
    design, grades = folds.training(spec)
    parameters, monitor = sample_until_settled(spec, design, grades, n, sampling)
    groups = {
        "truth_monitor": monitor,
        "truth_gold": layout.pack_gold(design, grades),
        "calibration": layout.pack_calibration(folds.check(spec.trust, checking)),
    }
    return Learned(_pooled(parameters, n), groups)


def _pooled(parameters: Parameters, n: int) -> Parameters:
    chosen = spaced(parameters.trust.size, n)
    return Parameters(*(x.reshape(-1, *x.shape[2:])[chosen] for x in parameters))
