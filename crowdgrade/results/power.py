"""How much to collect in order to tell two systems apart."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.tallies import spaced
from crowdgrade.data.wording import option
from crowdgrade.errors import InputError

_FEWEST, _MOST = 5, 10**7  # prompts
_LARGEST = 1e9  # of a difference or a standard deviation
_JUDGED = (1, 3, 10)  # prompts that the judges rate, for each that people do
_RATINGS = (1, 2, 3, 5)
_USEFUL = 0.1  # a correlation
_SOME_DRAWS = 50
_ENOUGH = 30  # degrees of freedom


class Outcomes(NamedTuple):
    """What a pilot fit knows of its items. The arrays are by item."""

    truths: Floats  # posterior draws of the true values, by (draw, item)
    noise: float  # the variance of one person's rating about the true value
    people: Floats  # the mean of the people's ratings, or NaN
    ratings: Floats  # how many ratings that is the mean of
    judges: Floats | None  # the mean of the judges' labels
    blocks: list[Ints]  # groupings, such as systems and prompts, whose effects cancel
    systems: int = 1  # how many systems one rating is of. A verdict on a pair is of two


@runtime_checkable
class Pilot(Protocol):
    level: Level

    def outcomes(self) -> Outcomes: ...


class Assumptions(NamedTuple):
    """What the precision of a difference depends on. :func:`power` describes each."""

    spread: float
    noise: float = 0.0
    correlation: float = 0.0

    def power(self, gap: float, level: Level, prompts: int, rated: int, ratings: int) -> float:
        """Return the probability of a clear lead for the better system, by PPI."""
        known = (self.spread * self.correlation) ** 2
        unknown = self.spread**2 - known + self.noise**2 / ratings
        error = math.sqrt(2 * (unknown / rated + known / prompts)) + 1e-300
        return float(stdtr(rated - 1, gap / error - stdtrit(rated - 1, level.clear)))


def power(
    pilot: Pilot | None = None,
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
        A fit with gold, reference raters or pairs. It supplies the assumptions that are not stated.
    difference : float
        The true difference between the systems' means, in the scale's numbers.
    power : float
        The probability wanted that the better system is found to be clearly ahead.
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
    if pilot is not None and not isinstance(pilot, Pilot):
        raise InputError("The pilot must be a fit. Open a saved one with crowdgrade.load.")
    if pilot is None and spread is None:
        raise InputError(f"Give a pilot fit, or state {option('spread')} and {option('noise')}.")
    given = {"spread": spread, "noise": noise, "correlation": correlation}
    stated = {name: value for name, value in given.items() if value is not None}
    _check(stated | {"difference": difference, "power": power}, prompts)
    bar = Level(level) if level is not None else Level() if pilot is None else pilot.level
    outcomes = None if pilot is None else pilot.outcomes()
    assumed = (Assumptions(0.0) if outcomes is None else from_pilot(outcomes))._replace(**stated)
    per_prompt = 2 if outcomes is None else 2 // outcomes.systems
    helped, rows = abs(assumed.correlation) >= _USEFUL, []
    for times in _JUDGED if helped and prompts is None else [1]:
        for ratings in _RATINGS if assumed.noise else [1]:
            low, high = _FEWEST, prompts or _MOST
            while low < high:
                rated = (low + high) // 2
                enough = assumed.power(difference, bar, prompts or times * rated, rated, ratings)
                low, high = (low, rated) if enough >= power else (rated + 1, high)
            study = prompts or times * low, low, ratings
            rows.append(
                (*study, per_prompt * low * ratings, assumed.power(difference, bar, *study))
            )
    names = ["prompts", "rated_prompts", "ratings_per_item", "human_ratings", "power"]
    table = pd.DataFrame(rows, columns=names)
    table.attrs = assumed._asdict() | {"level": bar.share}
    return table


def from_pilot(outcomes: Outcomes) -> Assumptions:
    """Measure each assumption in a fit's draws, with the effects of the blocks taken out.

    Where the people's labels show the whole variance well, the draws only divide it.
    """
    drawn, noise, people, ratings, judges, blocks, systems = outcomes
    truths = np.array([_within(drawn[s], blocks) for s in spaced(len(drawn), _SOME_DRAWS)])
    if _residual_df(blocks) < _FEWEST:
        raise InputError("The pilot has too few items in each group to show how they vary.")
    squares, correlation = np.mean([x @ x for x in truths]), 0.0
    if judges is not None:
        said = _within(judges, blocks)
        correlation = float(np.mean(truths @ said) / np.sqrt(squares * (said @ said) + 1e-300))
    variances, rated = np.array([squares / _residual_df(blocks), noise]), ratings > 0
    if (df := _residual_df(blocks := [codes[rated] for codes in blocks])) >= _ENOUGH:
        seen = np.sum(_within(people[rated], blocks) ** 2) / df
        variances *= seen / (variances @ [1, np.mean(1 / ratings[rated])] + 1e-300)
    # What one system gains in a verdict the other loses, which doubles the variance of each.
    spread, noise = np.sqrt(systems * variances).tolist()
    return Assumptions(spread, noise, correlation)


def _within(values: Floats, groupings: list[Ints]) -> Floats:
    for codes in groupings * 3:
        values = values - (np.bincount(codes, values) / np.bincount(codes).clip(1))[codes]
    return values


def _residual_df(groupings: list[Ints]) -> int:
    return len(groupings[0]) - 1 - sum(len(np.unique(codes)) - 1 for codes in groupings)


def _check(numbers: dict[str, Any], prompts: Any) -> None:
    ranges = {"difference": (1e-9, _LARGEST), "power": (0.1, 0.999), "correlation": (-1, 1)}
    for name, value in numbers.items():
        least, most = ranges.get(name, (0, _LARGEST))
        if not (isinstance(value, Real) and least <= cast(float, value) <= most):
            raise InputError(
                f"{option(name)} must be a number from {least:g} to {most:g}, not {value!r}."
            )
    if prompts is not None and not (
        isinstance(prompts, Integral) and _FEWEST <= int(prompts) <= _MOST
    ):
        raise InputError(
            f"{option('prompts')} must be from {_FEWEST} to {_MOST:,}, not {prompts!r}."
        )
