"""The priors of the model of the true grade."""

from dataclasses import asdict, dataclass
from numbers import Real

from crowdgrade.errors import InputError

LEAST_SCALE, _MOST = 1e-9, 1000  # At these a coefficient is as good as fixed, or free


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
        Of the true grade's slope on each feature of the labels.
    noise : float
        Of the logarithm of the true grade's standard deviation about the regression.
    grade : float
        Of the log-odds by which a grade is commoner or rarer than the features suggest.
    rater : float
        Of what one rater's labels say beyond the consensus.
    group : float
        The typical differential bias of the raters for a group, as a share of the span of a scale
        of five grades. It grows as the root of the span.
    trust : float, optional
        Not a scale: the prior mean of the mixture weight, which is the share of items for which the
        crowd model is right as it stands. By default the model chooses it.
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
            real = isinstance(value, Real)
            if name == "trust" and not (real and 0 < float(value) < 1):
                raise InputError(f"The prior trust must be between 0 and 1, not {value!r}.")
            if name != "trust" and not (real and LEAST_SCALE <= float(value) <= _MOST):
                raise InputError(
                    f"The prior {name} must be a number above 0, from {LEAST_SCALE:g} to "
                    f"{_MOST:,}, not {value!r}."
                )
