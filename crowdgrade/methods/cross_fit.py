"""Cross-fitting: the gold items' features, from fits that did not know their grades."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.inference.conditionals import Conditionals, short_run
from crowdgrade.inference.imputation import impute
from crowdgrade.inference.truth_sampler import TruthSampler
from crowdgrade.methods.variants import Variant
from crowdgrade.models.consensus import duplicate_weights
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.spec import Design, Gold, TruthSpec

_FOLDS = 3
_MOST_GOLD = 1500  # more would narrow the intervals a little, and slow the sampler a lot
_CHECK_CHAINS, _CHECK_DRAWS = 2, 80


class CrossFit:
    """The gold in three folds, and the features from short fits that were not told some of them.

    The crowd model holds a gold item at its grade, so its posterior for that item says nothing
    of how it grades the others.
    """

    def __init__(
        self,
        variant: Variant,
        metadata: ItemMetadata,
        boundaries: str | None,
        rng: np.random.Generator,
    ) -> None:
        """``boundaries`` is None if the crowd model's posterior has been set aside."""
        self.gold = variant.spec.gold
        known = rng.permutation(np.flatnonzero(self.gold >= 0))
        self.folds = np.array_split(known, min(_FOLDS, len(known)))
        self.used = [fold[: _MOST_GOLD // _FOLDS] for fold in self.folds]
        self.blind: dict[frozenset[int], Features] = {}
        share = duplicate_weights(variant.spec.ratings)
        pairs = list(combinations_with_replacement(range(len(self.folds)), 2))
        for pair, stream in zip(pairs, rng.spawn(len(pairs)), strict=True):
            rest = self.gold.copy()
            rest[np.concatenate([self.folds[f] for f in pair])] = -1
            blind, crowd = variant.with_gold(rest, share), None
            if boundaries is not None:
                draws = 50 if blind.spec.free_factors else 15
                crowd = short_run(Conditionals(blind.spec, boundaries), stream, draws)
            self.blind[frozenset(pair)] = Features(
                blind.spec.ratings, crowd, blind.consensus, metadata
            )

    def training(self, spec: TruthSpec, without: int | None = None) -> Gold:
        """Return the gold items' predictors and grades, in the order of the items.

        Fold ``without`` reaches neither.
        """
        hidden = set() if without is None else {without}
        used = [fold[:0] if f in hidden else fold for f, fold in enumerate(self.used)]
        features = (self.blind[frozenset({f, *hidden})] for f in range(len(used)))
        designs = [spec.design(r, items) for r, items in zip(features, used, strict=True)]
        order = (items := np.concatenate(used)).argsort()
        joined = Design(*(np.concatenate(x)[order] for x in zip(*designs, strict=True)))
        return Gold(joined, self.gold[items[order]])

    def check(self, model: Callable[[Features], TruthSpec], rng: np.random.Generator) -> Floats:
        """Grade each fold by the whole method, rerun without it. Rows follow the items' order."""
        graded = []
        for f, stream in enumerate(rng.spawn(len(self.folds))):
            features = self.blind[frozenset({f})]
            spec = model(features)
            sampler = TruthSampler(spec, self.training(spec, f), _CHECK_CHAINS, stream)
            draws = {n: np.concatenate(x) for n, x in sampler.sample(_CHECK_DRAWS).items()}
            graded.append(impute(features, spec, draws, stream, items=self.folds[f])[0])
        return np.concatenate(graded)[np.concatenate(self.folds).argsort()]
