"""The reference labels, as the second stage explains them."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.methods.reference import Model
from crowdgrade.models.pairs.terms import Difference
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.terms import Scale, Terms, Variables
from crowdgrade.results.for_arviz.observations import Observations, labelled
from crowdgrade.results.reference.replicas import Latent, latent_labels

_LABEL = "reference_label"  # its coordinates are positions among all the observations


class ReferenceObservations(Observations):
    """If the fit stores only some of the terms of the ``whole`` model, the others' effects are
    integrated out of each label alone."""

    def __init__(self, model: Model, whole: ReferenceSpec) -> None:
        self.model, self.whole = model, whole
        places = {_LABEL: np.flatnonzero(~model.features.is_judged)}
        self.seen = xr.DataArray(model.features.grade, places, _LABEL, "rating")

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
        return labelled(stored, all_terms(self.whole)), (x.simulate(rng) for x in labels)

    def log_prior(self) -> xr.Dataset:
        terms = all_terms(self.whole)
        return labelled(terms.log_priors(self.model.draws), terms)

    def _labels(self, chosen: Ints) -> Iterator[Latent]:
        model = self.model
        variance = np.zeros(len(model.draws["shift"]))
        for term in all_terms(self.whole):
            if term.name not in model.draws:
                assert isinstance(term.prior.scale, Scale)
                sides = 2 if isinstance(term, Difference) else 1
                variance += sides * model.draws[term.prior.scale.name] ** 2
        return latent_labels(model, chosen, variance)


def all_terms(spec: ReferenceSpec) -> Terms:
    return Terms(term for terms in vars(spec).values() for term in terms)
