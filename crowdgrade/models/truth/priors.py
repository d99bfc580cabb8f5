"""The priors of the model of the true grade."""

import math
from dataclasses import asdict, dataclass
from numbers import Real

from crowdgrade.errors import InputError


@dataclass(frozen=True)
class TruthPriors:
    """How far the truth may lie from what the raters agree on."""

    shift: float = 0.15
    slope: float = 0.3
    noise: float = 0.4
    grade: float = 0.4
    rater: float = 0.25
    group: float = 0.1
    trust: float | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name == "trust" and value is None:
                continue
            most = 1 if name == "trust" else math.inf
            if not (isinstance(value, Real) and 0 < float(value) < most):
                kind = "between 0 and 1" if name == "trust" else "above 0"
                raise InputError(f"The prior {name} must be a number {kind}, not {value!r}.")
