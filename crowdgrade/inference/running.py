"""The driver of every sampler: it runs chains in rounds, thins them, and shows their progress.

Each chain's part of a round is a job with a generator of its own, so it does not matter where or
when it runs. The kernels release the GIL, so by default the jobs run in threads.
"""

import math
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import spaced
from crowdgrade.inference.progress import Watch, gather, progress_bars
from crowdgrade.inference.schedule import Schedule
from crowdgrade.models.truth.terms import Variables

S = TypeVar("S")


@dataclass(eq=False)
class Chain:
    """Consecutive draws of one chain: the ``summaries`` of each, the few that are ``stored`` in
    full, by their position, and the ``total`` of anything that is only needed as an average."""

    summaries: list[Variables] = field(default_factory=list)
    stored: dict[int, Variables] = field(default_factory=dict)
    total: Floats | float = 0.0


class Sampler(Generic[S]):
    """A Markov chain on states of type ``S``, and what to record of them.

    It holds no chain's state, so threads can share it. It must pickle, for other executors.
    """

    def init(self, rng: np.random.Generator, chains: int) -> list[S]:
        """Return overdispersed initial states."""
        raise NotImplementedError

    def step(self, rng: np.random.Generator, state: S, draw: int, schedule: Schedule) -> S:
        """Return the next state. The number of the ``draw`` is negative during warm-up."""
        raise NotImplementedError

    def record(self, chain: Chain, state: S, store: bool) -> None:
        """Append a state's summaries and, if asked to ``store`` it, its variables."""
        raise NotImplementedError

    def monitor(self, summaries: Variables) -> Variables:
        """Turn one round's summaries into the quantities to diagnose, both by (chain, draw)."""
        return summaries

    def generators(self, rng: np.random.Generator, chains: int) -> list[np.random.Generator]:
        return [np.random.default_rng(seed) for seed in rng.integers(2**63, size=chains)]

    def loop(
        self, rng: np.random.Generator, state: S, schedule: Schedule, visit: Callable[[S], None]
    ) -> S:
        """Take the schedule's steps, and ``visit`` each state. Return the last."""
        state = deepcopy(state)  # steps work in place, and an executor may share its arguments
        for draw in range(-schedule.tune, schedule.draws):
            visit(state := self.step(rng, state, draw, schedule))
        return state


@dataclass(eq=False)
class Run:
    """The chains so far: the schedule that they have ``done``, and the monitored quantities."""

    done: Schedule
    chains: list[Chain]
    monitor: Variables = field(default_factory=dict)

    def extend(self, later: Sequence[Chain], monitor: Variables) -> None:
        for chain, more in zip(self.chains, later, strict=True):
            chain.stored |= {self.done.draws + at: x for at, x in more.stored.items()}
            chain.total = chain.total + more.total
        self.monitor = {
            name: np.concatenate([self.monitor[name], x], axis=1) if self.monitor else x
            for name, x in monitor.items()
        }

    def thin(self, draws: int, stored: int) -> frozenset[int]:
        """Make room, so that once there are ``draws`` in all, the ``stored`` ones are evenly
        spread. Return which of the new draws to store."""
        positions, new = list(self.chains[0].stored), draws - self.done.draws
        kept = spaced(len(positions), math.floor(stored * self.done.draws / draws))
        for chain in self.chains:
            chain.stored = {positions[n]: chain.stored[positions[n]] for n in kept}
        return frozenset((new - 1 - spaced(new + 1, stored - len(kept) + 1)[:-1]).tolist())

    def pop_stored(self) -> Variables:
        """Hand over the stored draws, by (chain, draw)."""
        return stack([[c.stored.pop(at) for at in list(c.stored)] for c in self.chains])


def run_chains(
    sampler: Sampler[Any],
    schedule: Schedule,
    rng: np.random.Generator,
    next_round: Callable[[Run], Schedule | None],
    *,
    progressbar: bool = False,
    executor: Executor | None = None,
) -> Run:
    """Run the ``schedule``, and then each longer one that ``next_round`` asks for.

    If a schedule's warm-up is longer than the last, all the draws so far count towards it.
    """
    states, goal = sampler.init(rng, schedule.chains), schedule
    run = Run(replace(schedule, draws=0, tune=0), [Chain() for _ in states])
    with ExitStack() as exits:
        executor = executor or exits.enter_context(ThreadPoolExecutor(schedule.cores))
        bar = exits.enter_context(progress_bars(progressbar))
        while True:
            tune = 0
            if goal.tune > run.done.tune:
                tune = goal.tune - run.done.tune - run.done.draws
                run = Run(replace(goal, draws=0), [Chain() for _ in states])
            part = replace(goal, tune=tune, draws=goal.draws - run.done.draws)
            job = partial(advance, sampler, part, run.thin(goal.draws, goal.stored))
            starts = zip(states, sampler.generators(rng, len(states)), strict=True)
            jobs = [partial(job, *start) for start in starts]
            chains, states = map(
                list, zip(*gather(executor, bar, jobs, tune + part.draws), strict=True)
            )
            run.extend(chains, sampler.monitor(stack([chain.summaries for chain in chains])))
            run.done = goal
            if goal.draws >= goal.most_draws or (longer := next_round(run)) is None:
                return run
            goal = longer


def advance(
    sampler: Sampler[S],
    schedule: Schedule,
    stored: Container[int],
    state: S,
    rng: np.random.Generator,
    watch: Watch,
) -> tuple[Chain, S]:
    """Run one chain for one round. Return its draws and its last state."""
    chain = Chain()

    def visit(state: S) -> None:
        if watch.stopped:
            raise InterruptedError
        if (draw := watch.draws - schedule.tune) >= 0:
            sampler.record(chain, state, draw in stored)
        watch.draws += 1

    return chain, sampler.loop(rng, state, schedule, visit)


def stack(chains: list[list[Variables]]) -> Variables:
    """Move the draws into arrays by (chain, draw), emptying the lists to save memory."""
    shape = len(chains), len(chains[0])
    arrays = {name: np.empty(shape + x.shape, x.dtype) for name, x in chains[0][0].items()}
    for number, chain in reversed(list(enumerate(chains))):
        while chain:
            for name, value in chain.pop().items():
                arrays[name][number, len(chain)] = value
    return arrays
