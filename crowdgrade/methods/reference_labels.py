"""The likelihood of reference raters' labels, as the second stage takes it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from crowdgrade.inference.reference.arrays import Arrays
from crowdgrade.inference.reference.sampler import ChainSchedule, Monitor, ReferenceSampler
from crowdgrade.methods.second_stage import LOOSELY
from crowdgrade.models.reference.features import StudyFeatures
from crowdgrade.models.reference.population import Population
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.terms import Terms, Variables

_NEGLIGIBLE = 0.1  # a scale that changes no table by much


@dataclass(frozen=True, eq=False)
class ReferenceLabels:
    """An ordinal probit, with a difficulty for each item and the habits of each rater."""

    raters: Terms
    own: Terms
    schedule: ChainSchedule | None = None

    probes: ClassVar[type[Monitor]] = Monitor

    def spec(self, terms: Terms) -> ReferenceSpec:
        return ReferenceSpec(terms, self.raters, self.own)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return self.raters.dims | self.own.dims | {LOOSELY: ("learned_scale",)}

    @property
    def coords(self) -> dict[str, Any]:
        return self.raters.coords | self.own.coords

    def sampler(
        self, features: StudyFeatures, terms: Terms, chains: int, rng: np.random.Generator
    ) -> ReferenceSampler:
        assert self.schedule is not None
        model = self.spec(terms), features
        return ReferenceSampler(Arrays(*model), self.probes(*model), chains, self.schedule, rng)

    def monitor(self, features: StudyFeatures, terms: Terms, draws: Variables) -> Variables:
        """Follow what the tables report, for the items, raters and groups that were probed."""
        shape, ratings, names = (
            draws["shift"].shape,
            features.ratings,
            features.metadata.group_names,
        )
        draws = {name: np.concatenate(x) for name, x in draws.items()}
        population, positions = (
            Population.of(self.spec(terms), draws),
            np.arange(len(ratings.scale)),
        )
        difficulty, total = np.exp(-draws["clarity"]), draws["latent_variance"][:, None]
        figures = {
            "score": population.expect(positions, draws["latent"], difficulty),
            "difficulty": difficulty,
            "severity": draws["severity"],
            "consistency": np.exp(draws["consistency"]),
            "group_mean": population.expect(positions, draws["group_latent"], 1.0),
        }
        items = ratings.items[features.rated]
        raters = ratings.workers[features.raters]
        labels = items, items, raters, raters, ["all"] if names is None else names
        summaries = {
            f"{name}[{ids[at]}]": values
            for (name, x), ids in zip(figures.items(), labels, strict=True)
            for at, values in zip(
                np.linspace(0, len(ids) - 1, x.shape[1], dtype=int), x.T, strict=True
            )
        }
        noise = 1 + population.interaction + population.severity
        summaries["reliability"] = (total / (total + noise))[:, 0]
        summaries |= learned_scales(draws)
        return {name: x.reshape(*shape, *x.shape[1:]) for name, x in summaries.items()}

    def declare(self, features: StudyFeatures, terms: Terms) -> None:
        from crowdgrade.models.reference.declaration import declare_reference

        declare_reference(self.spec(terms), features)


def learned_scales(draws: Variables) -> Variables:
    """Return the summary of pooled draws on which the chains need only agree loosely."""
    scales = [x.clip(_NEGLIGIBLE) for name, x in draws.items() if name.endswith("_scale")]
    return {LOOSELY: np.column_stack(scales)}
