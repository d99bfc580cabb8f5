"""Chains of the model of reference raters, each a job that can run in any thread or process."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from crowdgrade.data.tallies import spaced
from crowdgrade.inference.progress import Watch
from crowdgrade.inference.reference.arrays import Arrays, precondition
from crowdgrade.inference.reference.state import State
from crowdgrade.inference.reference.sweep import sweep
from crowdgrade.models.reference.features import StudyFeatures
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.terms import Variables

_ITEMS, _RATERS, _GROUPS = 5, 3, 8  # the most that are followed through every draw


@dataclass(frozen=True)
class ChainSchedule:
    """Each chain discards ``tune`` draws of so many ``sweeps``, and keeps ``stored`` whole.

    ``gather`` runs a list of jobs, each of a given number of draws, and returns their results.
    """

    tune: int
    sweeps: int
    stored: int
    gather: Callable[[list[Any], int], list[Any]]


class Monitor:
    """A few items, raters and groups, which stand for all in the diagnosis."""

    unstored: Collection[str] = ()  # the variables that even a whole draw leaves out

    def __init__(self, spec: ReferenceSpec, features: StudyFeatures) -> None:
        rated, group = features.rated, features.metadata.group
        self.places = spaced(len(rated), _ITEMS)
        self.raters = spaced(len(features.raters), _RATERS * ("severity" in spec.raters.places))
        self.severity = len(spec.location.mean) + self.raters
        group = np.zeros_like(features.items) if group is None else group
        self.groups = spaced(int(group.max()) + 1, _GROUPS)
        members = sparse.csr_array(group == self.groups[:, None])
        members = sparse.diags_array(1 / members.sum(axis=1)) @ members
        unrated = np.setdiff1d(features.items, rated)
        self.of_rated = members[:, rated]
        self.of_terms = members[:, unrated] @ spec.location.matrix(features, unrated)

    def read(self, state: State) -> Variables:
        coefficients, latent = state.coefficients[: self.of_terms.shape[1]], state.latent
        return {
            "latent": latent[self.places],
            "clarity": state.clarity[self.places],
            "latent_variance": np.asarray(latent.var()),
            "group_latent": self.of_rated @ latent + self.of_terms @ coefficients,
            "severity": state.coefficients[self.severity],
            "consistency": state.consistency[self.raters],
        }


class _Stretch(NamedTuple):
    end: State
    summaries: Variables
    whole: list[Variables]


class ReferenceSampler:
    """Every draw is summarised, and some that are spread evenly over each chain are kept whole."""

    def __init__(
        self,
        arrays: Arrays,
        probes: Monitor,
        chains: int,
        schedule: ChainSchedule,
        rng: np.random.Generator,
    ) -> None:
        self.arrays, self.probes = arrays, probes
        self.schedule, self.rng, self.drawn = schedule, rng, 0
        self.ends = [self.arrays.start(rng) for _ in range(chains)]
        self.whole: list[list[Variables]] = [[] for _ in self.ends]

    def sample(self, draws: int) -> Variables:
        schedule, tune = self.schedule, 0 if self.drawn else self.schedule.tune
        earlier = math.floor(schedule.stored * self.drawn / (self.drawn + draws))
        self.whole = [[kept[s] for s in spaced(len(kept), earlier)] for kept in self.whole]
        wanted = schedule.stored - len(self.whole[0])
        stored = frozenset((draws - 1 - spaced(draws + 1, wanted + 1)[:-1]).tolist())
        job = partial(
            _advance, self.arrays, self.probes, range(-tune, draws), schedule.sweeps, stored
        )
        seeds = self.rng.integers(2**63, size=len(self.ends)).tolist()
        jobs = [partial(job, end, seed) for end, seed in zip(self.ends, seeds, strict=True)]
        stretches = schedule.gather(jobs, tune + draws)
        self.ends, self.drawn = [stretch.end for stretch in stretches], self.drawn + draws
        for kept, stretch in zip(self.whole, stretches, strict=True):
            kept += stretch.whole
        return _stacked([stretch.summaries for stretch in stretches])

    def kept(self) -> Variables:
        """Hand over the whole draws, by (chain, draw)."""
        names = list(self.whole[0][0])
        return {n: np.array([[draw.pop(n) for draw in kept] for kept in self.whole]) for n in names}


def _advance(
    arrays: Arrays,
    probes: Monitor,
    draws: range,
    sweeps: int,
    stored: frozenset[int],
    state: State,
    seed: int,
    watch: Watch,
) -> _Stretch:
    """Make the ``draws``, of which the negative ones are burn-in."""
    rng = np.random.Generator(np.random.SFC64(seed))  # the quickest of NumPy's
    problem, summaries, whole = arrays.problem, [], []
    state = State._make(np.array(values) for values in state)  # an executor may share it
    for draw in draws:
        if watch.stopped:
            raise InterruptedError
        if draw == 0 or (watch.draws in (0, 10) and draw < 0):
            state = precondition(problem, state)
        sweep(rng, problem, state, sweeps)
        watch.draws += 1
        if draw >= 0:
            summaries.append(arrays.summary(state) | probes.read(state))
        if draw in stored:
            named = arrays.variables(state).items()
            whole.append(
                {n: np.asarray(x, np.float32) for n, x in named if n not in probes.unstored}
            )
    return _Stretch(state, _stacked(summaries), whole)


def _stacked(draws: list[Variables]) -> Variables:
    return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
