"""The groups, prompts and covariates of a fit's items, or of new ones."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.ids import find_ids, folded
from crowdgrade.data.limits import MAX_COVARIATES, MAX_GROUPS
from crowdgrade.data.metadata import ItemMetadata, is_constant
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.item_columns import covariate_table, read_groups

MAX_CELLS = 1000
_FEWEST_IN_CELL = 3  # items, on average
_MARGIN = 0.5  # of a covariate's fitted range: a new value further beyond it is far outside


def read_metadata(
    ratings: Ratings, groups: Any, covariates: Any, prompts: Any = None, slices: Any = None
) -> tuple[ItemMetadata, tuple[str, ...]]:
    """Read those that are given, and say what was understood."""
    by_group = None if groups is None else read_groups(groups, ratings)
    by_prompt = None if prompts is None else read_groups(prompts, ratings, "prompts")
    by_slice = None if slices is None else read_groups(slices, ratings, "slices")
    table = None if covariates is None else covariate_table(covariates, ratings)
    numbers = None if table is None else table.cells
    if by_group is not None and len(by_group.names) > MAX_GROUPS:
        raise InputError(
            f"There are {count(len(by_group.names), 'group')}, past the limit of {MAX_GROUPS}. "
            f"Merge some or, if they are prompts, give them as {option('prompts')}."
        )
    if numbers is not None and numbers.shape[1] > MAX_COVARIATES:
        raise InputError(f"There are more than {MAX_COVARIATES} covariates. Keep the likeliest.")
    metadata = ItemMetadata(
        None if by_group is None else by_group.codes.astype(np.int64),
        None if by_group is None else by_group.names.rename("group"),
        None if by_prompt is None else by_prompt.codes,
        numbers,
        None if by_prompt is None else by_prompt.names,
        *((None, None) if by_slice is None else (by_slice.codes.astype(np.int64), by_slice.names)),
    )
    if by_slice is not None:
        _check_cells(metadata)
    notes = [note for read in (by_group, by_prompt, by_slice, table) if read for note in read.notes]
    if numbers is not None:
        notes.append(f"Covariates: {some(numbers.columns)}.")
        if len(fixed := numbers.columns[is_constant(numbers.to_numpy(dtype=float))]):
            notes.append(f"Covariates that are constant, and so have no effect: {some(fixed)}.")
    return metadata, tuple(notes)


def _check_cells(metadata: ItemMetadata) -> None:
    if metadata.cell is None:
        raise InputError(f"Slices are for comparing groups. Give {option('groups')} too.")
    cells, used = metadata.cell.max() + 1, len(np.unique(metadata.cell))
    if cells > MAX_CELLS or len(metadata.cell) < _FEWEST_IN_CELL * used:
        raise InputError(
            f"The slices cut the groups into {count(cells, 'part')}. There may be {MAX_CELLS:,}, "
            f"with {_FEWEST_IN_CELL} items or more on average. Merge some slices."
        )


def read_new_metadata(
    fitted: ItemMetadata, ratings: Ratings, groups: Any, covariates: Any
) -> tuple[ItemMetadata, list[str]]:
    """Match new items' facts to a fit's, and say which it has not seen the like of.

    A covariate that is not given counts as average.
    """
    for name, given, had in [
        ("groups", groups, fitted.group),
        ("covariates", covariates, fitted.covariates),
    ]:
        if given is not None and had is None:
            raise InputError(f"The fit was given no {name}, so it cannot use them. Leave them out.")
    new, group, numbers = read_metadata(ratings, groups, covariates)[0], None, None
    doubts = []
    if new.group_names is not None:
        places = find_ids(fitted.group_names, new.group_names)
        group = places[new.group]
        if (places < 0).any():
            doubts.append(_unseen_groups(new.group_names[places < 0], fitted.group_names))
    if fitted.covariates is not None:
        numbers = pd.DataFrame(index=ratings.items) if new.covariates is None else new.covariates
        if len(unknown := numbers.columns.difference(fitted.covariates.columns)):
            known = some(fitted.covariates.columns)
            raise InputError(f"The fit has no covariate {some(unknown)}. It has {known}.")
        for name in numbers:
            doubts += _far_outside(numbers[name], fitted.covariates[name])
        numbers = numbers.reindex(columns=fitted.covariates.columns)
    return ItemMetadata(group, fitted.group_names, None, numbers), doubts


def _unseen_groups(unseen: pd.Index, known: pd.Index) -> str:
    spellings = {folded(str(name)): name for name in known}

    def with_guess(name: object) -> str:
        close = get_close_matches(folded(str(name)), spellings, 1, cutoff=0.8)
        return quote(name) + "".join(f" (did you mean {quote(spellings[c])}?)" for c in close)

    return (
        f"The fit has never seen {count(len(unseen), 'group')}: {some(unseen, 5, with_guess)}. It "
        f"knows {some(known, 5)}. The raters' favour for a new group is not corrected."
    )


def _far_outside(new: pd.Series, fitted: pd.Series) -> list[str]:
    low, high, name = fitted.min(), fitted.max(), quote(new.name)
    if is_constant(fitted.to_numpy(dtype=float)):
        if is_constant(np.append(new.to_numpy(dtype=float), low)):
            return []
        return [
            f"The covariate {name} was always {low:g} in the fit, which could not learn its "
            f"effect. Here it is {_span(new)}."
        ]
    margin = _MARGIN * (high - low)
    if (far := new[~new.between(low - margin, high + margin)]).empty:
        return []
    return [
        f"The covariate {name} is {_span(far)} on {count(len(far), 'item')}, far outside the "
        f"{_span(fitted)} that the fit saw. Its effect there is a guess: check its units."
    ]


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in (values.min(), values.max())))
