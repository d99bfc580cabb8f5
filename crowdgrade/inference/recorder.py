"""Keeping what a fit needs from each draw, as it arrives.

PyMC's own trace would hold every variable for every draw, tuning included: 6.4 GB for the grades
of 100,000 items. The recorder averages each item's probabilities over all draws, keeps a few
summaries of each for diagnosis, and stores only as many complete draws as it is asked to.
"""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import coordinates, vote_counts
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.inference.running import Chain, Run, stack
from crowdgrade.inference.schedule import Schedule
from crowdgrade.models.crowd.spec import Point
from crowdgrade.models.truth.terms import Variables

_DIMS: dict[str, tuple[str, ...]] = {
    "item_labels": ("item",),
    "true_grade": ("item",),
    "confusion": ("worker", "grade", "answer"),
    "prevalence": ("grade",),
    "grade_share": ("grade",),
    "boundary_norm": ("boundary",),
}
_DROPPED_BITS = 14  # of a float32's 23, which leaves three significant digits
_LOG_STEP = 2.0**-7


def rounded(values: Floats) -> Floats:
    """Return single precision with a short mantissa, which halves a compressed file.

    A draw moves by at most one part in 1,000. It is rounded as it is recorded, so that a fit is
    the same before and after saving.
    """
    single = np.array(values, dtype=np.float32)
    bits = single.view(np.int32)
    bits += 1 << (_DROPPED_BITS - 1)
    bits &= -1 << _DROPPED_BITS
    return single


def unrounded(log_likelihood: xr.DataArray) -> xr.DataArray:
    """Spread recorded log likelihoods evenly over the step to which they were rounded.

    An item whose likelihood hardly varies is recorded with tied draws, and ArviZ refuses to fit a
    Pareto tail to those.
    """
    offsets = np.random.default_rng(0).uniform(-0.5, 0.5, log_likelihood.shape)
    return log_likelihood + _LOG_STEP * offsets


class Recorder:
    """Turns points of the model into the groups of a fit. Threads may share one."""

    def __init__(self, blocks: Conditionals) -> None:
        self.blocks, self.spec = blocks, blocks.spec
        self.coords = coordinates(self.spec.ratings)
        self.dims = _DIMS | {factor.name: factor.dims for factor in self.spec.free_factors}
        self.votes = vote_counts(self.spec.ratings).astype(np.int32)
        self.rows = np.arange(0, self.votes.size, self.votes.shape[1])

    def record(self, chain: Chain, point: Point, store: bool) -> None:
        """Add a draw to a chain. Its total is that of the items' conditional probabilities, whose
        average is the Rao–Blackwellised estimate of the posterior ones."""
        if isinstance(chain.total, float):
            chain.total = np.zeros(self.votes.shape)
        summaries = self._summaries(point, self.blocks.add_probabilities(point, chain.total))
        if store:
            values = self._variables(point) | {"grade_share": summaries["grade_share"]}
            chain.stored[len(chain.summaries)] = values
        chain.summaries.append(summaries)

    def probabilities(self, run: Run) -> Floats:
        """Return the posterior probabilities by (chain, item, grade)."""
        return np.array([chain.total / run.done.draws for chain in run.chains], dtype=np.float32)

    def groups(self, run: Run) -> dict[str, xr.Dataset]:
        """Return the groups of a fit. The run gives up its stored draws, to save memory."""
        positions = list(run.chains[0].stored)
        stored = self.label(run.pop_stored()).assign_coords(draw=np.array(positions))
        by_chain = {"probabilities": (("chain", "item", "grade"), self.probabilities(run))}
        return {
            "posterior": stored.drop_vars("item_labels"),
            "log_likelihood": stored[["item_labels"]],
            "monitor": self.label(run.monitor),
            "chains": self._with_coords(xr.Dataset(by_chain)),
        }

    def label(self, draws: Variables) -> xr.Dataset:
        named = {
            name: (("chain", "draw", *self.dims.get(name, ())), x) for name, x in draws.items()
        }
        return self._with_coords(xr.Dataset(named))

    def _with_coords(self, group: xr.Dataset) -> xr.Dataset:
        sizes = group.sizes.items()
        return group.assign_coords({d: self.coords.get(str(d), np.arange(n)) for d, n in sizes})

    def _variables(self, point: Point) -> Variables:
        likelihood = self.blocks.evidence.weigh(point["confusion"], point.get("prevalence"))
        # Its differences between draws are what count, so it is rounded to a fixed step.
        likelihood = np.rint(likelihood / _LOG_STEP) * _LOG_STEP
        values = {
            "item_labels": likelihood.astype(np.float32),
            "true_grade": point["true_grade"].astype(np.int8),
            "confusion": rounded(point["confusion"]),
        }
        if "prevalence" in point:
            values["prevalence"] = point["prevalence"]
        for factor in self.spec.free_factors:
            store = rounded if "worker" in factor.dims else np.float32
            values[factor.name] = np.asarray(store(factor.at(point)))
        return values

    def _summaries(self, point: Point, log_density: float) -> Variables:
        grades, (n_items, n_grades) = point["true_grade"], self.votes.shape
        correct = self.votes.take(self.rows + grades).sum()
        values = {
            "grade_share": np.bincount(grades, minlength=n_grades) / n_items,
            "label_accuracy": np.array(correct / len(self.spec.ratings)),
            "log_density": np.array(log_density),
        }
        for factor in self.spec.free_factors:
            if factor.prior == "normal":
                columns = factor.at(point).reshape(-1, n_grades - 1)
                values["boundary_norm"] = np.linalg.norm(columns, axis=0)
        return values


def record_points(blocks: Conditionals, trace: Iterable[Iterable[Point]]) -> dict[str, xr.Dataset]:
    """Return the groups for the points of an ordinary trace, all of which are stored."""
    recorder, chains = Recorder(blocks), []
    for points in trace:
        chains.append(chain := Chain())
        for point in points:
            recorder.record(chain, point, store=True)
    done = Schedule(draws=len(chains[0].summaries), chains=len(chains))
    return recorder.groups(Run(done, chains, stack([chain.summaries for chain in chains])))
