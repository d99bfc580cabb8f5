"""Whether gold looks like a random sample of the items. Only then can it speak for the rest."""

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.wording import option

CHOSEN = (
    "It fixes its own items and informs the estimates of the raters, but it does not correct the "
    "other items for a bias that all raters share."
)
_UNLIKELY = 0.002
_FAR = 0.9  # standard deviations. The model extrapolates safely over smaller differences.
_FEWEST = 5


def judge_gold(ratings: Ratings, gold: Ints, stated: str) -> tuple[str | None, tuple[str, ...]]:
    """Return ``random``, ``chosen`` or, without gold, None. Also say what was noticed."""
    if not (gold >= 0).any():
        return None, ()
    if stated == "chosen":
        return stated, (f"The gold was chosen, as you said. {CHOSEN}",)
    if (sign := signs_of_choice(ratings, gold)) is None:
        return "random", ()
    if stated == "random":
        return stated, (f"The gold is taken to be random, as you said, although {sign}.",)
    remedy = f"If it was drawn by lot, give {option('gold_selection', 'random')}."
    return "chosen", (f"The gold does not look random: {sign}. {CHOSEN} {remedy}",)


def signs_of_choice(ratings: Ratings, gold: Ints) -> str | None:
    """Return what marks the gold as chosen, or None if it could well be random."""
    known = gold >= 0
    if known.sum() < _FEWEST or known.mean() > 0.9:
        return None
    votes = vote_counts(ratings) * 1.0
    votes /= votes.sum(axis=1, keepdims=True)
    return (
        _odd_grades(gold[known], votes.mean(axis=0))
        or _odd_labels(votes, known)
        or _avoided_grades(np.delete(votes, gold[known], axis=1).sum(axis=1), known)
    )


def _odd_grades(gold: Ints, shares: Floats) -> str | None:
    """Look for the usual patterns, which show however weak the raters are."""
    counts, n = np.bincount(gold, minlength=len(shares)), len(gold)
    # A false alarm costs little here: such gold could not say much of the other grades.
    if (counts > 0).sum() == 1 and (shares**n).sum() < 0.05:
        return "all of it has one grade"
    if not counts[1:-1].any() and shares[[0, -1]].sum() ** n < 0.01:
        return "it has only the lowest and the highest grade"
    log_chance = gammaln(n + 1) - gammaln(counts + 1).sum() - n * np.log(len(counts))
    if np.ptp(counts) == 0 and log_chance < np.log(2 * _UNLIKELY):
        return "it has exactly as many items of each grade"
    return None


def _odd_labels(votes: Floats, known: Bools) -> str | None:
    """Compare the gold items' labels with all items', by Hotelling's test."""
    mean = votes @ np.arange(votes.shape[1])
    traits = {
        ("lower", "higher"): mean,
        ("nearer the middle", "nearer the ends"): np.abs(mean - mean.mean()),
        ("more disputed", "less disputed"): votes.max(axis=1),
    }
    # Ranks keep a rare extreme item from deciding the test.
    ranks = np.column_stack([_mid_ranks(values) for values in traits.values()])
    gap, covariance = ranks[known].mean(axis=0) - ranks.mean(axis=0), np.cov(ranks.T, bias=True)
    distance = gap @ np.linalg.pinv(covariance, 1e-6, hermitian=True) @ gap
    rest = 1 - known.mean()
    if (
        distance <= (_FAR * rest) ** 2
        or chdtrc(len(gap), distance * known.sum() / rest) > _UNLIKELY
    ):
        return None
    gaps = gap / np.sqrt(covariance.diagonal()).clip(1e-9)
    worst = int(np.abs(gaps).argmax())
    return f"its items' labels are {list(traits)[worst][int(gaps[worst] > 0)]} than the others'"


def _avoided_grades(lacking: Floats, known: Bools) -> str | None:
    """``lacking`` is each item's share of labels in the grades that the gold does not have.

    Biased raters give such labels to gold items as often as to any. If the gold items have far
    fewer, the items that deserve those grades were left out.
    """
    error = lacking.std() * np.sqrt((1 - known.mean()) / known.sum())
    seen, usual = lacking[known].mean(), lacking.mean()
    if seen < usual / 2 and ndtr((seen - usual) / error) < 2 * _UNLIKELY:
        return "it lacks grades that the raters give to other items"
    return None


def _mid_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[place] / len(values)
