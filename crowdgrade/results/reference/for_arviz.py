"""The reference labels, as the second stage explains them."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import sparse

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.methods.reference import Model
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.terms import Scale, Term, Variables
from crowdgrade.results.for_arviz.observations import Observations, labelled
from crowdgrade.results.reference.replicas import Latent, latent_labels

_LABEL = "reference_label"  # its coordinates are positions among all the observations


class ReferenceObservations(Observations):
    """Two kinds of random effect are integrated out of each label's distribution.

    One is the terms of the ``whole`` model that the fit does not store. The other is any level that
    only one label has, such as the effect of an item that was rated once. Importance sampling
    cannot take that label out of its own effect, so leave-one-out would favour whichever model has
    the largest effects.
    """

    def __init__(self, model: Model, whole: ReferenceSpec) -> None:
        self.model, self.whole = model, whole
        places = {_LABEL: np.flatnonzero(~model.features.is_judged)}
        self.observed = xr.DataArray(model.features.grade, places, _LABEL, "rating")

    def log_likelihood(self, chosen: Ints) -> Iterator[Floats]:
        grade = self.model.features.grade
        return (labels.log_likelihood(grade) for labels in self._labels(chosen))

    def simulate(self, chosen: Ints, rng: np.random.Generator) -> Iterator[Ints]:
        return (labels.simulate(rng) for labels in self._labels(chosen))

    def sample_prior(self, n: int, rng: np.random.Generator) -> tuple[xr.Dataset, Iterator[Ints]]:
        draws: Variables = {}
        for terms in vars(self.whole).values():
            levels = (rng.random((n, len(x))) for x in (terms.mean, terms.scales))
            draws |= terms.name(*terms.quantiles(*levels))
        labels = latent_labels(Model(self.model.features, self.whole, draws), range(n))
        stored = {name: x for name, x in draws.items() if name in self.model.draws}
        return labelled(stored, self.whole.terms), (x.simulate(rng) for x in labels)

    def _labels(self, chosen: Ints) -> Iterator[Latent]:
        draws, integrated = dict(self.model.draws), []
        for term, design in self._random_effects():
            levels = np.ones(len(term), bool)
            if term.name in draws:
                levels = (design != 0).sum(axis=0) == 1
                draws[term.name] = draws[term.name] * ~levels
            integrated.append((term.scale(draws), design**2 @ levels))

        def variance(s: int) -> Floats:
            return np.sum([sd[s] ** 2 * weight for sd, weight in integrated], axis=0)

        return latent_labels(self.model._replace(draws=draws), chosen, variance)

    def _random_effects(self) -> Iterator[tuple[Term, sparse.csr_array]]:
        """Yield each normal random effect on the latent mean, and its (label, level) design."""
        features, whole = self.model.features, self.whole
        rows = [(t, features.item) for t in whole.location]
        rows += [(t, np.arange(len(features.item))) for t in whole.raters]
        for term, at in rows:
            if isinstance(term.prior.scale, Scale) and math.isinf(term.prior.df):
                yield term, term.matrix(features, at)
        items = whole.own["item_effect"]
        yield items, sparse.eye_array(len(items), format="csr")[features.place]
