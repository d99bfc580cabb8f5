"""The likelihood of exact gold grades, as the second stage takes it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from crowdgrade.inference.truth_sampler import TruthSampler
from crowdgrade.methods.second_stage import DIVERGING, Sampler, SecondStage, joined
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.spec import Gold, TruthSpec, mixture
from crowdgrade.models.truth.terms import Terms, Variables

_MONITORED = 200  # items


@dataclass(frozen=True, eq=False)
class ExactGold:
    """A grade comes from the crowd model with probability ``trust``, or else from a regression.

    The ``gold`` brings its own predictors, from fits that did not know its grades.
    """

    noise: Terms
    pull: Terms
    trust: float
    gold: Gold | None = None

    def spec(self, terms: Terms) -> TruthSpec:
        return TruthSpec(terms, self.noise, self.pull, self.trust)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        monitored = {"expected_share": ("grade",), "expected_mean": ("group",)}
        return self.noise.dims | self.pull.dims | monitored

    @property
    def coords(self) -> dict[str, Any]:
        return self.noise.coords | self.pull.coords

    def sampler(
        self, features: Features, terms: Terms, chains: int, rng: np.random.Generator
    ) -> Sampler:
        if self.gold is None:
            return _KeepingAll(partial(_from_prior, self.spec(terms), chains, rng))
        return _KeepingAll(TruthSampler(self.spec(terms), self.gold, chains, rng).sample)

    def monitor(self, features: Features, terms: Terms, draws: Variables) -> Variables:
        """Return the chief variables, and the shares and means that each draw expects."""
        if self.gold is None:  # the draws are independent
            return {}
        names = ["shift", "log_noise", "trust", *(scale.name for scale in terms.scales)]
        return {name: draws[name] for name in names} | expected_figures(
            features, self.spec(terms), draws
        )

    def declare(self, features: Features, terms: Terms) -> None:
        from crowdgrade.models.truth.declaration import declare_truth

        declare_truth(self.spec(terms), self.gold)


def exact_stage(features: Features, spec: TruthSpec, gold: Gold | None) -> SecondStage[Features]:
    return SecondStage(features, ExactGold(spec.noise, spec.pull, spec.trust, gold), spec.location)


def expected_figures(features: Features, spec: TruthSpec, draws: Variables) -> Variables:
    """Return the grades' shares and the groups' means, over some items from every group."""
    group = features.levels("group", features.items).clip(0)
    sizes = np.bincount(group)
    each, members = max(_MONITORED // len(sizes), 2), np.argsort(group, kind="stable")
    within = (np.arange(each) + 0.5) / each * sizes[:, None]
    items = members[(sizes.cumsum() - sizes)[:, None] + within.astype(int)].ravel()
    design, trust = spec.design(features, items), draws["trust"]
    shares = np.empty((*trust.shape, len(sizes), features.n_grades))
    for chain, coefficients in enumerate(spec.terms.gather(draws)):
        chances = mixture(design, coefficients, trust[chain])
        shares[chain] = chances.reshape(len(chances), len(sizes), each, -1).mean(axis=2)
    expected = {"expected_share": sizes / sizes.sum() @ shares}
    if features.metadata.group is not None:
        expected["expected_mean"] = shares @ np.arange(features.n_grades)
    return expected


class _KeepingAll:
    """The draws are small, so every one is kept."""

    def __init__(self, draw: Callable[[int], Variables]) -> None:
        self.draw = draw
        self.rounds: list[Variables] = []

    def sample(self, draws: int) -> Variables:
        self.rounds.append(self.draw(draws))
        return self.rounds[-1]

    def kept(self) -> Variables:
        return {name: x for name, x in joined(self.rounds).items() if name != DIVERGING}


def _from_prior(spec: TruthSpec, chains: int, rng: np.random.Generator, draws: int) -> Variables:
    drawn = spec.name(spec.draw_prior(chains * draws, rng))
    return {name: x.reshape(chains, draws, *x.shape[1:]) for name, x in drawn.items()}
