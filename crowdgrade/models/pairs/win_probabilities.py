"""From pooled draws of the model to each system's chance against each other.

A chance is for a new prompt and a new rater, over both orders, with the covariates at no
difference. A tie counts as half a win.
"""

from dataclasses import replace

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.pairs import wins
from crowdgrade.models.pairs.spec import FREEDOM
from crowdgrade.models.pairs.terms import MATCHUP, PairFeatures, Traits
from crowdgrade.models.reference.population import Population
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.terms import Terms, Variables

_CELLS = 200_000  # by (draw, pair), so that the work stays in the cache


def strengths(spec: ReferenceSpec, draws: Variables) -> Floats:
    """Add up each system's own effect and the slopes on its traits, by (draw, system)."""
    terms = [term for term in spec.location if isinstance(term, Traits)]
    total = sum((Terms([t]).gather(draws) @ t.traits.T for t in terms), draws["group_effect"])
    return total - total.mean(axis=1, keepdims=True)


def unforeseen(features: PairFeatures, spec: ReferenceSpec, draws: Variables) -> Floats:
    """Return the variance that a new prompt, and a new rater's tastes, add to a pair's score."""
    pair = sum(draws.get(f"{name}_scale", 0) ** 2 for name in ("prompt", "group_taste"))
    variance = draws["item_scale"] ** 2 + 2 * pair
    if (slopes := _surprise_slopes(spec, draws)) is not None:
        seen = features.judges.surprises[features.rated]
        variance += ((slopes @ (seen.T @ seen).toarray()) * slopes).sum(axis=1) / seen.shape[0]
    return variance


def judge_sampling_error(
    features: PairFeatures, spec: ReferenceSpec, draws: Variables, rng: np.random.Generator
) -> Floats | float:
    """Draw what the strengths would gain if the judges had seen other prompts.

    The model takes their strengths as given, so this is a step outside it.
    """
    if (slopes := _surprise_slopes(spec, draws)) is None:
        return 0.0
    doubt = features.judges.doubt(slopes.mean(axis=0))
    return rng.multivariate_normal(
        np.zeros(len(doubt)), doubt, len(slopes), check_valid="ignore", method="eigh"
    )


def _surprise_slopes(spec: ReferenceSpec, draws: Variables) -> Floats | None:
    terms = [t for t in spec.location if isinstance(t, Traits) and t.readings is not None]
    return Terms(terms).gather(draws) if terms else None


class WinProbabilities:
    """What new raters would say. ``draws`` must hold the ``strength`` and the ``unforeseen``."""

    def __init__(self, features: PairFeatures, spec: ReferenceSpec, draws: Variables) -> None:
        self.draws, self.n, n_grades = (
            draws,
            draws["strength"].shape[1],
            len(features.ratings.scale),
        )
        self.population = replace(
            Population.of(spec, draws), interaction=draws["unforeseen"][:, None]
        )
        self.wins = wins(np.linspace(0, 1, n_grades))
        self.ties = (self.wins == 0.5) * 1.0
        self.met = features.sides(MATCHUP)[0] if "matchup_effect" in draws else None

    def of(self, ours: Ints, theirs: Ints, ties: bool = False) -> Floats:
        """Return the chances of some systems against others, or of ``ties``, by (draw, pair)."""
        shift, rng = self.draws["shift"][:, None], np.random.default_rng(0)
        out, size = np.empty((len(shift), len(ours)), np.float32), max(_CELLS // len(shift), 1)
        for part in (slice(start, start + size) for start in range(0, len(ours), size)):
            lead = self._lead(ours[part], theirs[part], rng)
            second, first = (
                self.population.expect(self.ties if ties else self.wins, shift + x, 1.0)
                for x in (lead, -lead)
            )
            out[:, part] = (second + (first if ties else 1 - first)) / 2
        return out

    def _lead(self, ours: Ints, theirs: Ints, rng: np.random.Generator) -> Floats:
        """The matchup of two systems that never met is drawn from its prior."""
        lead = self.draws["strength"][:, ours] - self.draws["strength"][:, theirs]
        if self.met is None:
            return lead
        levels = theirs * self.n + ours, ours * self.n + theirs
        own, other = (np.searchsorted(self.met, x).clip(max=len(self.met) - 1) for x in levels)
        effects, unmet = self.draws["matchup_effect"], self.met[own] != levels[0]
        matchups = effects[:, own] - effects[:, other]
        guessed = np.diff(rng.standard_t(FREEDOM, (2, len(lead), unmet.sum())), axis=0)[0]
        matchups[:, unmet] = self.draws["matchup_scale"][:, None] * guessed
        return lead + matchups


def round_robin(chances: Floats, n: int) -> Floats:
    """Lay out the chances of the pairs i < j as each row's chance against each column."""
    table, above = np.full((n, n), 0.5), np.triu_indices(n, 1)
    table[above], table.T[above] = chances, 1 - chances
    return table


def against_others(table: Floats) -> Floats:
    """Return each row's mean chance against the other systems."""
    return (table.sum(axis=-1) - 0.5) / (table.shape[-1] - 1)
