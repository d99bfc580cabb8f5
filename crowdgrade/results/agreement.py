"""How far raters agree, from the labels alone: Krippendorff's α, weighted κ and the ICC.

Each statistic is a function of sums over items, so leaving an item out is a subtraction. So each
is computed as an array: its value on all n items, followed by its n values without one of them.
"""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.level import COVERAGE, Level
from crowdgrade.data.ratings import Ratings, on_items, vote_counts
from crowdgrade.data.tallies import label_cells, per_item, per_worker
from crowdgrade.io.reading import read_ratings
from crowdgrade.results.jackknife import standard_error, sums
from crowdgrade.results.rater_sampling import error_variance_limits

_MAX_STEPS = 100  # of least squares, which keeps the time linear where raters barely overlap
_ZERO = 1e-12  # what rounding leaves of a variance that is zero, on a scale of length one


class _Row(NamedTuple):
    estimate: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    items: int = 0
    note: str = ""


def agreement(
    ratings: str | os.PathLike[str] | pd.DataFrame | Ratings,
    scale: Iterable[object] | None = None,
    *,
    level: float = COVERAGE,
    **options: Any,
) -> pd.DataFrame:
    """Measure how far the raters agree, without a fit. One is perfect, and zero is chance level.

    Parameters
    ----------
    ratings : Ratings, path or DataFrame
        Any rater may have rated any items. If there is only one worker, each label is taken to be
        from a different rater.
    level : float
        The probability that an interval holds.
    scale, **options
        As for :func:`read_ratings`.

    Returns
    -------
    pandas.DataFrame
        The rows are Krippendorff's ``ordinal alpha``, the ``quadratic kappa`` and ``linear kappa``
        over the whole scale (Cohen's for two raters, and Conger's for a complete panel of more),
        and the intraclass correlations ``ICC(1,1)``, ``ICC(A,1)``, ``ICC(C,1)``, ``ICC(1,k)``,
        ``ICC(A,k)`` and ``ICC(C,k)``. The columns are the ``estimate``, the ``lower`` and
        ``upper`` ends of an interval for these raters on more items like these, the number of
        ``items`` used, and a ``note`` that explains any NaN. The intervals of ``ICC(A,1)`` and
        ``ICC(A,k)`` allow for other raters too.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> table = cg.agreement(cg.simulate(200, 8).ratings)
    >>> table.loc[["ordinal alpha", "ICC(1,k)"], ["estimate", "lower", "upper"]].round(2)
                   estimate  lower  upper
    statistic
    ordinal alpha      0.61   0.56   0.65
    ICC(1,k)           0.89   0.86   0.90
    """
    tail, ratings = Level(level).tails[1], read_ratings(ratings, scale, **options)
    if np.count_nonzero(per_worker(ratings)) == 1:  # the raters are anonymous
        codes = (ratings.item_codes, np.arange(len(ratings)), ratings.grade_codes)
        ratings = Ratings(ratings.items, pd.RangeIndex(len(ratings)), ratings.scale, *codes)
    shared = on_items(ratings, _raters_per_item(ratings) > 1)
    rows = _alpha_rows(shared, tail) | _kappa_rows(shared, tail) | _icc_rows(shared, tail)
    return pd.DataFrame(rows.values(), pd.Index(rows, name="statistic"))


def _alpha_rows(ratings: Ratings, tail: float) -> dict[str, _Row]:
    if row := _undefined(ratings):
        return {"ordinal alpha": row}
    k = _harmonic_mean(_raters_per_item(ratings))
    return {"ordinal alpha": _summarise(_alpha(ratings), k, tail)}


