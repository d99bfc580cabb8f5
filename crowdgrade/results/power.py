"""How much to collect in order to tell two systems apart."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import COVERAGE, Level
from crowdgrade.data.tallies import per_item, spaced
from crowdgrade.data.wording import option
from crowdgrade.errors import InputError
from crowdgrade.models.decisions import grade_values
from crowdgrade.results.tables import Tables, label_noise, parts_of

_FEWEST, _MOST = 5, 10**7  # prompts
_JUDGED = (1, 3, 10)  # prompts that the judges rate, for each that people do
_RATINGS = (1, 2, 3, 5)
_USEFUL = 0.1  # a correlation
_SOME_DRAWS = 50
_ENOUGH = 30  # degrees of freedom


class Assumptions(NamedTuple):
    """What the precision of a difference depends on. :func:`power` describes each."""

    spread: float
    noise: float = 0.0
    correlation: float = 0.0

    def power(self, gap: float, level: Level, prompts: int, rated: int, ratings: int) -> float:
        """Return the chance of a clear lead for the better system, by the regression estimator."""
        known = (self.spread * self.correlation) ** 2
        unknown = self.spread**2 - known + self.noise**2 / ratings
        error = math.sqrt(2 * (unknown / rated + known / prompts)) + 1e-300
        return float(stdtr(rated - 1, gap / error - stdtrit(rated - 1, level.clear)))


def power(
    pilot: Any = None,
    *,
    difference: float,
    power: float = 0.8,
    prompts: int | None = None,
    spread: float | None = None,
    noise: float | None = None,
    correlation: float | None = None,
    level: float | None = None,
) -> pd.DataFrame:
    """List studies that would detect a difference between two systems that answer the same prompts.

    Parameters
    ----------
    pilot : Fit, optional
        A fit with gold or reference raters. It supplies the assumptions that are not stated.
    difference : float
        The true difference between the systems' means, in the scale's numbers.
    power : float
        The chance wanted that the better system is found to be clearly ahead.
    prompts : int, optional
        How many prompts there are, if that is settled.
    spread : float, optional
        The standard deviation of one system's true scores, beyond what the prompts explain.
    noise : float, optional
        That of one person's rating about the true score. It is zero for gold.
    correlation : float, optional
        That of the judges' mean label with the true score, within a system. Zero without judges.
    level : float, optional
        The level of the interval that must leave out zero: the pilot's, or else 0.9.

    Returns
    -------
    DataFrame
        A row for each study: its ``prompts``, the ``rated_prompts`` among them whose two answers
        people rate, the ``ratings_per_item``, the ``human_ratings`` in all, and its ``power``.
        Its ``attrs`` hold the assumptions.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> cg.power(difference=0.2, spread=0.6, noise=0.8).round(2)
       prompts  rated_prompts  ratings_per_item  human_ratings  power
    0      311            311                 1            622    0.8
    1      212            212                 2            848    0.8
    2      179            179                 3           1074    0.8
    3      153            153                 5           1530    0.8
    """
    if pilot is not None and not isinstance(pilot, Tables):
        raise InputError("The pilot must be a fit. Open a saved one with crowdgrade.load.")
    if pilot is None and spread is None:
        raise InputError(f"Give a pilot fit, or state {option('spread')} and {option('noise')}.")
    given = {"spread": spread, "noise": noise, "correlation": correlation}
    stated = {name: value for name, value in given.items() if value is not None}
    _check(stated | {"difference": difference, "power": power}, prompts)
    assumed = (Assumptions(0.0) if pilot is None else from_pilot(pilot))._replace(**stated)
    bar = Level(level or (COVERAGE if pilot is None else parts_of(pilot).level.share))
    helped, rows = abs(assumed.correlation) >= _USEFUL, []
    for times in _JUDGED if helped and prompts is None else [1]:
        for ratings in _RATINGS if assumed.noise else [1]:
            low, high = _FEWEST, prompts or _MOST
            while low < high:
                rated = (low + high) // 2
                enough = assumed.power(difference, bar, prompts or times * rated, rated, ratings)
                low, high = (low, rated) if enough >= power else (rated + 1, high)
            study = prompts or times * low, low, ratings
            rows.append((*study, 2 * low * ratings, assumed.power(difference, bar, *study)))
    names = ["prompts", "rated_prompts", "ratings_per_item", "human_ratings", "power"]
    table = pd.DataFrame(rows, columns=names)
    table.attrs = assumed._asdict() | {"level": bar.share}
    return table


def from_pilot(fit: Tables) -> Assumptions:
    """Measure each assumption in the fit's draws, with the groups and the prompts taken out.

    Where the people's labels show the whole variance well, the draws only divide it.
    """
    parts = parts_of(fit)
    metadata, people = parts.record.metadata, parts.people
    items = np.arange(len(people.items))
    groupings = [np.zeros_like(items) if metadata.group is None else metadata.group]
    if metadata.prompt is not None and metadata.prompt.max() < 0.6 * len(items):
        groupings.append(metadata.prompt)
    drawn = parts.truths(items)
    truths = np.array([_within(drawn[s], groupings) for s in spaced(len(drawn), _SOME_DRAWS)])
    if _freedom(groupings) < _FEWEST:
        raise InputError("The pilot has too few items in each group to show how they vary.")
    squares, correlation = np.mean([x @ x for x in truths]), 0.0
    if len(parts.judges):
        said = _within(parts.mean_labels, groupings)
        correlation = float(np.mean(truths @ said) / np.sqrt(squares * (said @ said) + 1e-300))
    variances = np.array([squares / _freedom(groupings), label_noise(fit)])

    n = per_item(people)[rated := parts.checked]
    if (freedom := _freedom(groupings := [codes[rated] for codes in groupings])) >= _ENOUGH:
        sums = per_item(people, grade_values(people.scale)[people.grade_codes])[rated]
        seen = np.sum(_within(sums / n, groupings) ** 2) / freedom
        variances *= seen / (variances @ [1, np.mean(1 / n)] + 1e-300)
    return Assumptions(math.sqrt(variances[0]), math.sqrt(variances[1]), correlation)


def _within(values: Floats, groupings: list[Ints]) -> Floats:
    for codes in groupings * 3:
        values = values - (np.bincount(codes, values) / np.bincount(codes).clip(1))[codes]
    return values


def _freedom(groupings: list[Ints]) -> int:
    return len(groupings[0]) - 1 - sum(len(np.unique(codes)) - 1 for codes in groupings)


def _check(numbers: dict[str, Any], prompts: Any) -> None:
    ranges = {"difference": (1e-9, math.inf), "power": (0.1, 0.999), "correlation": (-1, 1)}
    for name, value in numbers.items():
        least, most = ranges.get(name, (0, math.inf))
        if not (isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most):
            kind = "a positive number" if most == math.inf else f"from {least} to {most}"
            raise InputError(f"{option(name)} must be {kind}, not {value!r}.")
    if prompts is not None and not (isinstance(prompts, Integral) and int(prompts) >= _FEWEST):
        raise InputError(f"{option('prompts')} must be {_FEWEST} or more, not {prompts!r}.")
