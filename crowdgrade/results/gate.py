"""A non-inferiority test of a new group against an old one.

It is no worse if a drop of more than a margin is ruled out, and otherwise worse if it is clearly
behind. Any true difference is at least half a margin from one of those bars, so data can settle it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import find_ids
from crowdgrade.data.wording import count, option, printable, quote, some
from crowdgrade.errors import InputError
from crowdgrade.results.findings import Finding
from crowdgrade.results.groups import Groups

_MARGIN = 0.05  # of the span of the outcomes
_SETTLED = 0.8  # the probability of a decision that more ratings are to give
_MOST_LABELS = 3  # further reference labels on an item


class SamplingFrame(NamedTuple):
    """The items of two groups that people could still rate. Each array is by group."""

    size: Floats  # the number of those items
    share: Floats  # their share of the group
    variance: Floats  # of their true values, given what the fit knows of each
    noise: float  # the variance of one rating about the true value
    covariance: Floats  # the posterior covariance of the two means that those ratings measure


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
        The probability that those bring a decision.
    findings : tuple of Finding
        The fit's errors, warnings and cautions that concern the two groups.
    """

    verdict: str
    difference: float
    lower: float
    upper: float
    margin: float
    p_worse: float
    more_ratings: dict[Any, int] = field(default_factory=dict)
    p_settled: float = math.nan
    findings: tuple[Finding, ...] = ()
    lines: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return printable("\n".join(self.lines))


def gate(
    groups: Groups,
    findings: Iterable[Finding],
    frame: Callable[[Ints], SamplingFrame],
    new: Any,
    old: Any,
    margin: float | None,
) -> Gate:
    """Decide. ``frame`` gives what is left to rate of two groups, given their positions."""
    names, level, span = groups.names, groups.level, float(np.ptp(groups.outcomes))
    pair = find_ids(names, [new, old])
    if pair.min() < 0 or pair[0] == pair[1]:
        raise InputError(
            f"Name two different groups, not {quote(new)} and {quote(old)}. The fit has "
            f"{some(names, 20)}."
        )
    margin = _MARGIN * span if margin is None else margin
    if not (isinstance(margin, Real) and 0 <= float(margin) < span):
        raise InputError(f"{option('margin')} must be from 0 up to {span:g}, not {margin!r}.")

    gaps = groups.merit[:, pair] @ np.array([1, -1])
    (lower, upper), p_worse = level.ends(gaps).tolist(), float((gaps < -margin).mean())
    verdict = "no worse" if lower >= -margin else "worse" if upper < 0 else "cannot tell"
    caveats = tuple(x for x in findings if x.severity != "note" and x.concerns(names[pair]))
    more, p_settled, advice = dict[Any, int](), math.nan, []
    if verdict == "cannot tell":
        more, p_settled = ratings_needed(groups, pair, frame(pair), margin)
        advice.append(advice_on(more, p_settled))
    if any(finding.severity == "error" for finding in caveats):
        verdict = "cannot tell"
    answer = (
        f"{verdict.capitalize()}. {quote(new)} less {quote(old)} is {gaps.mean():+z.2f} ({level} "
        f"interval {lower:+z.2f} to {upper:+z.2f}), against a margin of {margin:g}."
    )
    figures = float(gaps.mean()), lower, upper, float(margin), p_worse, more, p_settled
    return Gate(verdict, *figures, caveats, (answer, *advice, *map(str, caveats)))


def advice_on(more: dict[Any, int], probability: float) -> str:
    if not more:
        return "People have rated every item. Add prompts: crowdgrade power says how many."
    shares = " and ".join(f"{n:,} of {quote(name)}" for name, n in more.items())
    ratings = f"{count(sum(more.values()), 'more human rating')} of random items ({shares})"
    if probability >= _SETTLED:
        return f"About {ratings} would settle it, with a probability of {probability:.0%}."
    return (
        f"It may be a close call: even {ratings} would settle it with a probability of only "
        f"{probability:.0%}. Add prompts too: crowdgrade power says how many."
    )


def ratings_needed(
    groups: Groups, pair: Ints, frame: SamplingFrame, margin: float
) -> tuple[dict[Any, int], float]:
    """Return the fewest ratings of each group that are likely to decide, and that probability.

    It is a normal preposterior analysis: what new ratings take from the variance of the difference
    is the variance of how far they move its estimate.
    """
    size, share, variance, noise, covariance = frame
    gaps, most = groups.merit[:, pair] @ np.array([1, -1]), size * (_MOST_LABELS if noise else 1)
    with_gap, z = covariance @ np.array([1, -1]), ndtri(groups.level.clear)

    def p_decided(n: Floats) -> float:
        error = share**2 * (variance * (1 - n / size.clip(1)).clip(0) + noise) / n.clip(1)
        error = np.diag(np.where(n > 0, error + 1e-12, 1e12))
        moved = np.clip(with_gap @ np.linalg.solve(covariance + error, with_gap), 1e-12, gaps.var())
        half_width = z * np.sqrt(gaps.var() - moved)
        ends = np.array([-half_width, half_width - margin])  # an estimate between is undecided
        low, high = ndtr((ends - gaps.mean()) / np.sqrt(moved))
        return float(1 - max(high - low, 0))

    best = most
    for total in np.geomspace(10, max(float(most.sum()), 10.0), 30):
        splits = (np.array([x, 1 - x]) * total for x in (1, 0.75, 0.5, 0.25, 0))
        tried = max((np.minimum(5 * np.ceil(n / 5), most) for n in splits), key=p_decided)
        if p_decided(tried) >= _SETTLED:
            best = tried
            break
    amounts = zip(groups.names[pair], best, strict=True)
    return {name: int(n) for name, n in amounts if n}, p_decided(best)
