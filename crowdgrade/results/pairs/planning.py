"""Which pairs of systems the reference raters should see next, and what that would bring."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdgrade.data.arrays import Ints
from crowdgrade.data.wording import count
from crowdgrade.io.batch import MOST_RATINGS
from crowdgrade.models.pairs.bradley_terry import ELO
from crowdgrade.models.pairs.win_probabilities import round_robin
from crowdgrade.results.allocation import SamplingFrame, allocate
from crowdgrade.results.batches import rounded
from crowdgrade.results.plans import Plan, amounts, check_amount

if TYPE_CHECKING:
    from crowdgrade.results.pairs.fit import PairFit

MORE_VERDICTS = (100, 300, 1000)
_TITLES = {
    "gold": "More reference verdicts: the mean width of the {level} intervals",
    "items": "Pairs of systems that should get the most of the next verdicts",
}


def sampling_frame(fit: PairFit) -> SamplingFrame:
    """Linearise Bradley–Terry: a matchup's win probability moves with the difference in means."""
    odds, n = fit.model.draws["rating"].mean(axis=0) / ELO, fit.n_groups
    p, ties = expit(odds[:, None] - odds), round_robin(fit.p_tie.mean(axis=0), n)
    slope = p * (1 - p) * (1 - np.eye(n))
    of_mean = slope.sum(axis=1) * n / (n - 1) ** 2
    noise = fit.win_matrix * (1 - fit.win_matrix) - (np.triu(ties, 1) + np.triu(ties, 1).T) / 4
    matchups = slope**2 / np.outer(of_mean, of_mean).clip(1e-12) / noise.clip(1e-4)
    return SamplingFrame.of_verdicts(fit.group_draws.means, matchups)


def plan_pairs(fit: PairFit, more: int | Iterable[int] | None) -> Plan:
    """Forecast the width of the systems' intervals. The pairs are for the fewest verdicts."""
    for n in (sizes := amounts(MORE_VERDICTS if more is None else more) or [0]):
        check_amount(n, "new verdict", MOST_RATINGS, "is the limit")
    sizes, frame = sorted(set(sizes)), fit.sampling_frame
    widths = (fit.groups["upper"] - fit.groups["lower"]).to_numpy()
    left = [frame.after(allocate(frame, n)).diagonal() / frame.at_hand.diagonal() for n in sizes]
    forecast = [widths.mean(), *(np.mean(widths * np.sqrt(x)) for x in left)]
    gold = pd.DataFrame({"group_mean": forecast}, pd.Index([0, *sizes], name="more_gold"))
    picks, systems = fit.suggest(sizes[0], "all"), fit.study.systems
    sides = np.sort([systems.get_indexer(picks[side]) for side in ("first", "second")], axis=0)
    pairs = pd.DataFrame({"group": systems[sides[0]], "other": systems[sides[1]]})
    items, none = pairs.value_counts().to_frame("verdicts"), pd.DataFrame()
    raters, labels = none.rename_axis("worker"), none.rename_axis("labels")
    notes = {
        "gold": "Each verdict is taken to be on a new prompt, and by a new rater.",
        "items": f"The next {count(sizes[0], 'verdict')} go to {count(len(items), 'pair')}.",
    }
    return Plan(gold, raters, labels, items, _TITLES, notes, fit.level)


def draw_pairs(fit: PairFit, counts: Ints, rng: np.random.Generator) -> pd.DataFrame:
    """Draw opponents for each system, and for each matchup pairs that only judges have seen.

    All matchups take the prompts in one random order. Where they run out, the prompt is left open
    and a coin gives the sides.
    """
    pairs, n = fit.study, fit.n_groups
    shares = counts[:, None] * fit.sampling_frame.opponents(1.0 * counts)
    met = np.array([rounded(row, rng) for row in shares])
    cells = np.repeat(np.arange(n * n), np.triu(met + met.T).ravel())
    sides = rng.permuted(np.divmod(cells, n), axis=0)
    columns = {}
    if pairs.prompt is not None and pairs.prompts is not None:
        own = np.array([n, 1]) @ np.sort(fit.features.systems, axis=0)
        free, order = rng.permutation(np.flatnonzero(~fit.rated)), rng.random(len(pairs.prompts))
        # The other order of showing is the same two answers, so it waits until all have had a turn.
        again = pd.MultiIndex.from_arrays([own[free], pairs.prompt[free]]).duplicated()
        free = free[np.lexsort([order[pairs.prompt[free]], again, own[free]])]
        place = np.arange(len(cells)) - np.searchsorted(cells, cells)
        place += np.searchsorted(own[free], cells)
        found = place < np.searchsorted(own[free], cells, side="right")
        items, columns["prompt"] = free[place[found]], np.full(len(cells), "", object)
        sides[:, found] = fit.features.systems[:, items]
        columns["prompt"][found] = pairs.prompts[pairs.prompt[items]]
    columns |= {"first": pairs.systems[sides[0]], "second": pairs.systems[sides[1]]}
    return pd.DataFrame(columns).sample(frac=1, random_state=rng, ignore_index=True)
