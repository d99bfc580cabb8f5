"""What checks have found, and the one rule for calling a difference clear.

Every output shows the same list of findings, and every decision consults it.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.level import Level

Severity = Literal["error", "warning", "caution", "note"]
F = TypeVar("F", contravariant=True)
_MONTE_CARLO_ERRORS = 1.5  # by which an interval must clear zero, or another seed might not


@dataclass(frozen=True)
class Finding:
    """The result of one check.

    Attributes
    ----------
    code : str
        Names the check.
    severity : {"error", "warning", "caution", "note"}
        An error withholds every decision about its groups. A warning is of input that had no
        effect, a caution limits what the result means, and a note describes the result.
    message : str
    groups : tuple
        The groups that it concerns. Without any, it concerns the whole fit.
    between : bool
        Whether it concerns only comparisons between one of those groups and any other.
    """

    code: str
    severity: Severity
    message: str
    groups: tuple[Hashable, ...] = ()
    between: bool = False

    def concerns(self, first: Iterable[Hashable], second: Iterable[Hashable]) -> Bools:
        """Mark the comparisons, of each ``first`` group with its ``second``, that it bears on."""
        one, other = (pd.Index(names).isin(self.groups) for names in (first, second))
        return one ^ other if self.between else one | other | (not self.groups)

    def __str__(self) -> str:
        return self.message


class About(NamedTuple):
    """A check's message about some groups. One about the whole fit is only its text."""

    message: str
    groups: Iterable[Hashable] = ()
    between: bool = False


Statement = str | About


@dataclass(frozen=True)
class Check(Generic[F]):
    """A function of a fit that yields what it finds, and the code and severity to give that."""

    code: str
    severity: Severity
    function: Callable[[F], Iterable[Statement]]

    def __call__(self, fit: F) -> list[Finding]:
        found = (About(x) if isinstance(x, str) else x for x in self.function(fit))
        return [
            Finding(self.code, self.severity, x.message, (*x.groups,), x.between) for x in found
        ]


def check(severity: Severity) -> Callable[[Callable[[F], Iterable[Statement]]], Check[F]]:
    """Make a check of a function, whose name is then its code."""
    return lambda function: Check(function.__name__, severity, function)


def call_differences(
    differences: pd.DataFrame,
    level: Level,
    n_draws: int,
    errors: Iterable[Finding],
    sequential: Bools | bool = True,
) -> pd.DataFrame:
    """Add whether each difference is ``clear`` and, if it is not, the first ``reason``.

    The table's first two columns name the better group and the other. It has the ``lower`` and
    ``upper`` ends of their difference, from so many draws, and may have a design-based estimate.
    ``sequential`` marks those that pass the test for repeated looks.
    """
    first, second = (differences.iloc[:, side] for side in (0, 1))
    lower, width = differences["lower"], differences["upper"] - differences["lower"]
    objections = [(error.code.replace("_", " "), error.concerns(first, second)) for error in errors]
    objections += [
        ("interval includes zero", ~(lower > 1e-9)),
        ("design based estimate disagrees", is_contradicted(differences)),
        ("rests on the judges", rests_on_judges(differences)),
        ("within Monte Carlo error", lower <= monte_carlo_margin(width, n_draws, level)),
        ("repeated looks", ~np.broadcast_to(sequential, len(lower))),
    ]
    reasons, holds = zip(*objections, strict=True)
    reason = np.select(holds, reasons, "")
    return differences.assign(clear=reason == "", reason=reason)


def is_contradicted(differences: pd.DataFrame) -> Bools:
    """Mark the leads that people's own ratings do not bear out, without the model."""
    if "design_difference" not in differences:
        return np.zeros(len(differences), bool)
    return np.asarray(differences["design_difference"] <= 0)


def rests_on_judges(differences: pd.DataFrame) -> Bools:
    """Mark the leads for which the model extrapolates its trust in the judges.

    Where a group's ``leverage`` is high, no other group shows whether a gap in the judges' labels
    is real. So the design-based interval, scaled by the squared leverage, must leave out zero too.
    """
    if "leverage" not in differences:
        return np.zeros(len(differences), bool)
    gap, lower, leverage = (
        differences[x] for x in ("design_difference", "design_lower", "leverage")
    )
    return np.where(gap.isna(), leverage > 0.5, gap <= leverage**2 * (gap - lower))


def monte_carlo_margin(width: Floats | float, n_draws: int, level: Level) -> Floats | float:
    """Return how far another seed might move an end of an interval of this width.

    A quantile's standard error is √(p(1 − p)/n) over the density there, which is taken as normal.
    """
    p, z = level.clear, ndtri(level.clear)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * 2 * z
    return _MONTE_CARLO_ERRORS * width * np.sqrt(p * (1 - p) / n_draws) / density
