"""Finding the numbers that may be codes for no answer, such as −1 or 99 among 1 to 10."""

import re

import numpy as np

from crowdgrade.data.arrays import Floats, Ints

_CONVENTIONAL = re.compile(r"[89]|6{2,}|7{2,}|8{2,}|9+[5-9]")
_MOST_CODES = 3  # at one end: don't know, refused and not applicable
_MANY = 21  # different scores, which make a slider
_Z = 4  # standard errors


def is_conventional(code: float) -> bool:
    """Tell whether a number is one that surveys and scripts use for no answer."""
    return code == -1 or bool(_CONVENTIONAL.fullmatch(f"{abs(code):g}"))


def missing_codes(scores: Floats) -> list[float]:
    """Return the values at the ends that stand apart from the rest as such codes do.

    They are conventional codes beyond a gap, one value far above all others, or a few negative
    numbers under a scale that is not centred on zero.
    """
    values = np.unique(scores[~np.isnan(scores)])
    high = _apart(values)
    low = -_apart(-values[: len(values) - len(high)][::-1])
    rest = values[len(low) : len(values) - len(high)]
    below = rest[rest < 0]
    is_few = 0 < len(below) <= min(_MOST_CODES, (rest > 0).sum() / 2) and not (below % 1).any()
    if is_few and not -rest[0] == rest[-1] > 1:
        low = np.append(low, below)
    return sorted([*low.tolist(), *high.tolist()])


def _apart(values: Floats) -> Floats:
    """Return the highest of the sorted values, if a wide gap parts them from the rest."""
    for n in range(min(_MOST_CODES, (len(values) + 1) // 3, len(values) - 2), 0, -1):
        rest, ends = values[:-n], values[-n:]
        gap, span, step = ends[0] - rest[-1], np.ptp(rest), np.median(np.diff(rest))
        if gap < max(span / 2, 3 * step):
            continue
        is_scale = len(rest) > _MANY or (len(rest) > 2 and np.diff(rest).min() <= 1)
        is_stray = is_scale and n == 1 and rest[0] >= 0 and gap > span
        if is_stray or all(end > 1 and is_conventional(end) for end in ends):
            return ends
    return values[:0]


def unrelated_codes(scores: Floats, item: Ints, worker: Ints) -> list[float]:
    """Return a lowest 0 or a highest 9 that says nothing about its item.

    An end grade goes with other labels that are at least as extreme as those beside the next
    grades. A code goes with average labels, and not with those of the far end, as an end grade
    does where some raters use the scale backwards. Raters who mostly give the value are left out.
    """
    known = ~np.isnan(scores)
    scores, item, worker = scores[known], item[known] + 1, worker[known] + 1
    found = []
    for code, sign in ((0.0, 1), (9.0, -1)):
        is_code, values = scores == code, sign * scores
        if not 5 <= is_code.sum() < len(scores) / 3 or values.min() != sign * code:
            continue
        others = np.bincount(item, ~is_code)[item] - ~is_code
        habit = np.bincount(worker, is_code)[worker] / np.bincount(worker)[worker]
        usable = (others > 0) & (habit <= 0.5)
        is_unanimous = (others == 0) & (np.bincount(item)[item] > 2)
        if is_unanimous[is_code].mean() > 0.25:  # raters agree on it, as they would on a grade
            continue
        mean = (np.bincount(item, values * ~is_code)[item] - values * ~is_code) / others.clip(1)
        if min((usable & is_code).sum(), (usable & ~is_code).sum()) < 5:
            continue
        is_next = ~is_code & (values <= np.quantile(values[usable & ~is_code], 0.1))
        at_code, at_next = mean[usable & is_code], mean[usable & is_next]
        sd = mean[usable].std()
        error = sd * np.sqrt(1 / len(at_code) + 1 / len(at_next))
        to_average, to_code = (x.mean() - at_next.mean() for x in (mean[usable], at_code))
        is_telling = to_average > _Z * sd / np.sqrt(len(at_next))
        is_average = to_code - to_average < max(3 * sd / np.sqrt(len(at_code)), 0.1 * sd)
        if is_telling and is_average and to_code > max(_Z * error, 0.6 * to_average):
            found.append(code)
    return found
