"""Which pairs of systems the reference raters should see next, and what that would bring."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.wording import count
from crowdgrade.models.pairs.bradley_terry import ELO
from crowdgrade.results.plans import Plan, amounts, check_amount

if TYPE_CHECKING:
    from crowdgrade.results.pairs.fit import PairFit

MORE_VERDICTS = (100, 300, 1000)
_STEPS = 200  # at most, between two forecasts


_MOST_VERDICTS = 10**6
_TITLES = {
    "gold": "More reference verdicts: the mean width of the {level} intervals",
    "items": "Pairs of systems that should get the most of the next verdicts",
}


def plan_pairs(fit: PairFit, more: int | Iterable[int] | None) -> Plan:
    """Forecast the width of the systems' intervals. The pairs are for the fewest verdicts."""
    sizes = _checked(MORE_VERDICTS if more is None else more)
    widths = (fit.groups["upper"] - fit.groups["lower"]).to_numpy()
    counts, shrunk = zip(*allocate(fit, sizes), strict=True)
    forecast = [widths.mean(), *((widths * x).mean() for x in shrunk)]
    gold = pd.DataFrame({"group_mean": forecast}, pd.Index([0, *sizes], name="more_gold"))
    order = np.argsort(-counts[0], kind="stable")[: np.count_nonzero(counts[0])]
    names = [fit.study.systems[side[order]] for side in fit.matchups]
    index = pd.MultiIndex.from_arrays(names, names=["group", "other"])
    items, none = pd.DataFrame({"verdicts": counts[0][order]}, index), pd.DataFrame()
    raters, labels = none.rename_axis("worker"), none.rename_axis("labels")
    notes = {
        "gold": "Each verdict is taken to be on a new prompt, and by a new rater.",
        "items": f"The next {count(sizes[0], 'verdict')} go to {count(len(items), 'pair')}.",
    }
    return Plan(gold, raters, labels, items, _TITLES, notes, fit.level)


def _checked(given: int | Iterable[int]) -> list[int]:
    for n in (sizes := amounts(given) or [0]):
        check_amount(n, "new verdict", _MOST_VERDICTS, "is the limit")
    return sorted(set(sizes))


def allocate(fit: PairFit, sizes: list[int]) -> Iterator[tuple[Ints, Floats]]:
    """Give each verdict in turn to the pair that most cuts the variance of the systems' means.

    The ratings are taken to be jointly normal. At each of the rising ``sizes``, yield each pair's
    number of verdicts, and the factor by which each system's interval has shrunk.
    """
    odds, (ours, theirs) = fit.model.draws["rating"] / ELO, fit.matchups
    covariance = np.cov(odds.T) + 1e-12 * np.eye(fit.n_groups)
    p = expit(odds.mean(axis=0)[:, None] - odds.mean(axis=0))
    slope, p_win = p * (1 - p), fit.win_matrix[ours, theirs]
    noise = (p_win * (1 - p_win) - fit.p_tie.mean(axis=0) / 4).clip(1e-4)
    noise = noise / slope[ours, theirs].clip(1e-9) ** 2  # of one verdict, in log odds
    to_means = np.diag(slope.sum(axis=1)) - slope

    def of_gaps(matrix: Floats) -> Floats:
        return matrix[ours, ours] + matrix[theirs, theirs] - 2 * matrix[ours, theirs]

    linked = to_means @ covariance
    before, squares = (linked * to_means).sum(axis=1), linked.T @ linked
    counts = np.zeros(len(ours), int)
    for start, end in pairwise([0, *sizes]):
        for batch in np.diff(np.linspace(start, end, min(end - start, _STEPS) + 1).round()):
            best = np.argmax(of_gaps(squares) / (variance := of_gaps(covariance) + noise / batch))
            gain, moved = (x[:, ours[best]] - x[:, theirs[best]] for x in (covariance, linked))
            gain, counts[best] = gain / variance[best], counts[best] + batch
            cross = np.outer(linked.T @ moved - moved @ moved * gain / 2, gain)
            squares, linked = squares - cross - cross.T, linked - np.outer(moved, gain)
            covariance = covariance - variance[best] * np.outer(gain, gain)
        yield counts.copy(), np.sqrt((linked * to_means).sum(axis=1).clip(0) / before)


def pick_pairs(fit: PairFit, n: int, random_seed: int | None) -> pd.MultiIndex:
    """Draw at random, for each planned verdict, a judged pair of those systems that people have not
    seen. Where there is none, the prompt is left open and a coin gives the order."""
    rng, pairs = np.random.default_rng(random_seed), fit.study
    cells = np.repeat(
        np.ravel_multi_index(fit.matchups, (fit.n_groups,) * 2),
        next(allocate(fit, _checked([n])))[0],
    )
    sides = rng.permuted(np.divmod(cells, fit.n_groups), axis=0)
    prompts = np.full(n, "", object)
    if pairs.prompts is not None:
        free = rng.permutation(np.flatnonzero(~fit.rated))
        own = np.array([fit.n_groups, 1]) @ np.sort(fit.features.systems[:, free], axis=0)
        free, own = free[np.argsort(own, kind="stable")], np.sort(own)
        repeat = np.arange(n) - np.searchsorted(cells, cells)
        place = repeat + np.searchsorted(own, cells)
        found = place < np.searchsorted(own, cells, side="right")
        items = free[place[found]]
        sides[:, found] = fit.features.systems[:, items]
        prompts[found] = pairs.prompts[pairs.prompt][items]
    columns = [prompts, *(pairs.systems[side] for side in sides)]
    picks = pd.MultiIndex.from_arrays(columns, names=["prompt", "first", "second"])
    picks = picks if pairs.prompts is not None else picks.droplevel("prompt")
    return picks[rng.permutation(n)]
