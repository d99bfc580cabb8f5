"""The default method: the relevance model's answer for one measure and one set of judgments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.pseudo.levels import GradeLevels
from crowdgrade.pseudo.logistic import Coefficients
from crowdgrade.pseudo.measures import (
    Judgments,
    Measure,
    WholeGradeScorer,
    complete_judgments,
    graded_judgments,
    score_topics,
)
from crowdgrade.pseudo.qrels import Qrels
from crowdgrade.pseudo.relevance import RelevanceModel
from crowdgrade.pseudo.runs import Runs
from crowdgrade.pseudo.selection import leverage
from crowdgrade.pseudo.sources import Evidence

_MANY_RESULTS = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """Everything is computed when it is first asked for."""

    runs: Runs
    qrels: Qrels
    measure: Measure
    evidence: Evidence

    @cached_property
    def model(self) -> RelevanceModel:
        grades = self.qrels.grade[self.qrels.judged]
        if not len(grades):  # until people have judged, take their scale to be the sources'
            labels = np.concatenate([grades, *(source.label for source in self.evidence.sources)])
            grades = labels[~np.isnan(labels)].round()
        levels = GradeLevels.of(grades, self.qrels.relevant_from)
        return RelevanceModel.fit(self.evidence.predictors, self.qrels.grade, levels)

    @cached_property
    def judgments(self) -> Judgments:
        if self.by_consensus:
            return complete_judgments(self.runs, self.qrels, self._at_least[0])
        return graded_judgments(self.runs, self.qrels, self.model.levels, self._at_least)

    @cached_property
    def topic_scores(self) -> Floats:
        return score_topics(self.runs, self.judgments, self.measure)

    @cached_property
    def added_variance(self) -> Floats:
        """The variance that each candidate's unknown grade adds to the systems' differences."""
        levels, at_least = self.model.levels, self._at_least
        relevant = 1.0 * (levels.floors >= self.qrels.relevant_from)
        rise = levels.gains - levels.gains[0] if self.measure.graded else relevant
        if self.by_consensus:  # the most popular document has 1, which is not certainty
            at_least = at_least.clip(max=0.95)
        variance = np.diff(rise**2) @ at_least - (np.diff(rise) @ at_least) ** 2
        return variance * leverage(self.runs, self.judgments, self.measure)

    @cached_property
    def score_grades(self) -> WholeGradeScorer:
        return WholeGradeScorer(self.runs, self.qrels, self.measure)

    @property
    def n_draws(self) -> int:
        """Fewer on a large collection, where each one is slow."""
        return 200 if self.evidence.predictors.shares.nnz <= _MANY_RESULTS else 50

    def draws(
        self, rng: np.random.Generator, graded: bool
    ) -> Iterator[tuple[Coefficients, Floats]]:
        """Coefficients, and the grades that judging every candidate might give."""
        judged = np.flatnonzero(self.qrels.judged)
        for coefficients, grade in self.model.draws(rng, graded):
            grade[judged] = self.qrels.grade[judged]
            yield coefficients, grade

    @property
    def by_consensus(self) -> bool:
        """Whether there is nothing to go on but the runs."""
        return not (self.qrels.judged.any() or self.evidence.sources)

    @cached_property
    def _at_least(self) -> Floats:
        if self.by_consensus:
            return np.exp(self.evidence.predictors.offset)[None]
        return self.model.at_least(self.model.posterior.mode)
