"""The grade of each unjudged document: a logistic model around the consensus.

    logit P(relevant) = (1 + slope) · log consensus + intercept + depth effect + topic effect
                        + Σ_systems share · (system effect + system-by-topic effect)

A document's shares are its row of the score matrix, scaled to unit length. Every coefficient has
a normal prior centred on 0, so the consensus is the starting point and judgments move away from
it. A system effect may take either sign, which lets the model learn that a minority of systems is
the reliable one. Noisy qrels add predictors, and replace the starting point.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.pseudo.em import EMResult
from crowdgrade.pseudo.levels import GradeLevels
from crowdgrade.pseudo.logistic import (
    Coefficients,
    Observations,
    Posterior,
    fit_logistic,
    spread_by_topic,
)
from crowdgrade.pseudo.runs import Runs

# Prior standard deviations, in log odds. The others are 1, and the system effects' is learned.
_INTERCEPT_SD = 2.0
_DEPTH_SD = 2.0
_SYSTEM_BY_TOPIC_SD = 0.7
_DEPTHS = (3, 10, 30)  # the log odds may step where a document's best rank passes each of these
_CARRY_OVER = 0.5  # the part of the log odds of relevance that also separates other grades
_LEAST_CONSENSUS = 1e-6


class Predictors(NamedTuple):
    """What is known of each candidate before anyone judges it."""

    offset: Floats  # the log odds of relevance under the prior's mean
    overall: Floats  # candidates × predictors, each multiplied by its prior SD
    shares: sparse.csr_array  # candidates × systems
    shares_by_topic: sparse.csr_array
    topic: Ints
    n_topics: int


def discounted_consensus(scores: sparse.csr_array, em: EMResult) -> Floats:
    """J, scaled to a largest value of 1, with each family of similar systems counted once.

    A system's squared cosines sum to its effective number of copies, and divide its weight.
    """
    copies = (em.similarity**2).sum(axis=1)
    length = np.sqrt(np.bincount(scores.indices, scores.data**2, minlength=len(copies)))
    weights = np.divide(em.weights, copies * length, out=np.zeros_like(copies), where=length > 0)
    consensus = scores @ weights
    return np.maximum(consensus / consensus.max(), _LEAST_CONSENSUS)


def predictors_from_runs(runs: Runs, scores: sparse.csr_array, consensus: Floats) -> Predictors:
    offset = np.log(consensus)
    centred = offset - np.average(offset, weights=consensus)
    best_rank = np.full(runs.n_candidates, np.inf)
    for run in runs.results:
        best_rank[run.candidate] = np.minimum(best_rank[run.candidate], run.rank)
    deeper = _DEPTH_SD * (best_rank[:, None] > _DEPTHS)
    overall = np.column_stack([np.full(len(offset), _INTERCEPT_SD), centred, deeper])
    length = np.repeat(np.sqrt(scores.power(2).sum(axis=1)), np.diff(scores.indptr))
    values = np.divide(scores.data, length, out=length, where=length > 0)
    shares = sparse.csr_array((values, scores.indices, scores.indptr), scores.shape)
    topic, n_topics = runs.candidate_topic, len(runs.topics)
    by_topic = spread_by_topic(shares, topic, n_topics)
    return Predictors(offset, overall, shares, by_topic, topic, n_topics)


@dataclass(frozen=True)
class RelevanceModel:
    """The posterior, and its predictions for every candidate, judged or not.

    The shared coefficients are one set for the overall predictors, one more for each step between
    other grades, and the system effects. A topic's random effects follow the same plan, with an
    intercept in place of each set.
    """

    predictors: Predictors
    levels: GradeLevels
    posterior: Posterior

    @classmethod
    def fit(cls, predictors: Predictors, grade: Floats, levels: GradeLevels) -> "RelevanceModel":
        """Learn from the candidates whose ``grade`` is not NaN."""
        judged = np.flatnonzero(~np.isnan(grade))
        which, step, answer = levels.outcomes(grade[judged])
        rows, side = judged[which], step[:, None] == np.array(levels.side_steps)
        carried = np.where(step == levels.cut, 1, _CARRY_OVER)
        sets = np.column_stack([carried, _CARRY_OVER * side])
        overall = [sparse.csr_array(predictors.overall[rows] * part[:, None]) for part in sets.T]
        intercepts = sparse.csr_array(np.column_stack([carried, side]))
        shares = sparse.diags_array(carried) @ predictors.shares[rows]
        observations = Observations(
            outcome=answer,
            offset=carried * predictors.offset[rows] - np.sign(step - levels.cut),
            topic=predictors.topic[rows],
            shared=sparse.hstack([*overall, shares], format="csr"),
            local=sparse.hstack([intercepts, _SYSTEM_BY_TOPIC_SD * shares], format="csr"),
            n_topics=predictors.n_topics,
            n_scaled=shares.shape[1],
        )
        return cls(predictors, levels, fit_logistic(observations))

    def log_odds(self, coefficients: Coefficients) -> Floats:
        """The log odds that each candidate is relevant."""
        known, (shared, local) = self.predictors, coefficients
        n_overall, n_systems = known.overall.shape[1], known.shares.shape[1]
        systems = shared[-n_systems:] + _SYSTEM_BY_TOPIC_SD * local[:, -n_systems:]
        overall = known.offset + known.overall @ shared[:n_overall]
        return overall + local[:, 0][known.topic] + known.shares_by_topic @ systems.ravel()

    def at_least(self, coefficients: Coefficients) -> Floats:
        """Steps × candidates: the probability of reaching each level above the lowest."""
        known, (shared, local), levels = self.predictors, coefficients, self.levels
        log_odds, n_overall, sides = self.log_odds(coefficients), known.overall.shape[1], []
        for index, step in enumerate(levels.side_steps, start=1):
            own = known.overall @ shared[index * n_overall : (index + 1) * n_overall]
            intercept = local[:, index] - np.sign(step - levels.cut)
            sides.append(expit(_CARRY_OVER * (log_odds + own) + intercept[known.topic]))
        return levels.at_least(expit(log_odds), sides)

    def draws(
        self, rng: np.random.Generator, graded: bool
    ) -> Iterator[tuple[Coefficients, Floats]]:
        """Coefficients, and each candidate's grade: unless ``graded``, 0 or the least relevant."""
        levels = self.levels
        for coefficients in self.posterior.draws(rng):
            uniform = rng.random(len(self.predictors.topic))
            if graded:
                yield (
                    coefficients,
                    levels.gains[(uniform < self.at_least(coefficients)).sum(axis=0)],
                )
            else:
                relevant = uniform < expit(self.log_odds(coefficients))
                yield coefficients, relevant * levels.floors[levels.cut]
