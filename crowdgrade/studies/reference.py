"""From ratings, and whose opinion is the truth, to a :class:`Study`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.ids import distinct
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.scale import slider_ends
from crowdgrade.data.study import Conversion, Study
from crowdgrade.data.wording import count, some
from crowdgrade.errors import InputError
from crowdgrade.io.grading import Graded
from crowdgrade.io.reading import as_ratings, check_options
from crowdgrade.io.reference import as_ids, checked_ids, labels_of, read_reference
from crowdgrade.io.table import Labels, ReadOptions
from crowdgrade.studies.criteria import crossing_of, stack
from crowdgrade.studies.joining import among, join_tables
from crowdgrade.studies.rescaling import grade_study


def read_studies(
    source: Any,
    reference: Any,
    per: Hashable = None,
    scale: Any = None,
    jointly: bool = False,
    **options: Any,
) -> dict[str, Study]:
    """Read a study under each value of the column ``per``, or the only one under "".

    ``reference`` is "all", the ids of some raters in ``source``, or other ratings: a table, a file,
    ``Ratings``, or labels keyed by item. ``scale`` and ``bins`` are the reference raters'.
    ``jointly`` makes one study of all the values of ``per``.
    """
    ends = slider_ends(scale)
    request = check_options(per=per, scale=None if ends else scale, **options)
    ids = as_ids(reference)
    holder = source if ids is not None else reference
    if isinstance(holder, Ratings) and holder.bins:  # it is cut already
        request, ends = replace(request, scale=holder.scale, bins=None), None
    parts = labels_of(source, replace(request, judged=True))
    if ids is None:
        tables = read_reference(reference, request, parts)
    elif ids != ["all"]:
        ids = checked_ids(ids, [w for part in parts.values() for w in distinct(part.worker)[1]])
    if jointly:
        parts = {"": stack(parts, per)}
        tables = {"": stack(tables, per)} if ids is None else {}
    studies = {}
    for name, labels in parts.items():
        orders = _order(tables[name] if ids is None else labels), _order(labels)
        if ids is None:
            labels, people = join_tables(labels, tables[name])
        else:
            people = among(labels.worker, ids) | (ids == ["all"])
        if not people.any():
            raise InputError(f"{labels.name} has no label by a reference rater.")
        graded, normal_scores, conversions = grade_study(labels, people, request, ends, orders)
        if isinstance(holder, Ratings) and holder.bins:
            graded = graded._replace(edges=holder.bins)
        studies[name] = as_study(labels, people, graded, normal_scores, conversions, request)
    if jointly:
        ratings = studies[""].ratings
        ratings = replace(ratings, reading={**ratings.reading, "criterion": ""})
        studies[""] = replace(studies[""], ratings=ratings, crossing=crossing_of(ratings, per))
    return studies


def as_study(
    labels: Labels,
    people: Bools,
    graded: Graded,
    normal_scores: Floats,
    conversions: list[Conversion],
    request: ReadOptions,
) -> Study:
    """Make a study of graded labels, of which ``people`` marks the reference raters'."""
    ratings, entries = as_ratings(labels, graded, request)
    people = people[entries]
    is_reference = np.bincount(ratings.worker_codes[people], minlength=len(ratings.workers)) > 0
    rated = len(np.unique(ratings.item_codes[people]))
    note = (
        f"Reference: {count(people.sum(), 'label')} on {rated:,} of "
        f"{count(len(ratings.items), 'item')}, from {some(ratings.workers[is_reference], 5)}."
    )
    notes = dict.fromkeys([*[note] * bool(rated), *ratings.notes])
    ratings = replace(ratings, notes=tuple(notes))
    return Study(
        ratings, is_reference, normal_scores[entries] if conversions else None, conversions
    )


def _order(labels: Labels) -> pd.Index | None:
    return labels.label.cat.categories if getattr(labels.label.dtype, "ordered", False) else None
