"""Keeping what a fit needs from each draw, as it arrives.

PyMC's own trace would hold every variable for every draw, tuning included: 6.4 GB for the grades
of 100,000 items. The recorder averages each item's probabilities over all draws, keeps a few
summaries of each for diagnosis, and stores only as many whole draws as it is asked to.
"""

from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.data.ratings import coordinates
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.models.crowd.spec import Point

Values = dict[str, tuple[tuple[str, ...], Any]]


class _Trace:
    """Arrays by chain and draw, allocated when their first value arrives."""

    def __init__(self, chains: int, draws: np.ndarray) -> None:
        self.coords = {"chain": np.arange(chains), "draw": draws}
        self.variables: Values = {}

    def record(self, chain: int, position: int, values: Values) -> None:
        for name, (dims, value) in values.items():
            if name not in self.variables:
                shape = (*map(len, self.coords.values()), *value.shape)
                self.variables[name] = ((*self.coords, *dims), np.empty(shape, value.dtype))
            self.variables[name][1][chain, position] = value

    def to_dataset(self, coords: dict[str, Any]) -> xr.Dataset:
        dataset = xr.Dataset(self.variables, self.coords)
        return dataset.assign_coords({dim: coords[dim] for dim in coords if dim in dataset.dims})


class Recorder:
    """A callback for ``pm.sample``, which runs in the parent process."""

    def __init__(
        self, blocks: Conditionals, chains: int, tune: int, draws: int, thin: int, parallel: bool
    ) -> None:
        self.blocks, self.tune, self.draws, self.thin = blocks, tune, draws, thin
        self.parallel = parallel
        self.seen = np.zeros(chains, dtype=int)
        self.probabilities = np.zeros((chains, blocks.evidence.n_items, blocks.evidence.n_grades))
        self.monitor = _Trace(chains, np.arange(draws))
        self.posterior = _Trace(chains, np.arange(0, draws, thin))
        self.log_likelihood = _Trace(chains, np.arange(0, draws, thin))

    @property
    def complete(self) -> bool:
        return bool((self.seen == self.tune + self.draws).all())

    def __call__(self, trace: Any, draw: Any) -> None:
        chain = draw.chain
        if not self.parallel and (self.seen[:chain] < self.tune + self.draws).any():
            raise KeyboardInterrupt  # PyMC took Ctrl-C to mean "go on to the next chain"
        if (index := self.seen[chain] - self.tune) >= 0:
            point = {name: x for name, x in draw.point.items() if name != "item_difficulty"}
            probabilities, log_density = self.blocks.grade_probabilities(point)
            self.probabilities[chain] += probabilities
            self.monitor.record(chain, index, self._summaries(point, log_density.sum()))
            if index % self.thin == 0:
                self.posterior.record(chain, index // self.thin, self._variables(point))
                by_item: Values = {"item_labels": (("item",), log_density.astype(np.float32))}
                self.log_likelihood.record(chain, index // self.thin, by_item)
        self.seen[chain] += 1

    def groups(self) -> dict[str, xr.Dataset]:
        """Return the recorded groups, and each chain's mean item probabilities."""
        coords = coordinates(self.blocks.spec.ratings)
        means = (self.probabilities / self.draws).astype(np.float32)
        return {
            "posterior": self.posterior.to_dataset(coords),
            "log_likelihood": self.log_likelihood.to_dataset(coords),
            "monitor": self.monitor.to_dataset(coords),
            "chains": xr.Dataset(
                {"probabilities": (("chain", "item", "grade"), means)},
                {"chain": np.arange(len(means)), "item": coords["item"], "grade": coords["grade"]},
            ),
        }

    def _shares(self, point: Point) -> np.ndarray:
        grades = point["true_grade"]
        return np.bincount(grades, minlength=self.blocks.evidence.n_grades) / len(grades)

    def _variables(self, point: Point) -> Values:
        values: Values = {
            "true_grade": (("item",), point["true_grade"].astype(np.int8)),
            "grade_share": (("grade",), self._shares(point)),
            "confusion": (("worker", "grade", "answer"), point["confusion"].astype(np.float32)),
        }
        if "prevalence" in point:
            values["prevalence"] = (("grade",), point["prevalence"])
        for factor in self.blocks.spec.free_factors:
            values[factor.name] = (factor.dims, factor.at(point).astype(np.float32))
        return values

    def _summaries(self, point: Point, log_density: np.floating) -> Values:
        ratings = self.blocks.spec.ratings
        correct = point["true_grade"].take(ratings.item_codes) == ratings.grade_codes
        values: Values = {
            "grade_share": (("grade",), self._shares(point)),
            "label_accuracy": ((), np.float64(np.count_nonzero(correct) / len(correct))),
            "log_density": ((), log_density),
        }
        for factor in self.blocks.spec.free_factors:
            if factor.prior == "normal":
                columns = factor.at(point).reshape(-1, len(ratings.scale) - 1)
                values["boundary_norm"] = (("boundary",), np.linalg.norm(columns, axis=0))
        return values
