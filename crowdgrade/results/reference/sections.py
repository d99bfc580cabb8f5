"""The report of a fit with reference raters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from crowdgrade.data.wording import count
from crowdgrade.display.text import percent
from crowdgrade.results import sections
from crowdgrade.results.report import Section

if TYPE_CHECKING:
    from crowdgrade.results.reference.fit import ReferenceFit


def variance(fit: ReferenceFit) -> Section:
    table = fit.variance
    if "severity" not in fit.model.draws:
        table = table.drop("raters").rename({"noise": "raters and noise"})
    parts = [
        (name, round(100 * x), percent(x), f"{percent(lower)} to {percent(upper)} of the variance")
        for name, x, lower, upper in table[["share", "lower", "upper"]].itertuples()
    ]
    return Section("variance", "Why the labels vary", "bands", {"parts": parts}, fit.n_groups > 1)


def next_steps(fit: ReferenceFit) -> Section:
    if fit.n_groups > 1 and fit.wording.competing:
        return sections.next_steps(fit, [sections.advice_on_the_lead(fit)])
    widths = fit.plan().labels["score"]
    step = (
        f"If the scores' intervals are too wide, {count(widths.index[-2], 'more rater')} on each "
        f"rated item would narrow them from {widths.iloc[0]:.2f} to {widths.iloc[-2]:.2f}."
    )
    return sections.next_steps(fit, [step])


def items(fit: ReferenceFit) -> Section:
    """List the hardest of the rated items or, if none can be told apart, the least sure."""
    table, learned = fit.items, "log_difficulty" in fit.model.draws
    key = table["difficulty_lower"] if learned else table["score_upper"] - table["score_lower"]
    rows = sections.item_rows(fit, np.argsort(-key.to_numpy(), kind="stable"), fit.people)
    return Section("items", "Items to review", "scores", {"rows": rows, "learned": learned})


def planning(fit: ReferenceFit) -> Section:
    return Section("planning", "What to rate next", "plan", {"plan": fit.plan()})


SECTIONS = (
    sections.answer,
    sections.parts,
    variance,
    sections.shares,
    sections.caveats,
    next_steps,
    sections.history,
    sections.leaderboard,
    sections.slices,
    sections.audit,
    items,
    sections.raters,
    planning,
    sections.agreement,
    *sections.CLOSING,
)
