"""The chance that each unjudged document is relevant: a logistic model around the consensus.

    logit P(relevant) = (1 + slope) · log consensus + intercept + topic effect
                        + Σ_systems f(rank) · (system effect + system-by-topic effect)

Every coefficient has a normal prior centred on 0, so the consensus is the starting point and
judgments move away from it. A system effect may take either sign, which lets the model learn
that a minority of systems is the one to trust.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.pseudo.em import EMResult
from crowdgrade.pseudo.qrels import Qrels
from crowdgrade.pseudo.runs import Runs

_INTERCEPT_SD = 2.0  # in log odds; every other coefficient has a prior deviation of 1
_LEAST_CONSENSUS = 1e-6
_ROWS_AT_ONCE = 100_000


def predict_relevance(runs: Runs, scores: sparse.csr_array, em: EMResult, qrels: Qrels) -> Floats:
    """Each candidate's probability of relevance at the posterior mode; 0 or 1 if it is judged."""
    consensus = discounted_consensus(scores, em)
    judged = np.flatnonzero(qrels.judged)
    if not len(judged):
        return consensus
    offset = np.log(consensus)
    centred = offset - np.average(offset, weights=consensus)

    def design(rows: Ints) -> sparse.csr_array:
        return _design(centred[rows], scores[rows], runs.candidate_topic[rows], len(runs.topics))

    relevant = qrels.relevant[judged]
    coefficients = _posterior_mode(design(judged), offset[judged], relevant)
    blocks = np.array_split(np.arange(len(offset)), 1 + len(offset) // _ROWS_AT_ONCE)
    probability = expit(offset + np.concatenate([design(rows) @ coefficients for rows in blocks]))
    probability[judged] = relevant
    return probability


def discounted_consensus(scores: sparse.csr_array, em: EMResult) -> Floats:
    """J, scaled to a largest value of 1, with each family of similar systems counted once.

    A system's squared cosines sum to its effective number of copies, and divide its weight.
    """
    copies = (em.similarity**2).sum(axis=1)
    length = np.sqrt(np.bincount(scores.indices, scores.data**2, minlength=len(copies)))
    say = np.divide(em.weights, copies * length, out=np.zeros_like(copies), where=length > 0)
    consensus = scores @ say
    return np.maximum(consensus / consensus.max(), _LEAST_CONSENSUS)


def _design(
    log_consensus: Floats, scores: sparse.csr_array, topic: Ints, n_topics: int
) -> sparse.csr_array:
    """Features, each multiplied by its prior deviation so that coefficients are standard normal."""
    n_rows, n_systems = scores.shape
    overall = sparse.csr_array(np.column_stack([np.full(n_rows, _INTERCEPT_SD), log_consensus]))
    by_topic = sparse.csr_array((np.ones(n_rows), (np.arange(n_rows), topic)), (n_rows, n_topics))
    column = np.repeat(topic, np.diff(scores.indptr)) * n_systems + scores.indices
    by_system_and_topic = sparse.csr_array(
        (scores.data, column, scores.indptr), (n_rows, n_topics * n_systems)
    )
    return sparse.hstack([overall, by_topic, scores, by_system_and_topic], format="csr")


def _posterior_mode(design: sparse.csr_array, offset: Floats, relevant: Bools) -> Floats:
    informed = np.unique(design.indices)  # the other coefficients stay at their prior mean
    features, sign = design[:, informed], np.where(relevant, 1.0, -1.0)

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        margin = sign * (offset + features @ coefficients)
        loss = coefficients @ coefficients / 2 - log_expit(margin).sum()
        return float(loss), coefficients - features.T @ (sign * expit(-margin))

    mode = np.zeros(design.shape[1])
    mode[informed] = minimize(
        loss_and_gradient, mode[informed], jac=True, method="L-BFGS-B", options={"ftol": 1e-12}
    ).x
    return mode
