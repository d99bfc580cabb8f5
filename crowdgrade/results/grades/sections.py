"""The report of a fit whose truth is one exact grade for each item."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from crowdgrade.data.wording import count
from crowdgrade.display.plots.raters import concerns
from crowdgrade.results import sections
from crowdgrade.results.report import Section

if TYPE_CHECKING:
    from crowdgrade.results.grades.fit import GradeFit

_SURE, _UNCERTAIN = 0.9, 0.6
_GOLD = 100


def confidence(fit: GradeFit) -> Section | None:
    if fit.rated.all():
        return None
    values = fit.items["confidence"][~fit.rated].round(9)
    bands = [
        ("sure", values >= _SURE, f"{_SURE:.0%} or more"),
        ("likely", values.between(_UNCERTAIN, _SURE, "left"), f"{_UNCERTAIN:.0%} to {_SURE:.0%}"),
        ("uncertain", values < _UNCERTAIN, f"under {_UNCERTAIN:.0%}"),
    ]
    parts = [(name, x.sum(), f"{x.sum():,}", f"confidence {limits}") for name, x, limits in bands]
    title = "How sure the grades are"
    return Section("confidence", title, "bands", {"parts": parts}, fit.n_groups > 1)


def next_steps(fit: GradeFit) -> Section:
    steps = []
    if not (fit.randomly_rated or fit.rated.all()):
        n = min(_GOLD, int((~fit.rated).sum()))
        steps.append(
            f"Have an expert grade {count(n, 'random item')}, and fit again with that gold. "
            f"The command crowdgrade plan picks them, given --more-gold {n}."
        )
    elif fit.n_groups > 1:
        steps.append(sections.advice_on_the_lead(fit))
    if (n := (fit.items["confidence"].round(9) < _UNCERTAIN).sum()) and not fit.n_groups:
        steps.append(f"Before acting on single items, review the {count(n, 'uncertain one')}.")
    if n := concerns(fit.workers).any(axis=1).sum():
        steps.append(f"Look at the {count(n, 'flagged rater')}, under Raters to check.")
    return sections.next_steps(fit, steps)


def items(fit: GradeFit) -> Section | None:
    """List the least sure items without gold. Among equals, the most disputed come first."""
    order = np.lexsort([-fit.items["difficulty"], fit.items["confidence"].round(9)])
    rows = sections.item_rows(fit, order[~fit.rated[order]], fit.ratings)
    return Section("items", "Items to review", "grades", {"rows": rows}) if rows else None


def planning(fit: GradeFit) -> Section | None:
    if not fit.outputs.models_shared_error:
        return None
    return Section("planning", "What to label next", "plan", {"plan": fit.plan()})


SECTIONS = (
    sections.answer,
    sections.parts,
    confidence,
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
