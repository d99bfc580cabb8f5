"""The priors under which ``rank1`` and ``full-rank`` are compared, when the user gives none.

Without an anchor their chains seldom agree, and a firm one holds both to the same boundaries. So
both are fitted at weaker and weaker anchors, and compared at the last at which both converge.
Only the diagnosis decides which that is: gold scores the path, and has no say in it.
"""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import pandas as pd

from crowdgrade.comparison import measures, tables
from crowdgrade.comparison.jobs import Whole
from crowdgrade.data.arrays import Ints
from crowdgrade.data.wording import option
from crowdgrade.errors import InputError
from crowdgrade.models.priors import Priors

PAIR = ("rank1", "full-rank")
ANCHORS = (2.0, 0.5, 0.25, 0.125)
_HELD = 0.1  # of the hinge's margin: boundaries this near their anchor regrade hardly any item


def ladder(anchors: Any, unset: Iterable[str]) -> list[Priors]:
    """Return the priors to try, firmest first. ``unset`` names the models that were given none."""
    if not set(PAIR) <= set(unset):
        if anchors is not None:
            raise InputError(
                f"{option('anchors')} is for rank1 and full-rank together, with no priors given."
            )
        return []
    values = ANCHORS if anchors is None else anchors
    values = list(values) if isinstance(values, Iterable) else [values]
    if not values or not all(isinstance(x, Real) and float(x) > 0 for x in values):
        raise InputError(f"{option('anchors')} must be positive numbers, not {anchors!r}.")
    return [Priors("ordinal", anchor=x) for x in sorted(set(values), reverse=True)]


def descend(
    rungs: list[Priors], fit_pair: Callable[[Priors], list[Whole]], gold: Ints
) -> tuple[Priors, dict[str, Whole], pd.DataFrame]:
    """Weaken the anchor until a fit fails its diagnosis.

    Return the last priors under which both passed, or else the first, with their fits and the path.
    """
    path: dict[float | None, pd.DataFrame] = {}
    for priors in rungs:
        wholes = fit_pair(priors)
        named = dict(zip(PAIR, wholes, strict=True))
        samples = measures.against_gold(wholes, gold) | {"loo": measures.left_out(wholes)}
        path[priors.anchor] = table = tables.model_table(named, samples).drop(columns="anchor")
        passed = table["converged"].all()
        if passed or len(path) == 1:
            chosen = priors, named
        if not passed:
            break
    return *chosen, pd.concat(path, names=["anchor"])


def remarks(table: pd.DataFrame, path: pd.DataFrame | None) -> list[str]:
    """Say why the anchor was chosen, and whether it leaves the two any room to differ."""
    lines = [] if path is None else [_choice(path)]
    distances = table["distance"].reindex(PAIR)
    if (distances < _HELD).all():
        lines.append(
            f"The anchor holds rank1 and full-rank within {distances.max():.2f} of the same "
            "boundaries, so any tie between them is forced by the prior."
        )
    return lines


def _choice(path: pd.DataFrame) -> str:
    *firmer, last = path.index.unique("anchor")
    converged = path.loc[last, "converged"]
    if converged.all():
        return f"Both converged at the weakest anchor that was tried, {last:g}."
    failed = " and ".join(converged.index[~converged])
    if firmer:
        return (
            f"The anchor was weakened for as long as both converged, to {firmer[-1]:g}. "
            f"At {last:g}, {failed} did not."
        )
    return (
        f"Even at the firmest anchor, {last:g}, {failed} did not converge. Sample for longer with "
        f"{option('sweeps')}, or give firmer {option('anchors')}."
    )
