"""Keeping what a fit needs from each draw, as it arrives.

PyMC's own trace would hold every variable for every draw, tuning included: 6.4 GB for the grades
of 100,000 items. The recorder averages each item's probabilities over all draws, keeps a few
summaries of each for diagnosis, and stores only as many whole draws as it is asked to.
"""

import mmap
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import coordinates, vote_counts
from crowdgrade.data.tallies import spaced
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.models.crowd.spec import Point

Values = dict[str, tuple[tuple[str, ...], np.ndarray]]
_DROPPED_BITS = 14  # of a float32's 23, which leaves three significant digits
_LOG_STEP = 2.0**-7
_LARGE_BYTES = 100_000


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


def _set_apart(array: np.ndarray) -> np.ndarray:
    """Move a large array off the heap, which keeps what is freed and so would hold it twice."""
    if array.nbytes < _LARGE_BYTES:
        return array
    apart = np.ndarray(array.shape, array.dtype, mmap.mmap(-1, array.nbytes))
    apart[...] = array
    return apart


@dataclass(eq=False)
class Chain:
    """Consecutive draws of one chain: the sum of their item probabilities, their summaries, and
    some of them whole, by their position."""

    probabilities: Floats
    summaries: list[Values] = field(default_factory=list)
    whole: dict[int, Values] = field(default_factory=dict)

    def extend(self, later: "Chain") -> None:
        self.whole |= {len(self.summaries) + index: x for index, x in later.whole.items()}
        self.summaries += later.summaries
        self.probabilities += later.probabilities

    def thin(self, most: int) -> None:
        positions = list(self.whole)
        self.whole = {positions[n]: self.whole[positions[n]] for n in spaced(len(positions), most)}


class Recorder:
    """Turns points of the model into the groups of a fit. Threads may share one."""

    def __init__(self, blocks: Conditionals) -> None:
        self.blocks, self.spec = blocks, blocks.spec
        self.coords = coordinates(self.spec.ratings)
        self.votes = vote_counts(self.spec.ratings).astype(np.int32)
        self.rows = np.arange(0, self.votes.size, self.votes.shape[1])

    def new_chain(self) -> Chain:
        return Chain(np.zeros(self.votes.shape))

    def record(self, chain: Chain, point: Point, stored: Container[int]) -> None:
        """Add a draw to a chain, whole if its position is among the ``stored``."""
        index = len(chain.summaries)
        log_density = self.blocks.add_probabilities(point, chain.probabilities)
        chain.summaries.append(self._summaries(point, log_density))
        if index in stored:
            values = self._variables(point) | {"grade_share": chain.summaries[-1]["grade_share"]}
            chain.whole[index] = {n: (dims, _set_apart(x)) for n, (dims, x) in values.items()}

    def progress(self, chains: Sequence[Chain]) -> dict[str, xr.Dataset]:
        """Return the groups that the diagnosis reads."""
        draws = len(chains[0].summaries)
        means = np.array([chain.probabilities / draws for chain in chains], dtype=np.float32)
        probabilities = {"probabilities": (("chain", "item", "grade"), means)}
        return {
            "monitor": self._stack([list(chain.summaries) for chain in chains], range(draws)),
            "chains": self._label(xr.Dataset(probabilities, {"chain": np.arange(len(chains))})),
        }

    def groups(self, chains: Sequence[Chain]) -> dict[str, xr.Dataset]:
        """Return all the groups. The chains give up their whole draws, to save memory."""
        stored = list(chains[0].whole)
        whole = self._stack([[chain.whole.pop(n) for n in stored] for chain in chains], stored)
        return {
            "posterior": whole[[name for name in whole if name != "item_labels"]],
            "log_likelihood": whole[["item_labels"]],
            **self.progress(chains),
        }

    def _stack(self, chains: list[list[Values]], draws: Sequence[int]) -> xr.Dataset:
        """Move the chains' values into arrays by chain and draw, which empties the lists."""
        arrays = {
            name: (("chain", "draw", *dims), np.empty((len(chains), len(draws), *x.shape), x.dtype))
            for name, (dims, x) in chains[0][0].items()
        }
        for number, chain in reversed(list(enumerate(chains))):
            while chain:
                for name, (_, value) in chain.pop().items():
                    arrays[name][1][number, len(chain)] = value
        return self._label(
            xr.Dataset(arrays, {"chain": np.arange(len(chains)), "draw": np.array(draws)})
        )

    def _label(self, group: xr.Dataset) -> xr.Dataset:
        return group.assign_coords({dim: x for dim, x in self.coords.items() if dim in group.dims})

    def _variables(self, point: Point) -> Values:
        likelihood = self.blocks.evidence.weigh(point["confusion"], point.get("prevalence"))
        # Its differences between draws are what count, so it is rounded to a fixed step.
        likelihood = np.rint(likelihood / _LOG_STEP) * _LOG_STEP
        values: Values = {
            "item_labels": (("item",), likelihood.astype(np.float32)),
            "true_grade": (("item",), point["true_grade"].astype(np.int8)),
            "confusion": (("worker", "grade", "answer"), rounded(point["confusion"])),
        }
        if "prevalence" in point:
            values["prevalence"] = (("grade",), point["prevalence"])
        for factor in self.spec.free_factors:
            store = rounded if "worker" in factor.dims else np.float32
            values[factor.name] = (factor.dims, np.asarray(store(factor.at(point))))
        return values

    def _summaries(self, point: Point, log_density: float) -> Values:
        grades, (n_items, n_grades) = point["true_grade"], self.votes.shape
        correct = self.votes.take(self.rows + grades).sum()
        values: Values = {
            "grade_share": (("grade",), np.bincount(grades, minlength=n_grades) / n_items),
            "label_accuracy": ((), np.array(correct / len(self.spec.ratings))),
            "log_density": ((), np.array(log_density)),
        }
        for factor in self.spec.free_factors:
            if factor.prior == "normal":
                columns = factor.at(point).reshape(-1, n_grades - 1)
                values["boundary_norm"] = (("boundary",), np.linalg.norm(columns, axis=0))
        return values


def record_points(
    blocks: Conditionals, chains: Iterable[Iterable[Point]], stored: Container[int] | None = None
) -> dict[str, xr.Dataset]:
    """Return the groups for the points of an ordinary trace. By default all are stored whole."""
    recorder, recorded = Recorder(blocks), []
    for points in chains:
        recorded.append(chain := recorder.new_chain())
        for index, point in enumerate(points):
            recorder.record(chain, point, (index,) if stored is None else stored)
    return recorder.groups(recorded)
