"""The reference labels under each draw of the model: their likelihood, and replicates."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.methods.reference import Model


class Latent(NamedTuple):
    """Each label's normal distribution in one draw, in the units of the shared ``cutpoints``."""

    mean: Floats
    noise: Floats
    cutpoints: Floats

    def simulate(self, rng: np.random.Generator) -> Ints:
        return np.searchsorted(self.cutpoints, rng.normal(self.mean, self.noise))

    def expect(self, values: Floats) -> Floats:
        """Return the mean of the ``values`` that each label may stand for."""
        steps = zip(np.diff(values), self.cutpoints, strict=True)
        return values[0] + sum(step * ndtr((self.mean - cut) / self.noise) for step, cut in steps)

    def log_likelihood(self, grade: Ints) -> Floats:
        edges = np.r_[-np.inf, self.cutpoints, np.inf]
        low, high = ((edges[grade + up] - self.mean) / self.noise for up in (0, 1))
        low, high = np.minimum(low, -high), np.minimum(high, -low)  # the lower tail is precise
        whole = log_ndtr(high)
        return whole + np.log(-np.expm1(log_ndtr(low) - whole))


def latent_labels(
    model: Model, chosen: Iterable[int], variance: Callable[[int], Floats] | None = None
) -> Iterator[Latent]:
    """Yield the distribution of the same raters' labels of the same items, in ``chosen`` draws.

    Given a draw, ``variance`` returns each label's variance from effects that are integrated out.
    """
    features: Any = model.features
    spec, draws = model.spec, model.draws
    place, rater, cutpoints = features.place, features.rater, spec.cutpoints(draws)
    design, effects = spec.location.matrix(features, features.rated), spec.location.gather(draws)
    by_rater = {t.name: t.matrix(features, np.arange(len(place))) for t in spec.raters}

    def factor(name: str, s: int, level: Ints) -> Floats:
        return np.exp(draws[name][s])[level] if name in draws else np.ones(len(level))

    for s in chosen:
        own = draws["item_effect"][s] if "item_effect" in draws else 0
        mean = (design @ effects[s] + own)[place]
        mean -= sum(matrix @ draws[name][s] for name, matrix in by_rater.items())
        noise = factor("log_difficulty", s, place) / factor("log_consistency", s, rater)
        if variance is not None:
            noise = np.sqrt(noise**2 + variance(s))
        threshold_scale = factor("log_stretch", s, rater)
        yield Latent(mean / threshold_scale, noise / threshold_scale, cutpoints[s])
