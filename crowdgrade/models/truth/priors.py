"""The priors of the model of the true grade."""

import math
from dataclasses import asdict, dataclass
from numbers import Real

from crowdgrade.errors import InputError


@dataclass(frozen=True)
class TruthPriors:
    """How far the truth may lie from what the raters agree on. Each is the scale of a prior.

    Those of ``shift`` and ``slope`` are Student's t, since most crowds are near the truth and a few
    far off. The others are normal.

    Attributes
    ----------
    shift : float
        Of a bias that all raters share, as a multiple of how far they scatter on one item.
    slope : float
        Of the true grade's slope on each reading of the labels.
    noise : float
        Of the logarithm of the true grade's scatter about those readings.
    grade : float
        Of the log-odds by which a grade is commoner or rarer than the readings suggest.
    rater : float
        Of what one rater's labels say beyond the consensus.
    group : float
        The typical size of the raters' favour for a group, as a share of the scale's span.
    trust : float, optional
        Not a scale: the expected share of items for which the crowd model is right as it
        stands. By default the model chooses it.
    """

    shift: float = 0.48
    slope: float = 0.16
    noise: float = 0.25
    grade: float = 0.4
    rater: float = 0.3
    group: float = 0.08
    trust: float | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name == "trust" and value is None:
                continue
            most = 1 if name == "trust" else math.inf
            if not (isinstance(value, Real) and 0 < float(value) < most):
                kind = "between 0 and 1" if name == "trust" else "above 0"
                raise InputError(f"The prior {name} must be a number {kind}, not {value!r}.")
