"""How far a leaderboard from pairs can be trusted, in plain words."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csgraph

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import ANONYMOUS
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.models.pairs.judges import covariate_units
from crowdgrade.models.pairs.spec import shows_position
from crowdgrade.models.pairs.win_probabilities import round_robin
from crowdgrade.models.reference.spec import FEWEST_RATERS
from crowdgrade.results import sensitivity
from crowdgrade.results.pairs.parts import PairParts
from crowdgrade.results.pairs.raters import usual_habits
from crowdgrade.results.verdict import Verdict, ranking

NOTABLE_BIAS = 0.05  # for position, in the share of wins


def judge_pairs(fit: Any, parts: PairParts) -> Verdict:
    """Say whose preferences these are, who leads, and what the design cannot show."""
    leaders = ranking(fit)
    findings = (*_habits(fit.workers, parts), *_covariates(parts))
    cautions = (*_apart(parts), *_unbeaten(parts), *_circles(parts), *_unseen(parts))
    resting = sensitivity.of_group_means(parts.spec, parts.posterior, fit.groups.index, "systems")
    cautions += tuple(sensitivity.caution(resting))
    return Verdict(
        fit.diagnose(), _sureness(fit.groups, parts), {}, None, leaders, cautions, findings
    )


def whose_verdicts(parts: PairParts) -> str:
    """Count the verdicts and the raters of each kind."""
    n, own = int(parts.pairs.is_reference.sum()), len(parts.features.item)
    who = "unnamed reference raters" if _unnamed(parts) else count(n, "reference rater")
    judges, rest = len(parts.pairs.is_reference) - n, len(parts.record.ratings) - own
    return (
        f"{count(own, 'verdict')} by {who}"
        + f", and {rest:,} by {count(judges, 'judge')}" * parts.judged
    )


def _unnamed(parts: PairParts) -> bool:
    return list(parts.record.ratings.workers[parts.pairs.is_reference]) == [ANONYMOUS]


def _sureness(systems: pd.DataFrame, parts: PairParts) -> str:
    whose = (
        "The chances are for new raters like the reference raters, whom the judges help to predict."
        if parts.judged
        else "All raters are the reference, so the chances are for new raters like these."
    )
    width = 100 * (systems["upper"] - systems["lower"]).mean()
    return f"{whose} The systems' {parts.level} intervals are {width:.1f} points wide on average."


def _points(draws: Floats, level: Level) -> str:
    lower, upper = 100 * level.ends(draws.ravel())
    return f"{100 * draws.mean():+z.1f} points ({lower:+z.1f} to {upper:+z.1f})"


def _habits(workers: pd.DataFrame, parts: PairParts) -> list[str]:
    said = []
    if shows_position(parts.features):
        bias = _points(usual_habits(parts)[0], parts.level)
        said.append(f"With the reference raters, standing first is worth {bias}.")
    own = workers[~workers["reference"] | ("severity" in parts.posterior)]
    for side, sign, end in [("first", 1, "lower"), ("second", -1, "upper")]:
        least = sign * own[f"position_bias_{end}"]
        if len(names := least[least > NOTABLE_BIAS].sort_values(ascending=False).index):
            said.append(f"Raters who lean to the {side} position: {some(names, 3)}.")
    return [" ".join(said)] if said else []


def _covariates(parts: PairParts) -> list[str]:
    if parts.pairs.covariates is None:
        return []
    said, shift = parts.chances, parts.posterior["shift"][:, None]
    effects = parts.posterior["covariate_effect"]
    more, less = (said.population.expect(said.wins, shift + x, 1.0) for x in (effects, -effects))
    rows = zip(
        parts.pairs.covariates, covariate_units(parts.pairs), (more - less).T / 2, strict=True
    )
    return [
        f"The chances are at no difference in {quote(name)}. Between equal systems, a difference "
        f"of {unit:.3g} in it is worth {_points(worth, parts.level)} to the second."
        for name, unit, worth in rows
    ]


def _apart(parts: PairParts) -> list[str]:
    """Name the sets of systems that no chain of verdicts joins, or only the judges' do."""
    features, systems = parts.features, parts.pairs.systems

    def sets(met: np.ndarray) -> list[pd.Index]:
        n, place = csgraph.connected_components(met, directed=False)
        return sorted((systems[place == k] for k in range(n)), key=len)

    def listed(found: list[pd.Index]) -> str:
        return some(found, 4, lambda names: f"({some(names, 3)})")  # type: ignore[arg-type]

    if len(found := sets(features.tally(features.items))) > 1:
        return [
            f"The systems fall into {len(found)} sets that never met: {listed(found)}. Only the "
            "prior places one set against another, so compare systems within a set, or add "
            "verdicts between the sets."
        ]
    if len(found := sets(features.meetings)) > 1:
        return [
            f"Some systems never met the rest before the reference raters: {listed(found[:-1])}. "
            "Their place rests on the judges, whose favour for them is not measured."
        ]
    return []


def _unbeaten(parts: PairParts) -> list[str]:
    won, seen = parts.record_of(judges=False)[0], parts.features.meetings.any(axis=1)
    return [
        f"With the reference raters, {some(names, 5)} never {verb}. How far {where} that puts a "
        "system rests partly on the prior, and its rating most of all."
        for verb, where, axis in [("lost", "ahead", 0), ("won", "behind", 1)]
        if len(names := parts.pairs.systems[seen & ~won.any(axis=axis)])
    ]


def _circles(parts: PairParts) -> list[str]:
    """Find the shortest circle in which each system clearly beats the next."""
    if "matchup_effect" not in parts.posterior:
        return []
    beats = round_robin((parts.each > 0.5).mean(axis=0), parts.n) >= parts.level.clear
    steps, before = csgraph.shortest_path(beats, unweighted=True, return_predecessors=True)
    if np.isinf((around := np.where(beats.T, steps, np.inf)).min()):
        return []
    start, last = np.unravel_index(around.argmin(), around.shape)
    circle = [last]
    while circle[0] != start:
        circle.insert(0, before[start, circle[0]])
    names = [quote(name) for name in parts.pairs.systems[[*circle, start]]]
    return [
        f"Preferences run in a circle: {names[0]} beats {', which beats '.join(names[1:])}. No "
        "order or rating can show that, so go by each pair's own chance."
    ]


def _unseen(parts: PairParts) -> list[str]:
    """Name what the design of the study cannot show."""
    n, cautions = int(parts.pairs.is_reference.sum()), []
    if not shows_position(parts.features):
        cautions.append(
            "The systems did not change sides, so a bias for position cannot be told from their "
            "strengths, and is taken to be zero. If the raters saw this order, add the other."
        )
    if parts.pairs.prompt is None:
        cautions.append(
            "There are no prompts, so each verdict counts as one on another prompt. If many share "
            f"a prompt, the intervals are too narrow: name its column with {option('prompts')}."
        )
    if _unnamed(parts):
        cautions.append(
            "The reference verdicts have no rater ids, so each counts as another rater's. If a few "
            "raters gave most of them, the intervals are too narrow."
        )
    elif n < FEWEST_RATERS:
        cautions.append(
            f"With {count(n, 'reference rater')}, the fit cannot show how tastes vary among "
            f"raters, so the chances are this panel's. It takes {FEWEST_RATERS} to allow for that."
        )
    return cautions
