"""What is known of some workers before their labels are seen."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.scale import place_on_scale
from crowdgrade.data.wording import count, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import required
from crowdgrade.io.formats import read_table
from crowdgrade.io.matching import matched
from crowdgrade.io.numbers import read_numbers
from crowdgrade.io.table import Table, from_entries

PriorCounts: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[Any, Any] | None
_COLUMNS = ["worker", "grade", "label", "count"]


def read_prior_counts(source: PriorCounts, ratings: Ratings) -> tuple[Floats, tuple[str, ...]]:
    """Return (worker, grade, label) counts, and notes on what was used.

    ``source`` is a table with the columns worker, grade, label and count, or a mapping from worker
    to a (grade, label) matrix or to a number, which is that many right answers on every grade.
    """
    n_grades = len(ratings.scale)
    counts = np.zeros((len(ratings.workers), n_grades, n_grades))
    if source is None:
        return counts, ()
    table = _as_table(source, ratings.scale)
    names, *given, numbers = required(table, _COLUMNS)
    grade, label = (place_on_scale(cells, ratings.scale) for cells in given)
    number = read_numbers(numbers, table.decimal_comma, table.locate)
    if (bad := (grade < 0) | (label < 0) | ~np.isfinite(number) | (number < 0)).any():
        raise InputError(
            f"{table.locate(int(bad.argmax()))}: prior counts need a grade and a label from the "
            f"scale ({some(ratings.scale)}), and a count of zero or more."
        )
    worker = matched(table.name, names, ratings.workers, "workers")
    known = worker >= 0
    np.add.at(counts, (worker[known], grade[known], label[known]), number[known])

    notes = [f"Prior counts for {count(len(set(worker[known])), 'worker')}."]
    if len(absent := names[~known].unique()):
        notes.append(f"Skipped those of {count(len(absent), 'absent worker')}: {some(absent)}.")
    return counts, tuple(notes)


def _as_table(source: PriorCounts, scale: pd.Index) -> Table:
    if isinstance(source, pd.DataFrame):
        cells = source if "worker" in source else source.reset_index()
        return from_entries("The prior counts", cells.itertuples(index=False), cells.columns)
    if not isinstance(source, Mapping):
        return read_table(source)
    rows = (
        (worker, scale[k], scale[d], number)
        for worker, value in source.items()
        for (k, d), number in np.ndenumerate(_matrix(worker, value, len(scale)))
    )
    return from_entries("The prior counts", rows, _COLUMNS)


def _matrix(worker: object, value: Any, n_grades: int) -> Floats:
    try:
        matrix = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    is_usable = np.isfinite(matrix).all() and (matrix >= 0).all()
    if not is_usable or matrix.shape not in ((), (n_grades, n_grades)):
        raise InputError(
            f"The prior counts of {quote(worker)} must be one number or a {n_grades} × {n_grades} "
            "matrix, with no entry below zero."
        )
    return matrix if matrix.ndim else matrix * np.eye(n_grades)
