"""The choice of a group that is within a margin of the best, and whether it is settled."""

import json
import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from crowdgrade.conclusions import Finding
from crowdgrade.data.arrays import Floats
from crowdgrade.data.wording import printable

SETTLED = "settled"


@dataclass(frozen=True, repr=False, eq=False)
class Best:
    """The ``group`` that is likeliest to be within the ``margin`` of the best. It prints why.

    Attributes
    ----------
    probability : float
        The posterior probability of that.
    verdict : {"settled", "cannot tell"}
    rivals : tuple
        The groups that may yet be better by over the margin, the likeliest first.
    summary : str
        The answer in a sentence or two.
    findings : tuple of Finding
        The errors that withhold a decision.
    more_ratings : dict
        If it cannot tell, a forecast of the human ratings that each group still needs.
    p_settled : float
        The probability that those would settle it in one batch.
    """

    group: Hashable
    probability: float
    verdict: str
    margin: float
    rivals: tuple[Hashable, ...]
    summary: str
    findings: tuple[Finding, ...] = ()
    more_ratings: dict[Any, int] = field(default_factory=dict)
    p_settled: float = math.nan
    advice: str = ""

    def to_json(self) -> str:
        """Return the result for a program. A number that is not known is null."""
        fields = asdict(self) | {
            "p_settled": None if math.isnan(self.p_settled) else self.p_settled,
            "more_ratings": {str(name): n for name, n in self.more_ratings.items()},
        }
        return json.dumps(fields, indent=2, default=lambda x: np.asarray(x).item())

    def __repr__(self) -> str:
        lines = [self.summary, self.advice, *map(str, self.findings)]
        return printable("\n".join(filter(None, lines)))


def p_within(merit: Floats, margin: float) -> Floats:
    """Return each group's probability of being within a margin of the best. NaN is no group."""
    return (merit >= np.nanmax(merit, axis=1, keepdims=True) - margin - 1e-9).mean(axis=0)


def p_best(merit: Floats) -> Floats:
    """Return each group's probability of being the best. Groups that tie share a draw."""
    top = merit >= np.nanmax(merit, axis=1, keepdims=True) - 1e-9
    return (top / top.sum(axis=1, keepdims=True)).mean(axis=0)
