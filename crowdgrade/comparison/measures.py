"""The figures that are averages over items: what each answers, and how sure a difference is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.comparison.jobs import Refit, Whole, chain_probabilities
from crowdgrade.comparison.scores import item_scores
from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.models.decisions import answer_shares

RESAMPLES = 1000
_GOLD_COLUMNS = {"l0": "error", "l1": "absolute", "l2": "squared", "brier": "brier", "rps": "rps"}


class Measure(NamedTuple):
    question: str
    better: str


MEASURES = {
    "l0": Measure("How often is the grade wrong?", "lower"),
    "l1": Measure("By how many grades is it off?", "lower"),
    "l2": Measure("The same, stressing large errors", "lower"),
    "brier": Measure("Are the probabilities right?", "lower"),
    "rps": Measure("The same, crediting near misses", "lower"),
    "stability": Measure("Do grades survive losing labels?", "higher"),
    "held_out": Measure("Are withheld labels predicted?", "higher"),
    "loo": Measure("Does a left-out item fit?", "higher"),
}


@dataclass(frozen=True, eq=False)
class Sample:
    """One measure's (item, model) totals, over the items that count towards it.

    Attributes
    ----------
    sizes : (item,) array, optional
        How many terms each total has, if not one.
    power : float
        Applied to the mean: a half for l2.
    chains : sequence of (item, chain) arrays
        For each model, the totals that each of its chains would give alone.
    converged : sequence of bool
        For each model, whether all the fits behind its totals passed their diagnosis.
    """

    totals: Floats
    sizes: Floats | None = None
    power: float = 1.0
    chains: Sequence[Floats] = ()
    converged: Sequence[bool] = ()

    def means(self, counts: Ints | None = None) -> Floats:
        """Return each model's figure, taking each item ``counts`` times."""
        weights = np.ones(len(self.totals)) if counts is None else counts.astype(float)
        size = weights.sum() if self.sizes is None else weights @ self.sizes
        return (weights @ self.totals / size) ** self.power

    def differences(self, rng: np.random.Generator, level: Level) -> Floats:
        """Return each later model's figure less the first's, and a paired bootstrap interval.

        Each resample of the items also moves each model's figure as far as one of its chains lies
        from the others' mean. That is not divided by the number of chains, since chains in
        different modes say nothing of how much weight each mode should have.
        """
        n = len(self.totals)
        counts = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(RESAMPLES))
        figures = np.array([self.means(), *map(self.means, counts)])
        for model, totals in enumerate(self.chains):
            by_chain = replace(self, totals=totals).means()
            figures[1:, model] += rng.choice(by_chain - by_chain.mean(), RESAMPLES)
        gaps = (figures[:, 1:] - figures[:, :1]).round(12) + 0.0  # a tie is exactly zero
        interval = level.ends(gaps[1:]) if n > 1 else np.full_like(gaps[:2], np.nan)
        return np.column_stack([gaps[0], *interval])


def excludes_zero(gaps: pd.DataFrame) -> pd.Series:
    return (gaps["lower"] > 0) | (gaps["upper"] < 0)


def against_gold(wholes: Sequence[Whole], gold: Ints) -> dict[str, Sample]:
    """Score the reported probabilities on the items that have gold."""
    if not (known := gold >= 0).any():
        return {}
    pooled, chains = [], []
    for fit, *_ in wholes:
        score = partial(item_scores, gold=gold[known], grade_by=fit.settings["grade_by"])
        pooled.append(score(fit.probabilities.to_numpy()[known]))
        chains.append([score(chain[known]) for chain in chain_probabilities(fit)])

    def table(scores: list[pd.DataFrame], column: str) -> Floats:
        return np.column_stack([frame[column] for frame in scores])

    return {
        name: Sample(
            table(pooled, column),
            power=0.5 if name == "l2" else 1,
            chains=[table(own, column) for own in chains],
            converged=[whole.converged for whole in wholes],
        )
        for name, column in _GOLD_COLUMNS.items()
    }


def without_gold(
    wholes: Sequence[Whole], refits: Sequence[Refit], withheld: Floats
) -> dict[str, Sample]:
    """``withheld`` counts the labels that each item lost. If none did, there are no refits."""
    loo = left_out(wholes)
    if not refits:
        unknown = Sample(np.full((1, len(wholes)), np.nan), converged=loo.converged)
        return {"stability": unknown, "held_out": unknown, "loo": loo}
    unchanged, by_chain = [], []
    for (fit, *_), refit in zip(wholes, refits, strict=True):
        same = partial(same_grade, grade_by=fit.settings["grade_by"])
        unchanged.append(same(fit.probabilities.to_numpy(), refit.probabilities))
        pairs = map(same, chain_probabilities(fit), refit.chain_probabilities)
        by_chain.append(np.column_stack(list(pairs)))
    lost = withheld > 0
    likelihood = np.column_stack([refit.log_likelihood[lost] for refit in refits])
    chains = [refit.chain_log_likelihood[lost] for refit in refits]
    both = [a.converged and b.converged for a, b in zip(wholes, refits, strict=True)]
    return {
        "stability": Sample(np.column_stack(unchanged), chains=by_chain, converged=both),
        "held_out": Sample(likelihood, withheld[lost], chains=chains, converged=both),
        "loo": loo,
    }


def left_out(wholes: Sequence[Whole]) -> Sample:
    return Sample(
        np.column_stack([whole.loo.log_density for whole in wholes]),
        chains=[whole.loo.by_chain for whole in wholes],
        converged=[whole.converged for whole in wholes],
    )


def same_grade(before: Floats, after: Floats, grade_by: str) -> Floats:
    """Return one for each item whose grade stays, zero if it moves, and the overlap of any ties."""
    return np.minimum(answer_shares(before, grade_by), answer_shares(after, grade_by)).sum(axis=1)
