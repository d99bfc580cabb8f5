"""Each noisy source's accuracy and weight (``trust``) and differential bias (``favour``)."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.pseudo.estimate import Estimate
from crowdgrade.pseudo.intervals import RANGE
from crowdgrade.pseudo.runs import Runs
from crowdgrade.pseudo.sources import Source

_TOP = 10  # bias is measured on this many of a system's results for each topic
_TRUST = ["source", "labels", "checked"] + [
    f"{name}{end}" for name in ("agreement", "weight") for end in ("", "_lower", "_upper")
]
_FAVOUR = ["source", "system", "favour", "lower", "upper"]


class Assessment(NamedTuple):
    trust: pd.DataFrame
    favour: pd.DataFrame


def assess_sources(estimate: Estimate, rng: np.random.Generator) -> Assessment:
    """Compare each source's labels with draws of the truth."""
    runs, qrels, evidence = estimate.runs, estimate.qrels, estimate.evidence
    if not evidence.sources:
        return Assessment(
            pd.DataFrame(columns=_TRUST).set_index("source"), pd.DataFrame(columns=_FAVOUR)
        )
    weights, truths = [], []
    for coefficients, grade in islice(estimate.draws(rng, False), estimate.n_draws):
        weights.append(evidence.weights(coefficients.shared))
        truths.append(grade >= qrels.relevant_from)
    truth, top = np.array(truths), _top_results(runs)
    mode = evidence.weights(estimate.model.posterior.mode.shared)
    trust, favour = [], []
    for source, weight, drawn in zip(evidence.sources, mode, np.transpose(weights), strict=True):
        rows = np.flatnonzero(~np.isnan(source.label))
        says_yes, relevant = source.label[rows] >= source.cut, truth[:, rows]
        agreement = (relevant == says_yes).mean(axis=1)
        counts = source.name, len(rows), qrels.judged[rows].sum()
        ranges = np.quantile([agreement, drawn], RANGE, axis=1).T
        trust.append((*counts, agreement.mean(), *ranges[0], weight, *ranges[1]))
        favour.append(
            _differential_bias(source, says_yes, relevant, top[:, rows], runs.systems, rng)
        )
    table = pd.DataFrame(trust, columns=_TRUST).set_index("source")
    return Assessment(table, pd.concat(favour, ignore_index=True))


def _top_results(runs: Runs) -> sparse.csc_array:
    """Systems × candidates: 1 where the candidate is among the system's first results."""
    tops = [run.candidate[run.rank <= _TOP] for run in runs.results]
    system = np.repeat(np.arange(len(tops)), [len(top) for top in tops])
    shape = len(tops), runs.n_candidates
    return sparse.csc_array((np.ones(len(system)), (system, np.concatenate(tops))), shape)


def _differential_bias(
    source: Source,
    says_yes: Bools,
    truths: Bools,
    top: sparse.csc_array,
    systems: pd.Index,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """How much more often a system's results get a yes than the source's error rates explain."""
    count = top.sum(axis=1)
    seen = np.flatnonzero(count)

    def against_the_average(residual: Floats) -> Floats:
        mean = (top @ residual)[seen] / count[seen]
        return mean - mean.sum() / max(len(seen), 1)

    draws, bootstrap = [], []
    for relevant in truths.astype(int):
        yes_rate = np.bincount(relevant, says_yes) / np.bincount(relevant).clip(1)
        residual = says_yes - yes_rate[relevant]
        draws.append(against_the_average(residual))
        # A wild bootstrap of the labels: a fair source has sampling error too.
        bootstrap.append(against_the_average(residual * rng.normal(1, 1, len(residual))))
    values = (
        source.name,
        systems[seen],
        np.mean(draws, axis=0),
        *np.quantile(bootstrap, RANGE, axis=0),
    )
    table = pd.DataFrame(dict(zip(_FAVOUR, values, strict=True)))
    return table.sort_values("favour", ascending=False, kind="stable")
