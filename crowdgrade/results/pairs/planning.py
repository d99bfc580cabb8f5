"""Which pairs of systems the reference raters should see next, and what that would bring."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.wording import count, printable
from crowdgrade.models.pairs.bradley_terry import ELO
from crowdgrade.results.pairs.parts import PairParts
from crowdgrade.results.planning.forecasts import Plan

MORE_VERDICTS = (100, 300, 1000)
_STEPS = 200  # at most, between two forecasts


@dataclass(frozen=True, eq=False, repr=False)
class PairPlan(Plan):
    """What more reference verdicts would do, each on a new prompt and by a new rater.

    Attributes
    ----------
    gold : DataFrame
        The mean width of the systems' intervals, by the number of new verdicts.
    items : DataFrame
        How many ``verdicts`` each two systems should get, of the least of those numbers.
    raters, labels : DataFrame
        Empty, since nothing is forecast for them.
    """

    def __repr__(self) -> str:
        lines = [
            f"More reference verdicts: the mean width of the {self.level} intervals",
            self.gold.round(3).to_string(),
            f"\nPairs for the next {count(self.items['verdicts'].sum(), 'verdict')}",
            self.items.head(10).to_string(),
        ]
        more = [f"and {count(len(self.items) - 10, 'more pair')}"] * (len(self.items) > 10)
        return printable("\n".join(lines + more))


def plan_pairs(parts: PairParts, widths: Floats, sizes: Iterable[int]) -> PairPlan:
    """Forecast from the ``widths`` of the systems' intervals now."""
    sizes = sorted(set(sizes))
    counts, shrunk = zip(*allot(parts, sizes), strict=True)
    forecast = [widths.mean(), *((widths * x).mean() for x in shrunk)]
    gold = pd.DataFrame({"group_mean": forecast}, pd.Index([0, *sizes], name="more_gold"))
    order = np.argsort(-counts[0], kind="stable")[: np.count_nonzero(counts[0])]
    names = [parts.pairs.systems[side[order]] for side in parts.above]
    index = pd.MultiIndex.from_arrays(names, names=["group", "other"])
    items, none = pd.DataFrame({"verdicts": counts[0][order]}, index), pd.DataFrame()
    raters, labels = none.rename_axis("worker"), none.rename_axis("labels")
    return PairPlan(gold, raters, labels, items, {}, parts.level)


def allot(parts: PairParts, sizes: list[int]) -> Iterator[tuple[Ints, Floats]]:
    """Give each verdict in turn to the pair that most cuts the variance of the systems' chances.

    The ratings are taken to be jointly normal. At each of the rising ``sizes``, yield each pair's
    number of verdicts, and the factor by which each system's interval has shrunk.
    """
    odds, (ours, theirs) = parts.posterior["rating"] / ELO, parts.above
    cover = np.cov(odds.T) + 1e-12 * np.eye(parts.n)
    p = expit(odds.mean(axis=0)[:, None] - odds.mean(axis=0))
    slope, chance = p * (1 - p), parts.table[ours, theirs]
    noise = (chance * (1 - chance) - parts.ties.mean(axis=0) / 4).clip(1e-4)
    noise = noise / slope[ours, theirs].clip(1e-9) ** 2  # of one verdict, in log odds
    to_means = np.diag(slope.sum(axis=1)) - slope

    def of_gaps(matrix: Floats) -> Floats:
        return matrix[ours, ours] + matrix[theirs, theirs] - 2 * matrix[ours, theirs]

    linked = to_means @ cover
    before, squares = (linked * to_means).sum(axis=1), linked.T @ linked
    counts = np.zeros(len(ours), int)
    for start, end in pairwise([0, *sizes]):
        for batch in np.diff(np.linspace(start, end, min(end - start, _STEPS) + 1).round()):
            best = np.argmax(of_gaps(squares) / (doubt := of_gaps(cover) + noise / batch))
            gain, moved = (x[:, ours[best]] - x[:, theirs[best]] for x in (cover, linked))
            gain, counts[best] = gain / doubt[best], counts[best] + batch
            cross = np.outer(linked.T @ moved - moved @ moved * gain / 2, gain)
            squares, linked = squares - cross - cross.T, linked - np.outer(moved, gain)
            cover = cover - doubt[best] * np.outer(gain, gain)
        yield counts.copy(), np.sqrt((linked * to_means).sum(axis=1).clip(0) / before)


def pick_pairs(parts: PairParts, n: int, random_seed: int | None) -> pd.MultiIndex:
    """Draw by lot, for each planned verdict, a judged pair of those systems that people have not
    seen. Where there is none, the prompt is left open and a coin gives the order."""
    rng, pairs = np.random.default_rng(random_seed), parts.pairs
    cells = np.repeat(np.ravel_multi_index(parts.above, (parts.n,) * 2), next(allot(parts, [n]))[0])
    sides = rng.permuted(np.divmod(cells, parts.n), axis=0)
    prompts = np.full(n, "", object)
    if pairs.prompts is not None:
        free = rng.permutation(np.flatnonzero(~parts.checked))
        own = np.array([parts.n, 1]) @ np.sort(parts.features.systems[:, free], axis=0)
        free, own = free[np.argsort(own, kind="stable")], np.sort(own)
        repeat = np.arange(n) - np.searchsorted(cells, cells)
        place = repeat + np.searchsorted(own, cells)
        found = place < np.searchsorted(own, cells, side="right")
        items = free[place[found]]
        sides[:, found] = parts.features.systems[:, items]
        prompts[found] = pairs.prompts[pairs.prompt][items]
    columns = [prompts, *(pairs.systems[side] for side in sides)]
    picks = pd.MultiIndex.from_arrays(columns, names=["prompt", "first", "second"])
    picks = picks if pairs.prompts is not None else picks.droplevel("prompt")
    return picks[rng.permutation(n)]
