"""The priors under which ``rank1`` and ``full-rank`` are compared, when the user gives none.

Without an anchor their chains seldom agree, and a firm one holds both to the same boundaries. So
both are fitted at each of a few anchors, and compared at the weakest at which both converge.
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
    """Fit both models under each of the priors.

    Return the last under which both converged, or else the first, with their fits and the path.
    A failure does not end the descent, since a chain can be slow at one anchor and not at the next.
    """
    path: dict[float | None, pd.DataFrame] = {}
    for priors in rungs:
        wholes = fit_pair(priors)
        named = dict(zip(PAIR, wholes, strict=True))
        samples = measures.against_gold(wholes, gold) | {"loo": measures.left_out(wholes)}
        path[priors.anchor] = table = tables.model_table(named, samples).drop(columns="anchor")
        if table["converged"].all() or len(path) == 1:
            chosen = priors, named
    return *chosen, pd.concat(path, names=["anchor"])


def remarks(table: pd.DataFrame, path: pd.DataFrame | None) -> list[str]:
    """Say why the anchor was chosen, and whether it leaves the two any room to differ."""
    lines = [] if path is None else [_choice(path, table.at[PAIR[0], "anchor"])]
    distances = table["distance"].reindex(PAIR)
    if (distances < _HELD).all():
        lines.append(
            f"The anchor holds rank1 and full-rank within {distances.max():.2f} of the same "
            "boundaries, so any tie between them is forced by the prior."
        )
    return lines


def _choice(path: pd.DataFrame, chosen: float) -> str:
    anchors, converged = path.index.unique("anchor"), path["converged"]
    if not converged[chosen].all():
        return (
            "At no anchor did rank1 and full-rank both converge, so these figures are from the "
            f"firmest. Sample for longer with {option('sweeps')}, or give firmer "
            f"{option('anchors')}."
        )
    sentences = [f"The weakest anchor tried at which both converged is {chosen:g}."]
    for model in PAIR:
        if failed := [f"{anchor:g}" for anchor in anchors if not converged[anchor, model]]:
            sentences.append(f"At {', '.join(failed)}, {model} did not.")
    if "l1" in path and (firmest := anchors[0]) != chosen and converged[firmest].all():
        errors = " and ".join(f"{path.at[(firmest, m), 'l1']:.3f} for {m}" for m in PAIR)
        sentences.append(
            f"A weak anchor lets them differ, and need not grade best: at {firmest:g}, l1 is "
            f"{errors}."
        )
    return " ".join(sentences)