def _kappa_rows(ratings: Ratings, tail: float) -> dict[str, _Row]:
    powers = {"quadratic kappa": 2, "linear kappa": 1}
    if row := _undefined(ratings):
        return dict.fromkeys(powers, row)
    steps = np.linspace(0, 1, len(ratings.scale))
    distance = abs(steps[:, None] - steps)
    labels = per_item(ratings)
    pairs, expected_pairs = _between_raters(ratings, np.ones_like(distance))
    rows = {}
    for name, power in powers.items():
        apart, expected_apart = _between_raters(ratings, distance**power)
        observed = sums(labels * apart / pairs) / sums(labels)
        kappa = 1 - _ratio(observed, expected_apart / expected_pairs)
        rows[name] = _summarise(kappa, _harmonic_mean(_raters_per_item(ratings)), tail)
    return rows


def _icc_rows(ratings: Ratings, tail: float) -> dict[str, _Row]:
    if row := _undefined(ratings):
        return {f"ICC({form},{size})": row for size in "1k" for form in "1AC"}
    first = _first_of_rater(ratings)
    cell = first.cumsum() - 1
    score = np.bincount(cell, _scores(ratings.scale)[ratings.grade_codes]) / np.bincount(cell)
    item, worker = ratings.item_codes[first], pd.factorize(ratings.worker_codes[first])[0]
    k = _harmonic_mean(np.bincount(item))
    del cell
    iccs, other_raters = _iccs(item, worker, score, tail)
    reason = "The labels vary too little, or too few raters share two items to show their bias."
    single = {form: _summarise(icc, k, tail, reason) for form, icc in iccs.items()}
    single["A"] = _widened(single["A"], other_raters, k)
    rows = {f"ICC({form},1)": row for form, row in single.items()}
    return rows | {f"ICC({form},k)": _for_mean(row, k) for form, row in single.items()}


def _alpha(ratings: Ratings) -> Floats:
    """Krippendorff's α. The ordinal distance is the squared difference of the grades' midranks.

    A rater's labels of one item share one vote, and are not paired with each other.
    """
    cell = _first_of_rater(ratings).cumsum() - 1
    weight, shape = 1 / np.bincount(cell)[cell], (len(ratings.items), len(ratings.scale))
    votes = sparse.coo_array((weight, (ratings.item_codes, ratings.grade_codes)), shape).toarray()
    raters = _raters_per_item(ratings)
    margins, total = sums(votes), sums(raters)
    rank = (margins.cumsum(axis=1) - margins / 2) / total[:, None] - 0.5

    again = weight < 1  # the labels of the raters who repeat, with a row for each rater and item
    _, first, row = np.unique(cell[again], return_index=True, return_inverse=True)
    item, places = ratings.item_codes[again][first], (row, ratings.grade_codes[again])
    repeats = sparse.coo_array((weight[again], places), (len(item), shape[1])).toarray()
    coincidences = (votes.T / (raters - 1)) @ votes - (repeats.T / (raters[item] - 1)) @ repeats
    laplacian = np.diag(coincidences.sum(axis=1)) - coincidences
    observed = ((rank @ laplacian) * rank).sum(axis=1)

    def disagreement(counts: Floats, ranks: Floats) -> Floats:
        weighted = counts * ranks
        return counts.sum(axis=1) * (weighted * ranks).sum(axis=1) - weighted.sum(axis=1) ** 2

    within = np.bincount(item, disagreement(repeats, rank[1:][item]), shape[0])
    observed[1:] -= (disagreement(votes, rank[1:]) - within) / (raters - 1)
    return 1 - _ratio(observed / total, (margins * rank**2).sum(axis=1) / (total - 1))


