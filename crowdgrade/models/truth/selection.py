"""Whether gold looks like a random sample of the items, within each group that has any.

The test is the Bayes factor of a selection model against random sampling, given each group's number
of gold items. The probability of selection may depend on an item's labels, or on its true grade.
"""

from functools import lru_cache

import numpy as np
from scipy.special import comb, expit, gammaln, logsumexp, ndtri

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.wording import option

CHOSEN = (
    "It fixes its own items and informs the estimates of the raters, but it does not correct the "
    "other items for a bias that all raters share."
)
_THRESHOLD, _FEWEST = np.log(8), 5  # the Bayes factor and the sample that can reject randomness
_MOST = 100  # gold grades. With more, any misfit of their model would count as evidence
_BINS, _DRAWS = 25, 4096


def judge_gold(
    ratings: Ratings, gold: Ints, stated: str, group: Ints | None = None
) -> tuple[str | None, tuple[str, ...]]:
    """Return ``random``, ``chosen`` or, without gold, None. Also say what was noticed."""
    if not len(grades := gold[gold >= 0]):
        return None, ()
    if stated == "chosen":
        return stated, (f"The gold was chosen, as you said. {CHOSEN}",)
    if sign := signs_of_choice(ratings, gold, group):
        if stated == "random":
            return stated, (f"The gold is taken to be random, as you said, although {sign}.",)
        remedy = f"If it was drawn at random, give {option('gold_selection', 'random')}."
        return "chosen", (f"The gold does not look random: {sign}. {CHOSEN} {remedy}",)
    varied = np.ptp(grades) and {*grades} != {0, max(len(ratings.scale) - 1, 2)}
    warning = (
        "The gold is taken to be random, although it has only one grade or only the two ends of "
        "the scale. It will pull all items towards its grades, so if it was not drawn at random, "
        f"give {option('gold_selection', 'chosen')}."
    )
    return "random", () if varied or stated == "random" or len(grades) < _FEWEST else (warning,)


def selection_by_labels(ratings: Ratings, sampled: Bools, group: Ints | None = None) -> str | None:
    """Return how the labels of the ``sampled`` items differ from those of their groups, or None.

    Each alternative has weights w that favour one end of a summary of the labels. Under random
    sampling, its likelihood ratio ∏ wᵢ / (the mean of w in i's group) has a mean of at most 1.
    """
    if sampled.sum() < _FEWEST:
        return None
    votes, group = _votes_and_groups(ratings, group)
    mean, sizes = votes @ np.arange(votes.shape[1]), np.bincount(group, sampled)
    rate = (sizes / sizes.sum() / np.bincount(group))[group]
    summaries = {
        ("higher", "lower"): mean,
        ("nearer the ends", "nearer the middle"): np.abs(mean - mean @ rate),
        ("less disputed", "more disputed"): votes.max(axis=1),
    }
    steps = expit(20 * (np.linspace(0, 1, _BINS) - np.c_[[0.15, 0.3, 0.5, 0.7, 0.85]]))
    rising, ratios = np.concatenate([least + (1 - least) * steps for least in (0.01, 0.2)]), {}
    for names, values in summaries.items():
        place = np.unique(values.round(9), return_inverse=True)[1]
        tied = np.bincount(place, rate)
        bins = ((tied.cumsum() - tied / 2) * (_BINS - 1e-6)).astype(int)[place]  # by midrank
        for name, w in zip(names, (rising, rising[:, ::-1]), strict=True):
            ratios[name] = np.log(w)[:, bins[sampled]].sum(1) - np.log(w @ _by(bins, group)) @ sizes
    table = np.array([*ratios.values()])
    sign = f"its items' labels are {[*ratios][table.max(axis=1).argmax()]} than the others'"
    return sign if logsumexp(table, b=1 / table.size) > _THRESHOLD else None


