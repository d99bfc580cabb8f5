"""How far a fit with reference raters can be trusted, in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.ratings import ANONYMOUS
from crowdgrade.data.wording import count, quote, some
from crowdgrade.display.text import percent
from crowdgrade.results import sensitivity
from crowdgrade.results.reference.parts import ReferenceParts
from crowdgrade.results.tables import parts_of
from crowdgrade.results.verdict import (
    Verdict,
    disputes,
    failed_checks,
    no_link,
    odd_slices,
    ranking,
    unsampled,
)

_CLEAR = 3  # a single judge's slope, in its standard deviations
_MISFIT = (
    "Raters may fall into camps, or keep to a few of the grades. Treat the items' intervals with "
    "care."
)


def judge_scores(fit: Any) -> Verdict:
    """Say whose opinion the scores are, how sure they are, and what stands out."""
    parts: Any = parts_of(fit)
    leaders, doubts, resting = None, [], []
    if hasattr(fit, "groups"):
        leaders = ranking(fit)
        resting = sensitivity.of_group_means(parts.model.spec, parts.model.draws, fit.groups.index)
        doubts = disputes(fit, "reference labels", "have more of those groups' items rated")
        if len(bare := fit.groups.index[fit.groups["gold"] == 0]):
            doubts.append(
                f"No reference rater saw {some(bare, 3)}, so the judges' favour there was not "
                "measured."
            )
    findings = (*_hard_items(fit.items, parts), *_raters(fit.workers[_named(fit, parts)]))
    cautions = (*_idle_judges(parts), *parts.method.cautions(parts.record), *_unseen(parts))
    cautions += tuple(sensitivity.caution(resting))
    cautions += (*unsampled(fit, "items to rate were"), *failed_checks(fit, _MISFIT))
    sureness, evidence = _sureness(fit.items, parts), _reliability(fit, parts)
    return Verdict(
        fit.diagnose(),
        sureness,
        {},
        evidence,
        leaders,
        cautions,
        findings,
        doubts=tuple(doubts),
        slices=odd_slices(fit),
    )


def whose_labels(parts: ReferenceParts) -> str:
    """Count the labels and the raters of each kind."""
    n, own = int(parts.is_reference.sum()), len(parts.reference)
    who = "unnamed reference raters" if _unnamed(parts) else count(n, "reference rater")
    said = f"{count(own, 'label')} by {who}"
    if judges := len(parts.is_reference) - n:
        said += f", and {len(parts.record.ratings) - own:,} by {count(judges, 'judge')}"
    return said


def _unnamed(parts: ReferenceParts) -> bool:
    return list(parts.record.ratings.workers[parts.is_reference]) == [ANONYMOUS]


def _named(fit: Any, parts: ReferenceParts) -> Any:
    return parts.is_reference[: len(fit.workers)]


def _sureness(items: pd.DataFrame, parts: ReferenceParts) -> str:
    raters, values = parts.record.ratings.workers[parts.is_reference], parts.values
    if _unnamed(parts):
        who = "a new rater like the reference raters"
    elif len(raters) == 1:
        who = some(raters)
    else:
        who = f"a new rater like {some(raters) if len(raters) <= 3 else f'these {len(raters):,}'}"
    width, rated = items["score_upper"] - items["score_lower"], parts.checked
    wide = f"{width[rated].mean():.2f} wide on average"
    if not rated.all():
        wide = (
            f"{width[rated].mean():.2f} wide on the {count(rated.sum(), 'item')} with reference "
            f"labels and {width[~rated].mean():.2f} on the other {(~rated).sum():,}"
        )
    low, high = (
        f"{value:g}" if grade == value else f"{quote(grade)} ({value:g})"
        for grade, value in zip(parts.record.ratings.scale[[0, -1]], values[[0, -1]], strict=True)
    )
    return (
        f"An item's score is the label to expect from {who}. On a scale from {low} to "
        f"{high}, the scores' {parts.level} intervals are {wide}."
    )


def _reliability(fit: Any, parts: ReferenceParts) -> str:
    one, scores = (
        f"{figure:.2f} ({lower:.2f} to {upper:.2f})"
        for figure, lower, upper in fit.reliability.to_numpy()
    )
    items, raters, noise = map(percent, fit.variance["share"])
    rest = f"{raters} to the raters' severity and {noise} to noise"
    if "severity" not in parts.model.draws:
        rest = "and the rest to raters and noise"
    return (
        f"The reliability is {one} for one label, and {scores} for the scores. Of the labels' "
        f"variance, {items} is due to the items, {rest}."
    )


def _hard_items(items: pd.DataFrame, parts: ReferenceParts) -> list[str]:
    hard = items["difficulty"][items["difficulty_lower"] > 1].sort_values(ascending=False)
    if hard.empty:
        return []
    return [
        f"Raters disagree clearly more than usual on {count(len(hard), 'item')}: "
        f"{some(hard.index, 3)}."
    ]


def _raters(workers: pd.DataFrame) -> list[str]:
    flagged = (
        (flag, workers.index[workers[flag]]) for flag in ("harsh", "lenient", "inconsistent")
    )
    said = [f"{flag.capitalize()} raters: {some(ids, 3)}." for flag, ids in flagged if len(ids)]
    return [" ".join(said)] if said else []


def _idle_judges(parts: ReferenceParts) -> list[str]:
    """Neither the judges' consensus nor any one of them shows a link with the reference labels."""
    features, _, draws = parts.model
    both = parts.checked & ~np.isnan(parts.means.judges)
    positions = np.sign(parts.values[-1] - parts.values[0]) * parts.means.reference
    link = no_link(features.verdicts(None)[both, 0], positions[both], parts.level, "them")
    if link is None:
        return []
    slopes = draws.get("judge_slope")
    if slopes is not None and (np.abs(slopes.mean(axis=0)) > _CLEAR * slopes.std(axis=0)).any():
        return []
    return [
        "The judges add nothing that the reference labels can detect: their consensus has a "
        f"correlation of {link}. More reference labels will help, and more judges' will not."
    ]


def _unseen(parts: ReferenceParts) -> list[str]:
    """Name what the design of the study cannot show."""
    draws, n, cautions = parts.model.draws, parts.is_reference.sum(), []
    if "log_difficulty" not in draws:
        cautions.append(
            "Few items, if any, have two reference labels. So the items' difficulty is not "
            "measured, and how much of the labels' variance is noise rests partly on the priors, "
            "as do the reliability and the items' intervals."
        )
    if _unnamed(parts):
        cautions.append(
            "The reference labels have no rater ids, so each counts as another rater's. If a few "
            "raters gave most of them, the intervals are too narrow."
        )
    elif n == 1:
        cautions.append(
            "One reference rater cannot show how raters differ, so the scores are that rater's."
        )
    elif "severity" not in draws:
        cautions.append(
            "Few reference raters, if any, gave two labels, so their severity and consistency are "
            "not measured."
        )
    return cautions