def _between_raters(ratings: Ratings, weight: Floats) -> tuple[Floats, Floats]:
    """Sum ``weight[label, label]`` over pairs of labels from different raters.

    The first result is for the pairs within each item. The second is for pairs on any items.
    """

    def over_pairs(counts: Floats) -> Floats:
        return np.einsum("ig,ig->i", counts @ weight, counts)

    n_grades, grade = len(weight), ratings.grade_codes
    cell = _first_of_rater(ratings).cumsum() - 1
    repeated = np.bincount(cell)[cell] > 1
    with_own = weight[grade, grade]
    if repeated.any():
        row = np.unique(cell[repeated], return_inverse=True)[1]
        counts = sparse.csr_array(
            (np.ones(len(row)), (row, grade[repeated])), (row[-1] + 1, n_grades)
        )
        with_own[repeated] = (counts @ weight)[row, grade[repeated]]
    own = per_item(ratings, with_own)

    cells = label_cells(ratings)
    given = np.bincount(cells, minlength=len(ratings.workers) * n_grades).reshape(-1, n_grades)
    with_rater = per_item(ratings, (given @ weight).ravel()[cells])
    same_rater = with_rater.sum() - np.append(0, 2 * with_rater - own)
    votes = vote_counts(ratings).astype(float)
    return over_pairs(votes) - own, over_pairs(sums(votes)) - same_rater


def _iccs(item: Ints, worker: Ints, score: Floats, tail: float) -> tuple[dict[str, Floats], Floats]:
    """The one-way, absolute and consistency ICC of one label, from one score a rater and item.

    The variances of items, raters and noise are those that give sums of squares their expected
    values. On a complete panel that is the usual analysis of variance. Otherwise the noise comes
    from least squares (Henderson's method III), since a rater who is dealt only good items would
    seem lenient by their mean label. The second result is the limits of the absolute ICC that
    the choice of raters alone would give.
    """
    score = score - score.mean()
    size, load = np.bincount(item).astype(float), np.bincount(worker)[worker]
    item_sum = np.bincount(item, score)
    n, squares = sums(size), sums(np.bincount(item, score**2))

    within_item = (squares - sums(item_sum**2 / size)) / sums(size - 1)  # raters + noise
    total = squares - sums(item_sum) ** 2 / n
    spread = n - sums(size**2) / n  # how many times the items' variance counts in the total
    one_way = _ratio(total - (n - 1) * within_item, spread)

    def mean_square(residual: Floats, df: int, lost: Floats | Ints) -> Floats:
        """Each item takes with it its residuals, scaled for leverage, and ``lost`` of the df."""
        taken = np.bincount(item, residual**2 * load / (load - 1).clip(1))
        return _ratio(residual @ residual - np.append(0, taken), df - np.append(0, lost))

    known = np.bincount(item, load > 1)  # each item's raters who also rated another
    about_rater = score - np.bincount(worker, score)[worker] / load
    within_rater = mean_square(about_rater, len(score) - worker.max() - 1, known)  # items + noise
    del about_rater
    residual, df = _two_way_residuals(item, worker, score)
    noise = mean_square(residual, df, (known - 1).clip(0)).clip(0)
    # Labels from one rater share a bias, which hides some of the items' variance from one_way.
    from_same_rater = (load - 1).sum() - np.append(0, np.bincount(item, 2 * (load - 1)))
    items = one_way + _ratio(from_same_rater / n * (within_item - noise), spread)
    errors = error_variance_limits(worker, residual, within_item[0] - noise[0], noise[0], tail)
    iccs = {
        "1": _ratio(one_way, one_way + within_item),
        "A": _ratio(items, items + within_item),
        "C": 1 - _ratio(noise, within_rater),
    }
    return iccs, _ratio(items[0], items[0] + errors)


def _two_way_residuals(item: Ints, worker: Ints, score: Floats) -> tuple[Floats, int]:
    """Fit an effect of each item and rater. Return the residuals and their degrees of freedom."""
    effect = np.stack([item, item[-1] + 1 + worker], axis=1, dtype=np.int32)
    uses = np.bincount(effect.ravel())
    links = sparse.csr_array((np.ones(len(item)), tuple(effect.T)), (len(uses), len(uses)))
    rank = len(uses) - connected_components(links, directed=False, return_labels=False)
    del links
    starts = np.arange(0, effect.size + 1, 2, dtype=np.int32)
    design = sparse.csr_array(((uses**-0.5)[effect.ravel()], effect.ravel(), starts))
    effects = lsqr(design, score, atol=1e-8, btol=1e-8, iter_lim=_MAX_STEPS)[0]
    return score - design @ effects, len(score) - rank


