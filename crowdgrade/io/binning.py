"""Cutting sliders and continuous scores into ordered grades."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Floats
from crowdgrade.data.ids import distinct
from crowdgrade.data.scale import grade_key, number_in
from crowdgrade.data.wording import option, quote
from crowdgrade.errors import InputError
from crowdgrade.io.table import Labels

Edges = tuple[float, ...]


def declared_bins(bins: Any) -> int | Edges:
    """Check the user's bins: how many, or their edges, as numbers or as text like "0,50,100"."""
    try:
        if isinstance(bins, str):
            parts = bins.replace(",", ".").split(";") if ";" in bins else bins.split(",")
            bins = parts if len(parts) > 1 else int(bins)
        if isinstance(bins, Iterable):
            edges = tuple(map(float, bins))
            if 2 < len(edges) <= limits.MAX_GRADES + 1 and all(a < b for a, b in pairwise(edges)):
                return edges
        elif isinstance(bins, Integral) and 2 <= int(bins) <= limits.MAX_GRADES:
            return int(bins)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"{option('bins')} must be a number of grades from 2 to {limits.MAX_GRADES}, or their "
        "edges in rising order, such as 0,20,40,60,80,100."
    )


def bin_labels(
    labels: Labels, bins: int | Edges, scale: pd.Index | None
) -> tuple[Labels, pd.Index, Edges]:
    """Return the labels as grades, the scale (1, 2, ... unless one names the bins) and the edges.

    A number of bins divides the range of the scores evenly. The outer two are left open, for gold
    and later ratings beyond that range.
    """
    if isinstance(bins, int):
        scores = _scores(distinct(labels.label)[1])
        if len(scores := np.unique(scores[~np.isnan(scores)])) < 2:
            raise InputError(
                f"{labels.name} has no range of numbers to cut. Check {option('label')}, or give "
                f"{option('bins')} the edges."
            )
        shown = np.linspace(scores[0], scores[-1], bins + 1).round(6).tolist()
        edges = (-np.inf, *shown[1:-1], np.inf)
        advice = f" That spans the scores found; to choose, give {option('bins')} the edges."
        if (odd := _stray(scores)) is not None:
            advice += (
                f" '{odd:g}' stands apart: if it is a code for no answer, give the edges and "
                f"{option('skip_off_scale', True)}."
            )
    else:
        shown, edges, advice = list(bins), bins, ""
    scale = pd.Index(np.arange(1, len(edges))) if scale is None else scale
    if len(scale) != len(edges) - 1:
        raise InputError(
            f"{option('scale')} names the bins, so it needs {len(edges) - 1} grades and not "
            f"{len(scale)}. Or leave it out."
        )
    note = (
        f"Cut the scores into {len(scale)} grades at {', '.join(f'{x:g}' for x in shown)}. "
        f"A score on an edge takes the lower grade.{advice}"
    )
    label = cut(labels.label, edges, scale)
    return replace(labels, label=label, notes=(*labels.notes, note)), scale, edges


def _stray(scores: Floats) -> float | None:
    """Return the end of the distinct scores that is far from the rest, or the only one below 0."""
    gaps, half = np.diff(scores), np.ptp(scores) / 2
    if len(scores) < 5:
        return None
    if gaps[0] > half or scores[0] < 0 <= scores[1]:
        return float(scores[0])
    return float(scores[-1]) if gaps[-1] > half else None


def cut(cells: pd.Series, edges: Edges, scale: pd.Index) -> pd.Series:
    """Replace each score by its grade. Words stay, and a score past the edges is off the scale."""
    codes, values = distinct(cells)
    scores = _scores(values)
    grades = np.array([*values.tolist(), None], dtype=object)
    inside = (scores >= edges[0]) & (scores <= edges[-1])
    place = np.searchsorted(edges[1:-1], scores[inside])
    grades[:-1][inside] = scale.to_numpy(object)[place]
    for i in np.flatnonzero(~inside & ~np.isnan(scores)):
        grades[i] = f"score {quote(values[i])[1:-1]}, outside the bins"
    return pd.Series(grades[codes], cells.index, dtype=object)


def _scores(values: pd.Index) -> Floats:
    return np.array([number_in(grade_key(value)) for value in values.tolist()], dtype=float)