def signs_of_choice(ratings: Ratings, gold: Ints, group: Ints | None = None) -> str | None:
    """Return what marks the gold as chosen: its labels, or else choice-based sampling by grade."""
    rng, n_grades = np.random.default_rng(0), len(ratings.scale)
    items = rng.permutation(np.flatnonzero(gold >= 0))[: min(_MOST, (gold < 0).sum())]
    if (sign := selection_by_labels(ratings, gold >= 0, group)) or (n := len(items)) < _FEWEST:
        return sign
    votes, group = _votes_and_groups(ratings, group)
    mean, counts = votes @ np.linspace(0, 1, n_grades), np.bincount(gold[items], None, n_grades)
    bins, (seen, sizes) = np.rint(mean * (_BINS - 1)).astype(int), np.unique_counts(group[items])
    q, strata = _prior_draws(mean.mean(), n_grades), _by(bins, group)[:, seen]
    random = np.log(q[gold[items], :, bins[items]]).sum(axis=0)
    # Grades were chosen within the groups, or across them, which must also explain the `sizes`.
    shares = q @ strata @ sizes / n
    totals = np.einsum("k,kd,kdb->db", counts / n, 1 / shares, q) @ strata
    within = -counts @ np.log(shares) - np.log(totals) @ sizes
    across = -counts @ np.log(q @ _by(bins, 0 * group)[:, 0]) - _log_design(group, seen, sizes)
    chosen = logsumexp(random + np.stack([within, across]), b=0.5) + _log_prior(counts)
    sign = "some grades are more common in it than the labels and a shared bias can explain"
    needed = _THRESHOLD + np.log(max(20 / n, 1))  # a small random sample often lacks rare grades
    return sign if chosen - logsumexp(random) > needed else None


def _log_design(group: Ints, seen: Ints, sizes: Ints) -> float:
    """Return the log Bayes factor of a stratified design with these sizes against a simple one."""
    n, s, shares = sizes.sum(), len(seen), np.bincount(group) / len(group)
    splits = comb(s, n % s) if np.ptp(sizes) < 2 else comb(n - 1, s - 1)
    simple = gammaln(n + 1) + (sizes * np.log(shares[seen]) - gammaln(sizes + 1)).sum()
    return max(-np.log([comb(len(shares), s), splits]).sum() - simple, 0)


@lru_cache(maxsize=1)
def _prior_draws(centre: float, n_grades: int) -> Floats:
    """Draw P(grade | mean label) by (grade, draw, bin): an ordered logit on 0..1, with outliers."""
    from scipy.stats import qmc, t  # slow to import

    z = ndtri(uniform := qmc.Sobol(n_grades + 3, seed=0).random(_DRAWS).T[..., None])
    slope, outliers = 1.075 * np.exp(0.7 * z[1]), 0.003 * np.exp(2 * z[3])
    # The flatter the slope, the larger the raters' shared bias and the noise are likely to be.
    shift, noise = np.exp(-0.3 * z[1]) * [0.15 * t.ppf(uniform[0], 3), 0.12 * np.exp(0.7 * z[2])]
    cutpoints = np.sort(np.arange(0.5, n_grades - 1)[:, None, None] + 0.3 * z[4:], axis=0)
    latent = centre + shift + slope * (np.linspace(0, 1, _BINS) - centre)
    below = expit((cutpoints / (n_grades - 1) - latent) / noise)
    return (np.diff(below, axis=0, prepend=0, append=1) + outliers / n_grades) / (1 + outliers)


def _log_prior(counts: Ints) -> float:
    """Return log P(grades) for chosen gold: a run of grades, only or mostly the ends, or quotas."""
    k = np.arange(len(counts))
    low, high = (x[:, None] for x in np.triu_indices(len(k)))
    runs, ends = np.where((low <= k) & (k <= high), 2, 0.02), k % k[-1] == 0
    alpha = np.vstack([runs, np.where(ends, 0.5, 0.002), np.where(ends, 5, 1), 0 * k + 100])
    short, total = 1 / (1 + high - low).ravel(), alpha.sum(axis=1)
    logp = (gammaln(alpha + counts) - gammaln(alpha)).sum(axis=1)  # Dirichlet-multinomial
    logp += gammaln(total) - gammaln(total + counts.sum())
    return float(logsumexp(logp, b=[*(0.4 * short / short.sum()), 0.4, 0.1, 0.1]))


def _votes_and_groups(ratings: Ratings, group: Ints | None) -> tuple[Floats, Ints]:
    votes = vote_counts(ratings)
    codes = np.zeros(len(votes), int) if group is None else np.unique_inverse(group)[1]
    return votes / votes.sum(axis=1, keepdims=True), codes


def _by(bins: Ints, group: Ints) -> Floats:
    """Return the share of each group's items that falls in each bin, by (bin, group)."""
    counts = np.bincount(group * _BINS + bins, None, (group.max() + 1) * _BINS).reshape(-1, _BINS)
    return counts.T / counts.sum(axis=1)