def _summarise(
    values: Floats, k: float, tail: float, reason: str = "The labels vary too little."
) -> _Row:
    """Make a jackknife interval that is symmetric in Fisher's z for k raters."""
    estimate, without = np.minimum(values[0], 1), values[1:]
    n = len(without)
    if np.isnan(estimate):
        return _Row(items=n, note=reason)
    if np.isnan(without).any():
        return _Row(estimate, items=n, note="No interval: the estimate rests on a single item.")
    error, df = standard_error(without)
    if error < 1e-9:
        return _Row(estimate, items=n, note="No interval: any item left out gives the same value.")
    floor = -1 / (k - 1)
    place = (estimate - floor) / (1 - floor)  # Fisher's z is half its logit, plus a constant
    if not _ZERO < place < 1 - _ZERO:
        return _Row(estimate, items=n, note="No interval: the estimate is at the end of its range.")

    reach = special.stdtrit(df, tail) * error / (1 - estimate) / place
    lower, upper = special.expit(special.logit(place) + np.array([-reach, reach]))
    return _Row(estimate, floor + (1 - floor) * lower, floor + (1 - floor) * upper, n)


def _widened(row: _Row, limits: Floats, k: float) -> _Row:
    """Add the distances to the ``limits`` to the interval's own, in quadrature on Fisher's z."""
    floor = -1 / (k - 1)
    places = (np.array([*row[:3], *np.sort(limits)]) - floor) / (1 - floor)
    estimate, *ends = special.logit(places.clip(_ZERO, 1 - _ZERO))
    reach = np.hypot(*np.nan_to_num(np.reshape(ends, (2, 2)) - estimate)) * [-1, 1]
    lower, upper = floor + (1 - floor) * special.expit(estimate + reach)
    return row if np.isnan(row.lower) else row._replace(lower=lower, upper=upper)


def _for_mean(row: _Row, k: float) -> _Row:
    """Step the ICC of one label up to that of the mean of k, by Spearman and Brown's formula."""
    single = np.array(row[:3])
    estimate, lower, upper = _ratio(k * single, 1 + (k - 1) * single)
    if np.isnan(estimate) and not np.isnan(row.estimate):
        return _Row(items=row.items, note="The items' mean labels vary too little.")
    if np.isnan(lower) and not np.isnan(row.lower):
        return _Row(estimate, items=row.items, note="No interval: it would have no lower end.")
    return row._replace(estimate=estimate, lower=lower, upper=upper)


def _undefined(ratings: Ratings) -> _Row | None:
    n = len(ratings.items)
    if n < 2:
        return _Row(items=n, note="Needs two items that each have two raters.")
    if np.ptp(ratings.grade_codes) == 0:
        return _Row(items=n, note="Every label is the same.")
    return None


def _first_of_rater(ratings: Ratings) -> Bools:
    """Mark one label for each rater of each item."""
    new_item = np.diff(ratings.item_codes, prepend=-1) != 0
    return new_item | (np.diff(ratings.worker_codes, prepend=-1) != 0)


def _raters_per_item(ratings: Ratings) -> Floats:
    return per_item(ratings, 1.0 * _first_of_rater(ratings))


def _scores(scale: pd.Index) -> Floats:
    """Numbers keep their spacing, and words are evenly spaced."""
    values = scale.to_numpy(float) if scale.dtype.kind in "iuf" else np.arange(len(scale))
    return (values - values.min()) / np.ptp(values)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > _ZERO, bottom, np.nan)


def _harmonic_mean(counts: Floats | Ints) -> float:
    return 1 / np.mean(1 / counts)
