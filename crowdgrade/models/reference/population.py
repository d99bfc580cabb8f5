"""What a new rater of the population would say of an item, in each draw of the model."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.models.reference.features import BY_RATER
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.terms import Variables


def normal_nodes(n: int) -> list[tuple[float, float]]:
    """Return the points and weights of Gauss–Hermite quadrature for a standard normal."""
    points, weights = hermegauss(n)
    return list(zip(points.tolist(), (weights / weights.sum()).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Population:
    """How raters vary. Every array has a row for each draw, as do the arguments of its methods.

    Severity and interactions are normal, and integrate out exactly. Consistency is integrated by
    quadrature, and a scaled cutpoint is taken to be normal, with its true mean and variance.

    Attributes
    ----------
    boundaries, cutpoint_variance : (draw, cutpoint) arrays
        A new rater's mean cutpoints, and their variances.
    severity, interaction, consistency : (draw, 1) arrays
        The variances of the first two, and the standard deviation of the logarithm of the last.
    """

    cutpoints: Floats
    cutpoint_variance: Floats
    severity: Floats
    interaction: Floats
    consistency: Floats

    @classmethod
    def of(cls, spec: ReferenceSpec, draws: Variables) -> Self:
        severity, consistency, thresholds = (
            spec.scale(name, draws)[:, None]
            for name in ("severity", "log_consistency", "log_stretch")
        )
        interactions = (t.scale(draws)[:, None] ** 2 for t in spec.raters if t.dim != BY_RATER)
        mean = (spec.cutpoints(draws) * np.exp(thresholds**2 / 2)).astype(severity.dtype)
        variance = mean**2 * np.expm1(thresholds**2)
        return cls(mean, variance, severity**2, sum(interactions, 0 * severity), consistency)

    def __getitem__(self, draws: slice | Ints) -> "Population":
        return Population(*(getattr(self, field.name)[draws] for field in fields(self)))

    def median(self, latent: Floats) -> Ints:
        """Return the position of the population's median label."""
        return sum((latent > cut[:, None] for cut in self.cutpoints.T), np.zeros(1, np.int8))

    def expect(self, values: Floats | Ints, latent: Floats, difficulty: Floats | float) -> Floats:
        """Return the mean over new raters of the ``values`` that their labels stand for."""
        total = np.full(latent.shape, values[0], latent.dtype)
        for point, weight in normal_nodes(3) if self.consistency.any() else [(0.0, 1.0)]:
            noise = (difficulty * np.exp(point * self.consistency)) ** 2
            noise = noise + self.severity + self.interaction
            for k, step in enumerate(np.diff(values).tolist()):
                cut, cutpoint_variance = self.cutpoints[:, [k]], self.cutpoint_variance[:, [k]]
                total += weight * step * ndtr((latent - cut) / np.sqrt(noise + cutpoint_variance))
        return total
