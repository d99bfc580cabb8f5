"""The labels, as the crowd model explains them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.tallies import grade_probabilities
from crowdgrade.errors import InputError
from crowdgrade.inference.conditionals import draw_dirichlet
from crowdgrade.inference.evidence import Evidence, normalise
from crowdgrade.inference.prediction import simulate_labels
from crowdgrade.methods.crowd_reader import CrowdReader, pooled
from crowdgrade.methods.interface import Method, Request
from crowdgrade.methods.registry import find_method
from crowdgrade.methods.settings import Settings
from crowdgrade.models.crowd.boundaries import FACTOR_NAMES, Boundaries
from crowdgrade.models.priors import Priors
from crowdgrade.results.for_arviz.gold import truth_log_prior
from crowdgrade.results.for_arviz.observations import Observations
from crowdgrade.storage.layout import Record

_LEAST = 1e-37  # single precision rounds the least likely answers to zero
_SOURCES = {  # the variables that make each prior, any of which a user may have replaced
    "confusion": {"confusion", "worker_concentration"},
    "prevalence": {"prevalence", "item_difficulty"},
}


def crowd_posterior(record: Record, method: Method) -> xr.Dataset | None:
    """Return the draws of the crowd model, which explains the labels. None for a baseline."""
    return method.crowd_posterior(record) if isinstance(method, CrowdReader) else None


def confusion_prior(record: Record) -> Floats:
    """Return the Dirichlet parameters by (worker, grade, label), without any prior counts."""
    constants = record.tree["constant_data"]
    return np.asarray(constants["worker_concentration"] * constants["confusion_shape"])


class CrowdLabels(Observations):
    """The hinge and the gold are potentials, and so in neither the likelihood nor the prior."""

    def __init__(self, record: Record, method: Method) -> None:
        if (crowd := crowd_posterior(record, method)) is None:
            raise InputError(
                f"{record.settings['model']} is a baseline, and has no draws for ArviZ."
            )
        self.record, self.ratings, self.crowd = record, record.ratings, crowd
        self.seen = record.tree["observed_data"].to_dataset()["rating"]
        self.draws = {str(name): pooled(x) for name, x in crowd.items()}
        self.rows = confusion_prior(record) + record.prior_counts
        self.concentration = record.settings.get("priors", {}).get("prevalence", 1.0)
        replaced = record.settings.get("replaced", ())
        self.ours = {name for name, sources in _SOURCES.items() if sources.isdisjoint(replaced)}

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
        if len(self.ours) < len(_SOURCES):
            return None
        n_items, n_grades = self.record.probabilities.shape
        draws, shares = {}, np.full((n, n_grades), 1 / n_grades)
        if "prevalence" in self.draws:
            shares = draw_dirichlet(rng, np.full(shares.shape, self.concentration))
            draws["prevalence"] = shares
        grades = np.array([rng.choice(n_grades, n_items, p=x) for x in shares], np.int8)
        confusion = np.array([draw_dirichlet(rng, self.rows).astype(np.float32) for _ in range(n)])
        draws |= {"true_grade": grades, "confusion": confusion}
        draws["grade_share"] = grade_probabilities(grades.T, n_grades)
        labels = map(partial(simulate_labels, rng, self.ratings), grades, confusion)
        return self._labelled({n: (self.crowd[n].dims[2:], x) for n, x in draws.items()}), labels

    def log_prior(self) -> xr.Dataset:
        """A Dirichlet's density is that of its log-odds, less a constant. A power then multiplies
        the labels that the prior is worth, and the many tiny chances do not drown the rest."""
        logs: dict[str, Any] = {}
        for name, weights in {"confusion": self.rows, "prevalence": self.concentration}.items():
            if name in self.ours and name in self.draws:
                each = [(weights * np.log(x.clip(_LEAST))).sum(axis=-1) for x in self.draws[name]]
                logs[name] = self.crowd[name].dims[2:-1], np.array(each)
        for factor in self._free_factors():
            values = self.draws[factor.name]
            if factor.prior == "normal":
                centre, penalties = factor.normal(self._penalty)
                density = np.log(penalties / np.pi) / 2 - penalties * (values - centre) ** 2
                logs[factor.name] = factor.dims, density
            elif factor.pull is not None:
                logs[factor.name] = factor.dims[1:], np.array([factor.lean(x) for x in values])
        if self.record.truth == "crowd":
            return self._labelled(logs)
        return self._labelled(logs).assign(truth_log_prior(self.record).data_vars)

    def by_item(self) -> xr.Dataset:
        if self.record.format > 1:  # format 1 stored values that include the hinge and the gold
            return self.record.tree["log_likelihood"].to_dataset().copy()
        evidence, confusion = Evidence(self.ratings), self.draws["confusion"].clip(_LEAST)
        shares = self.draws.get("prevalence", [None] * len(confusion))
        values = [normalise(x)[1] for x in map(evidence.log_likelihood, confusion, shares)]
        like = self.crowd["true_grade"]
        return like.copy(data=np.reshape(values, like.shape)).to_dataset(name="item_labels")

    @property
    def _penalty(self) -> float:
        return float(self.record.tree["constant_data"]["penalty"])

    def _free_factors(self) -> Boundaries:
        """The boundaries' priors are not stored. They follow from the labels and the settings."""
        record, settings = self.record, self.record.settings
        if self.draws.keys().isdisjoint(FACTOR_NAMES):
            return ()
        priors = Priors(**settings.get("priors", {"penalty": self._penalty}))
        asked = Settings(model=settings["model"], priors=priors)
        selection = settings.get("gold_selection"), ()
        request = Request(
            self.ratings, record.gold, record.prior_counts, asked, selection=selection
        )
        return find_method(asked.model).specify(request).free_factors

    def _labelled(self, values: dict[str, Any]) -> xr.Dataset:
        """Each value is its dimensions, and its pooled array."""
        group = xr.Dataset({name: (("sample", *dims), x) for name, (dims, x) in values.items()})
        return group.assign_coords({d: x for d, x in self.crowd.coords.items() if d in group.dims})
