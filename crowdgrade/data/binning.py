"""Cutting sliders and continuous scores into ordered grades."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Floats
from crowdgrade.data.ids import distinct
from crowdgrade.data.scale import scores_in
from crowdgrade.data.wording import count, option, quote, without_folders
from crowdgrade.errors import InputError, warn_of

Edges = tuple[float, ...]
Locate = Callable[[int], str]  # says where a cell is in its source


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


def bin_scores(
    name: str, cells: pd.Series, bins: int | Edges, scale: pd.Index | None, locate: Locate
) -> tuple[pd.Series, pd.Index, Edges, list[str]]:
    """Return the cells as grades, the scale (1, 2, ... unless one is given), edges and notes.

    A number of bins divides the range of the scores evenly. The outer two are left open, for gold
    and later ratings a little beyond that range, which :func:`inner_range` finds from the width of
    the others. Where there are no others, they end one range further out.
    """
    if isinstance(bins, int):
        if len(scores := distinct_scores(cells)) < 2:
            raise InputError(
                f"{name} has no range of numbers to cut. Check {option('label')}, or give "
                f"{option('bins')} the edges."
            )
        shown = np.linspace(scores[0], scores[-1], bins + 1).round(6).tolist()
        reach = np.inf if bins > 2 else shown[-1] - shown[0]
        edges, warnings = (shown[0] - reach, *shown[1:-1], shown[-1] + reach), []
        advice = f" That spans the scores found; to choose, give {option('bins')} the edges."
    else:
        shown, edges, advice = list(bins), bins, ""
        warnings = check_range(cells, edges, locate)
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
    return cut(cells, edges, scale), scale, edges, [note, *warnings]


def inner_range(edges: Edges) -> tuple[float, float] | None:
    """Return the range for which even bins were made, if their outer two were left open."""
    widths = np.diff(edges[1:-1])
    if np.isinf([edges[0], edges[-1]]).all() and len(widths) and np.ptp(widths) < widths[0] / 100:
        return edges[1] - widths[0], edges[-2] + widths[0]
    return None


def check_range(cells: pd.Series, edges: Edges, locate: Locate) -> list[str]:
    """Refuse or point out scores that are on another scale than those for which bins were made."""
    scores, ends = scores_in(cells), inner_range(edges)
    if ends and (notes := check_far(scores, ends, "that the bins were made for", locate)):
        return notes
    scores = scores[(scores >= edges[0]) & (scores <= edges[-1])]
    grades = np.unique(np.searchsorted(edges[1:-1], scores)).tolist()
    if len(scores) < 10 or not np.ptp(scores) or grades not in ([0], [len(edges) - 2]):
        return []
    note = (
        f"All {len(scores):,} scores, from {scores.min():g} to {scores.max():g}, fall in the "
        f"{'highest' if grades[0] else 'lowest'} bin. Check that they are in the units of the bins."
    )
    return [warn_of(note)]


def check_far(scores: Floats, ends: tuple[float, float], which: str, locate: Locate) -> list[str]:
    """Point out scores that pass a range by a third of it, and refuse them if they are many."""
    low, high = ends
    far = (np.maximum(low - scores, scores - high) > (high - low) / 3) & (high > low)
    if not far.any():
        return []
    place = locate(int(far.argmax()))
    found = (
        f"{scores[far][0]:g} is far beyond the scores {which}, "
        f"{low:.4g} to {high:.4g} ({count(far.sum(), 'score')} in all)."
    )
    if far.sum() > max(1, np.isfinite(scores).sum() / 5):
        raise InputError(
            f"{place}: {found} Give them in the same units, or fit with {option('bins')} at edges "
            f"that span both. People's ratings on their own scale are for {option('reference')}."
        )
    return [warn_of(f"{without_folders(place)}: {found} Each counts as a score at the nearer end.")]


def distinct_scores(cells: pd.Series) -> Floats:
    """Return the different numbers among the cells, in rising order."""
    scores = scores_in(cells).round(6)
    return np.unique(scores[~np.isnan(scores)])


def cut(cells: pd.Series, edges: Edges, scale: pd.Index) -> pd.Series:
    """Replace each score by its grade. Words stay, and a score past the edges is off the scale."""
    codes, values = distinct(cells)
    scores, cuts = scores_in(pd.Series(values)).round(6), np.round(edges, 6)
    grades = np.array([*values.tolist(), None], dtype=object)
    inside = (scores >= cuts[0]) & (scores <= cuts[-1])
    place = np.searchsorted(cuts[1:-1], scores[inside])
    grades[:-1][inside] = scale.to_numpy(object)[place]
    for i in np.flatnonzero(~inside & ~np.isnan(scores)):
        grades[i] = f"score {quote(values[i])[1:-1]}, outside the bins"
    return pd.Series(grades[codes], cells.index, dtype=object)
