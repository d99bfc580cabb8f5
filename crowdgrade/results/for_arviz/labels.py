"""The labels, as the crowd model explains them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.tallies import grade_probabilities
from crowdgrade.errors import InputError
from crowdgrade.inference.conditionals import draw_dirichlet
from crowdgrade.inference.prediction import simulate_labels
from crowdgrade.methods.draws import pooled
from crowdgrade.results.for_arviz.observations import Observations
from crowdgrade.storage.layout import Record

_LEAST = 1e-37  # single precision rounds the least likely answers to zero
# A user who replaced any of these has a prior that we cannot draw from.
_PRIORS = {"confusion", "worker_concentration", "prevalence", "item_difficulty"}


def confusion_prior(record: Record) -> Floats:
    """Return the Dirichlet parameters by (worker, grade, label), without any prior counts."""
    constants = record.tree["constant_data"]
    return np.asarray(constants["worker_concentration"] * constants["confusion_shape"])


class CrowdLabels(Observations):
    """The hinge and the gold are potentials, so the likelihood and predictions leave them out."""

    def __init__(self, record: Record) -> None:
        if (crowd := record.crowd_posterior) is None:
            raise InputError(
                f"{record.settings['model']} is a baseline, and has no draws for ArviZ."
            )
        self.record, self.ratings, self.crowd = record, record.ratings, crowd
        self.observed = record.tree["observed_data"].to_dataset()["rating"]
        self.draws = {str(name): pooled(x) for name, x in crowd.items()}

    def log_likelihood(self, chosen: Ints) -> Iterator[Floats]:
        ratings = self.ratings
        for s in chosen:
            cells = ratings.worker_codes, self.draws["true_grade"][s][ratings.item_codes]
            yield np.log(self.draws["confusion"][s][*cells, ratings.grade_codes].clip(_LEAST))

    def simulate(self, chosen: Ints, rng: np.random.Generator) -> Iterator[Ints]:
        grades, confusion = self.draws["true_grade"], self.draws["confusion"]
        return (simulate_labels(rng, self.ratings, grades[s], confusion[s]) for s in chosen)

    def sample_prior(
        self, n: int, rng: np.random.Generator
    ) -> tuple[xr.Dataset, Iterator[Ints]] | None:
        settings = self.record.settings
        if not _PRIORS.isdisjoint(settings.get("replaced", ())):
            return None
        n_items, n_grades = self.record.probabilities.shape
        draws, shares = {}, np.full((n, n_grades), 1 / n_grades)
        if "prevalence" in self.draws:
            concentration = settings.get("priors", {}).get("prevalence", 1.0)
            shares = draw_dirichlet(rng, np.full(shares.shape, concentration))
            draws["prevalence"] = shares
        grades = np.array([rng.choice(n_grades, n_items, p=x) for x in shares], np.int8)
        rows = confusion_prior(self.record) + self.record.prior_counts
        confusion = np.array([draw_dirichlet(rng, rows).astype(np.float32) for _ in range(n)])
        draws |= {"true_grade": grades, "confusion": confusion}
        draws["grade_share"] = grade_probabilities(grades.T, n_grades)
        labels = map(partial(simulate_labels, rng, self.ratings), grades, confusion)
        prior = xr.Dataset({v: (("sample", *self.crowd[v].dims[2:]), x) for v, x in draws.items()})
        coords = {dim: x for dim, x in self.crowd.coords.items() if dim in prior.dims}
        return prior.assign_coords(coords), labels

    def by_item(self) -> xr.Dataset:
        return self.record.tree["log_likelihood"].to_dataset().copy()
