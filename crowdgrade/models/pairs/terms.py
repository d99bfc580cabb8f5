"""Verdicts as the terms read them, and the terms that change sign when a pair is turned round."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.pairs import Pairs
from crowdgrade.models.pairs.bradley_terry import difference
from crowdgrade.models.pairs.judges import Judges
from crowdgrade.models.reference.features import JudgeWeights, StudyFeatures
from crowdgrade.models.truth.terms import Factor, Term

SYSTEM, MATCHUP, ANSWER, TASTE = "group", "matchup", "prompt_and_group", "rater_and_group"


class PairFeatures(StudyFeatures):
    """Each side of a pair has a level of four groupings: its system alone, and with the rival, the
    prompt or the rater."""

    study: Pairs

    def __init__(self, pairs: Pairs) -> None:
        metadata = ItemMetadata(None, pairs.systems, pairs.prompt, pairs.covariates)
        super().__init__(pairs, JudgeWeights(*np.zeros((3, 0))), metadata)
        self.systems = np.array([pairs.first, pairs.second])
        self._sides = {SYSTEM: (np.arange(len(pairs.systems)), self.systems)}

    @cached_property
    def judges(self) -> Judges:
        return Judges(self.study)

    @cached_property
    def meetings(self) -> Ints:
        """By (system, system): how many reference verdicts compare the two."""
        return self.tally(self.item)

    def tally(self, items: Ints) -> Ints:
        n, (first, second) = len(self.study.systems), self.systems[:, items]
        shown = np.bincount(first * n + second, minlength=n * n).reshape(n, n)
        return shown + shown.T

    def sides(self, dim: str) -> tuple[Ints, Ints]:
        """Return a grouping's levels, as (other level) · systems + system, and their positions by
        (side, item). For tastes they are by (side, label). Only rated items have a position."""
        if dim not in self._sides:
            systems = self.systems[:, self.item if dim == TASTE else self.rated]
            others = {MATCHUP: systems[::-1], TASTE: self.rater}
            other = others[dim] if dim in others else self.levels("prompt", self.rated)
            levels, found = np.unique(
                other * len(self.study.systems) + systems, return_inverse=True
            )
            positions = np.full((2, len(self.item if dim == TASTE else self.items)), -1, np.int32)
            positions[:, slice(None) if dim == TASTE else self.rated] = found.reshape(2, -1)
            self._sides[dim] = levels, positions
        return self._sides[dim]


class Difference(Factor):
    """The effect of the second side's level, less that of the first's."""

    def matrix(self, features: Any, items: Ints) -> sparse.csr_array:
        first, second = features.sides(self.dim)[1][:, items]
        return difference(first, second, len(self))


@dataclass(frozen=True, eq=False, kw_only=True)
class Traits(Term):
    """Slopes on what is known of each system: the difference in its ``traits``, by (system, slope).

    If the traits are the judges' strengths, ``readings`` says which, and the judges' surprise at
    the pair itself is added. The sum is their whole reading of the pair.
    """

    traits: Floats
    readings: Ints | None = None

    def columns(self, features: Any, items: Ints) -> Floats:
        first, second = features.systems[:, items]
        values = self.traits[second] - self.traits[first]
        if self.readings is not None:
            values += features.judges.surprises[items][:, self.readings].toarray()
        return values
