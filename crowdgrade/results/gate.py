"""Whether a new group is worse than an old one.

It is no worse if a drop of more than a margin is ruled out, and otherwise worse if it is clearly
behind. Any true difference is at least half a margin from one of those bars, so data can settle it.
"""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import find_ids
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.models.decisions import direction, grade_values
from crowdgrade.results.parts import Parts
from crowdgrade.results.tables import Tables, label_noise, parts_of

_MARGIN = 0.05  # of the span of the grades
_SETTLED = 0.8  # the chance of a verdict that more ratings are to give
_MOST_LABELS = 3  # further reference labels on an item
_FEWEST = 10  # rated items, to show which way the judges run
_UNRATED = (
    "No person rated random items of {}. The interval allows for the favour that judges usually "
    "show, but a system that was tuned to please them can still pass."
)


@dataclass(frozen=True, repr=False)
class Gate:
    """The ``verdict`` on a new group: "no worse", "worse" or "cannot tell". It prints its reasons.

    Attributes
    ----------
    difference, lower, upper : float
        How much nearer the top the new group's mean is than the old one's, with its interval.
    margin : float
    p_worse : float
        The probability that the new group is worse by more than the margin.
    more_ratings : dict
        If it cannot tell, how many more human ratings of each group to collect.
    p_settled : float
        The chance that those bring a verdict.
    """

    verdict: str
    difference: float
    lower: float
    upper: float
    margin: float
    p_worse: float
    more_ratings: dict[Any, int] = field(default_factory=dict)
    p_settled: float = math.nan
    lines: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def gate(fit: Tables, new: Any, old: Any, margin: float | None) -> Gate:
    parts = parts_of(fit)
    names, scale, level = parts.grouped_metadata.group_names, fit.ratings.scale, parts.level
    assert names is not None
    pair = find_ids(names, [new, old])
    if pair.min() < 0 or pair[0] == pair[1]:
        raise InputError(
            f"Name two different groups, not {quote(new)} and {quote(old)}. The fit has "
            f"{some(names, 20)}."
        )
    span = float(np.ptp(grade_values(scale)))
    margin = _MARGIN * span if margin is None else margin
    if not (isinstance(margin, Real) and 0 <= float(margin) < span):
        raise InputError(f"{option('margin')} must be from 0 up to {span:g}, not {margin!r}.")
    if not parts.outputs.models_shared_error:
        raise InputError(
            f"The intervals of {fit.settings['model']} are far too narrow for a gate. Fit again "
            "with the default model."
        )

    gaps = _gaps(parts, pair)
    (lower, upper), p_worse = level.ends(gaps).tolist(), float((gaps < -margin).mean())
    verdict = "no worse" if lower >= -margin else "worse" if upper < 0 else "cannot tell"
    doubts = [] if fit.diagnose().ok else [str(fit.diagnose())]
    if len(disputed := names[pair[parts.disputed[pair]]]):
        doubts.append(f"The model disagrees with the design-based estimate on {some(disputed)}.")
    if len(bare := names[_unrated(parts, pair)]) and _against_people(parts):
        doubts.append("The judges run against the people on the rated items.")
    more, p_settled = {}, math.nan
    if verdict == "cannot tell":
        more, p_settled = ratings_needed(fit, pair, margin)
        doubts.append(advice_on(more, p_settled))
    verdict = "cannot tell" if doubts else verdict
    answer = (
        f"{verdict.capitalize()}. {quote(new)} less {quote(old)} is {gaps.mean():+z.2f} ({level} "
        f"interval {lower:+z.2f} to {upper:+z.2f}), against a margin of {margin:g}."
    )
    figures = float(gaps.mean()), lower, upper, float(margin), p_worse, more, p_settled
    return Gate(
        verdict, *figures, (answer, *doubts, *[_UNRATED.format(some(bare))] * bool(len(bare)))
    )


def advice_on(more: dict[Any, int], chance: float) -> str:
    if not more:
        return "People have rated every item. Add prompts: crowdgrade power says how many."
    shares = " and ".join(f"{n:,} of {quote(name)}" for name, n in more.items())
    ratings = f"{count(sum(more.values()), 'more human rating')} of random items ({shares})"
    if chance >= _SETTLED:
        return f"About {ratings} would settle it, with a chance of {chance:.0%}."
    return (
        f"It may be a close call: even {ratings} would settle it with a chance of only "
        f"{chance:.0%}. Add prompts too: crowdgrade power says how many."
    )


def _unrated(parts: Parts, pair: Ints) -> Ints:
    """Return those of two groups of which no person rated random items."""
    group = parts.grouped_metadata.group
    assert group is not None
    seen = parts.checked & (parts.random_gold or parts.record.truth == "reference")
    return pair[~np.isin(pair, group[seen])]


def _against_people(parts: Parts) -> bool:
    """Whether the judges' correlation with the people is below zero by over a standard error."""
    if (n := parts.checked.sum()) < _FEWEST:
        return False
    people = parts.people
    spreads = np.cov(
        grade_values(people.scale)[people.grade_codes], parts.mean_labels[people.item_codes]
    )
    return bool(spreads[0, 1] < -np.sqrt(spreads[0, 0] * spreads[1, 1] / n))


def _gaps(parts: Parts, pair: Ints) -> Floats:
    return direction(parts.record.ratings.scale) * parts.groups.means[:, pair] @ np.array([1, -1])


def ratings_needed(fit: Tables, pair: Ints, margin: float) -> tuple[dict[Any, int], float]:
    """Return the fewest ratings of each group that are likely to bring a verdict, and that chance.

    The new ratings measure the groups' means over the items at hand. What they take from the
    variance of the difference is the variance of how far they move its estimate.
    """
    parts, noise, rows = parts_of(fit), label_noise(fit), []
    metadata, gaps = parts.grouped_metadata, _gaps(parts, pair)
    for group in pair:
        own = metadata.group == group
        free = np.flatnonzero(own & (~parts.checked | (noise > 0)))
        truths = parts.truths(free)
        doubt = np.mean((truths - truths.mean(axis=0)).var(axis=1)) if len(free) else 0.0
        rows.append((len(free), len(free) / own.sum(), doubt))
    size, share, doubt = np.array(rows).T
    most = size * (_MOST_LABELS if noise else 1)
    covariance = np.cov(parts.by_group(metadata, False).means[:, pair].T)
    pull, z = covariance @ np.array([1, -1]), ndtri(parts.level.clear)

    def chance(n: Floats) -> float:
        error = share**2 * (doubt * (1 - n / size.clip(1)).clip(0) + noise) / n.clip(1)
        error = np.diag(np.where(n > 0, error + 1e-12, 1e12))
        moved = np.clip(pull @ np.linalg.solve(covariance + error, pull), 1e-12, gaps.var())
        reach = z * np.sqrt(gaps.var() - moved)
        ends = np.array([-reach, reach - margin])  # between which an estimate settles nothing
        low, high = ndtr((ends - gaps.mean()) / np.sqrt(moved))
        return float(1 - max(high - low, 0))

    best = most
    for total in np.geomspace(10, max(most.sum(), 10), 30):
        splits = (np.array([x, 1 - x]) * total for x in (1, 0.75, 0.5, 0.25, 0))
        tried = max((np.minimum(5 * np.ceil(n / 5), most) for n in splits), key=chance)
        if chance(tried) >= _SETTLED:
            best = tried
            break
    amounts = zip(fit.groups.index[pair], best, strict=True)
    return {name: int(n) for name, n in amounts if n}, chance(best)
