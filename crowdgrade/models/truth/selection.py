"""Whether gold looks like a random sample of the items. Only then can it speak for the rest.

The evidence is always that the gold items' labels differ from all items' by more than a lottery
would make them. So false alarms are rare whatever the raters and the true grades are like. The
gold's own grades prove nothing, since raters who share a bias make any grades look odd.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.wording import option

CHOSEN = (
    "It fixes its own items and informs the estimates of the raters, but it does not correct the "
    "other items for a bias that all raters share."
)
_FEWEST = 5
_SHARES = (0.75, 0.5, 0.25, 0.1)  # of the items, at each end of each trait
_ANY_KIND, _PATTERN = 0.012, 0.005  # chances of a false alarm
_LOTTERIES, _LARGEST = 10_000, 200


class _Pattern(NamedTuple):
    """A usual way to choose gold, and how far each label is from what that way favours."""

    name: str
    distance: Floats


def judge_gold(
    ratings: Ratings, gold: Ints, stated: str, group: Ints | None = None
) -> tuple[str | None, tuple[str, ...]]:
    """Return ``random``, ``chosen`` or, without gold, None. Also say what was noticed."""
    if not (gold >= 0).any():
        return None, ()
    if stated == "chosen":
        return stated, (f"The gold was chosen, as you said. {CHOSEN}",)
    if (sign := signs_of_choice(ratings, gold)) is None:
        return "random", () if stated == "random" else _doubt(gold[gold >= 0], len(ratings.scale))
    if stated == "random":
        return stated, (f"The gold is taken to be random, as you said, although {sign}.",)
    remedy = f"If it was drawn by lot, give {option('gold_selection', 'random')}."
    return "chosen", (f"The gold does not look random: {sign}. {CHOSEN} {remedy}",)


def signs_of_choice(ratings: Ratings, gold: Ints) -> str | None:
    """Return what marks the gold as chosen, or None if it could well be random."""
    known = gold >= 0
    if known.sum() < _FEWEST:
        return None
    votes = vote_counts(ratings) * 1.0
    votes /= votes.sum(axis=1, keepdims=True)
    counts = np.bincount(gold[known], minlength=votes.shape[1])
    pattern = _few_grades(counts) or _equal_counts(counts, votes.mean(axis=0))
    if pattern and _chance_of_so_low((votes @ pattern.distance) ** 2, known) < _PATTERN:
        return pattern.name
    lacking = _lacking_kind(votes, known)
    return lacking and (pattern.name if pattern else lacking)


def _doubt(grades: Ints, n_grades: int) -> tuple[str, ...]:
    """Weak raters cannot tell such gold from a true lack of the other grades, so ask."""
    pattern = _few_grades(np.bincount(grades, minlength=n_grades))
    if len(grades) < _FEWEST or pattern is None:
        return ()
    return (
        f"The gold is taken to be random, although {pattern.name}: its items' labels look like the "
        "others'. It will pull all items towards its grades, so if it was not drawn by lot, give "
        f"{option('gold_selection', 'chosen')}.",
    )


def _few_grades(counts: Ints) -> _Pattern | None:
    present = np.flatnonzero(counts)
    distance = np.abs(np.arange(len(counts))[:, None] - present).min(axis=1) * 1.0
    if len(present) == 1:
        return _Pattern("all of it has one grade", distance)
    if len(counts) > 2 and not counts[1:-1].any():
        return _Pattern("it has only the lowest and the highest grade", distance)
    return None


def _equal_counts(counts: Ints, shares: Floats) -> _Pattern | None:
    """A quota for each grade favours the items whose labels are rare."""
    return None if np.ptp(counts) else _Pattern("it has as many items of each grade", shares)


def _chance_of_so_low(values: Floats, known: Bools) -> float:
    """Return how often items drawn by lot have as low a mean as the gold items."""
    n = min(int(known.sum()), _LARGEST)  # smaller lotteries vary more, which errs on the safe side
    hands = len(values) // n  # dealt from each shuffle
    decks = np.random.default_rng(0).permuted(np.tile(values, (_LOTTERIES // hands + 1, 1)), axis=1)
    means = decks[:, : hands * n].reshape(-1, n).mean(axis=1)
    return float(np.mean(means <= values[known].mean() + 1e-9))


def _lacking_kind(votes: Floats, known: Bools) -> str | None:
    """Look for a kind of item that has under half of its share of the gold, beyond chance.

    The model of the true grade can bear a smaller shortfall, as when groups of unequal size get
    equal gold. The test is binomial, with Bonferroni's correction.
    """
    kinds = [(name, kind[known].sum(), kind.mean()) for name, kind in _kinds(votes)]
    names, found, shares = map(np.array, zip(*kinds, strict=True))
    chances = np.where(found < shares * known.sum() / 2, bdtr(found, known.sum(), shares), 1)
    if chances.min() * len(kinds) > _ANY_KIND:
        return None
    return f"its items' labels are {names[chances.argmin()]} than the others'"


def _kinds(votes: Floats) -> Iterator[tuple[str, Bools]]:
    """Yield sets of items, each with what the gold's labels would be without them."""
    mean = votes @ np.arange(votes.shape[1])
    traits = {
        ("higher", "lower"): mean,
        ("nearer the ends", "nearer the middle"): np.abs(mean - mean.mean()),
        ("less disputed", "more disputed"): votes.max(axis=1),
    }
    for (without_low, without_high), values in traits.items():
        ranks = _ranks(values)
        for share in _SHARES:
            yield without_low, ranks < share
            yield without_high, ranks > 1 - share


def _ranks(values: Floats) -> Floats:
    """Return midranks, from 0 to 1."""
    _, place, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[place] / len(values)
