"""The sparse list of labels that every model reads."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Ints
from crowdgrade.data.wording import count, printable

ANONYMOUS = "anonymous"
ANONYMOUS_JUDGES = "anonymous (judges)"  # beside anonymous reference raters
Reading = Mapping[str, Any]  # how a table was read, as JSON: see ``io.layouts.earlier``


@dataclass(frozen=True)
class Origin:
    """What is known of ratings that have just been read. A fit does not store it."""

    guessed: tuple[str, ...] = ()  # the options that were not given, but worked out
    where: Mapping[Hashable, list[str]] = field(default_factory=dict)
    decimal_comma: bool = False
    is_later: bool = False  # whether they are for an update or a prediction
    all_new: bool = False  # whether the user says that the fit has none of the anonymous labels


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Who gave which grade to which item. Make one with :func:`crowdgrade.read_ratings`.

    Attributes
    ----------
    items, workers : pandas.Index
        The user's ids, in an order that does not depend on the order of the rows.
    scale : pandas.Index
        The grades, lowest first.
    notes : tuple of str
        What the reader understood and what it skipped.
    bins : tuple of float or None
        The edges at which scores were cut into the grades, if they were.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdgrade as cg
    >>> table = pd.DataFrame({"item": "a", "worker": ["bob", "ann"], "label": [3, 1]})
    >>> ratings = cg.read_ratings(table)
    >>> len(ratings), list(ratings.workers), list(ratings.scale)
    (2, ['ann', 'bob'], [1, 2, 3])
    """

    items: pd.Index
    workers: pd.Index
    scale: pd.Index
    # One entry for each label: positions in the indexes above, sorted by item, worker and grade.
    item_codes: Ints
    worker_codes: Ints
    grade_codes: Ints
    notes: tuple[str, ...] = ()
    bins: tuple[float, ...] | None = None
    # The table's other columns: a value for each item, or the reason why a column has none.
    item_columns: Mapping[Hashable, pd.Series | str] = field(default_factory=dict)
    origin: Origin = Origin()
    # The options that read later tables in the same way, as JSON. A fit stores them.
    reading: Reading = field(default_factory=dict)

    @property
    def anonymous(self) -> bool:
        """Whether there are no rater ids, so that every label counts as another rater's.

        Returns
        -------
        bool
            True if the only worker is ``"anonymous"``.

        Examples
        --------
        >>> import pandas as pd
        >>> import crowdgrade as cg
        >>> cg.read_ratings(pd.DataFrame({"item": ["a"], "label": [[1, 2, 2]]})).anonymous
        True
        """
        return len(self.workers) == 1 and self.workers[0] == ANONYMOUS

    def __len__(self) -> int:
        return len(self.grade_codes)

    def __repr__(self) -> str:
        items, workers = count(len(self.items), "item"), count(len(self.workers), "worker")
        workers = "anonymous raters" if self.anonymous else workers
        size = f"{count(len(self), 'label')} on {items} from {workers}"
        lines = [size, f"Scale: {' < '.join(map(str, self.scale))}", *self.notes]
        return printable("\n".join(lines))

    def to_frame(self) -> pd.DataFrame:
        """List the labels.

        Returns
        -------
        DataFrame
            A row for each label, with the columns ``item``, ``worker`` and ``label``.

        Examples
        --------
        >>> import pandas as pd
        >>> import crowdgrade as cg
        >>> cg.read_ratings(pd.DataFrame({"item": ["a"], "ann": [1], "bob": [2]})).to_frame()
          item worker label
        0    a    ann     1
        1    a    bob     2
        """
        return pd.DataFrame(
            {
                "item": self.items[self.item_codes],
                "worker": self.workers[self.worker_codes],
                "label": pd.Categorical.from_codes(self.grade_codes, self.scale, ordered=True),
            }
        )


def from_codes(
    items: Iterable[object],
    workers: Iterable[object],
    scale: Iterable[object],
    codes: tuple[Ints, Ints, Ints],
    notes: Iterable[str] = (),
) -> Ratings:
    """Build ratings from each label's (item, worker, grade) positions, given in any order."""
    order = np.lexsort(codes[::-1])
    item, worker, grade = (np.asarray(column, dtype=np.int32)[order] for column in codes)
    return Ratings(
        pd.Index(items, name="item"),
        pd.Index(workers, name="worker"),
        pd.Index(scale, name="grade"),
        item,
        worker,
        grade,
        tuple(notes),
    )


def keep_labels(ratings: Ratings, keep: Bools) -> Ratings:
    """Return some of the labels. Every item and worker keeps its position, even with none left."""
    return replace(
        ratings,
        item_codes=ratings.item_codes[keep],
        worker_codes=ratings.worker_codes[keep],
        grade_codes=ratings.grade_codes[keep],
        notes=(),
    )


def on_items(ratings: Ratings, wanted: Bools) -> Ratings:
    """Return the labels of some items, which are numbered afresh."""
    if wanted.all():
        return ratings
    keep = wanted[ratings.item_codes]
    item = (wanted.cumsum() - 1)[ratings.item_codes[keep]]
    codes = (item, ratings.worker_codes[keep], ratings.grade_codes[keep])
    some = Ratings(ratings.items[wanted], ratings.workers, ratings.scale, *codes)
    return replace(some, origin=ratings.origin, reading=ratings.reading)


def vote_counts(ratings: Ratings) -> Ints:
    """Count the labels of each grade on each item, as an (item, grade) array."""
    shape = (len(ratings.items), len(ratings.scale))
    cells = ratings.item_codes.astype(np.int64) * shape[1] + ratings.grade_codes
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def coordinates(ratings: Ratings) -> dict[str, pd.Index]:
    """Return the user's ids and grade names, by dimension."""
    return {
        "item": ratings.items,
        "worker": ratings.workers,
        "grade": ratings.scale,
        "answer": ratings.scale.rename("answer"),  # ArviZ keeps the name "label" for itself
        "boundary": pd.Index([f"{low}|{high}" for low, high in pairwise(ratings.scale)]),
    }
