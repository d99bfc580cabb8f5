"""The groups, prompts and covariates of a fit's items, or of new ones."""

from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.facts import ItemFacts
from crowdgrade.data.ids import find_ids
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.wording import count, option, some
from crowdgrade.errors import InputError
from crowdgrade.io.item_columns import read_covariates, read_groups

MAX_GROUPS, MAX_COVARIATES = 500, 50


def read_facts(
    ratings: Ratings, groups: Any, covariates: Any, prompts: Any = None
) -> tuple[ItemFacts, tuple[str, ...]]:
    """Read those that are given, and say what was understood."""
    by_group = None if groups is None else read_groups(groups, ratings)
    by_prompt = None if prompts is None else read_groups(prompts, ratings, "prompts")
    numbers = None if covariates is None else read_covariates(covariates, ratings)
    if by_group is not None and len(by_group.names) > MAX_GROUPS:
        raise InputError(
            f"There are {count(len(by_group.names), 'group')}, past the limit of {MAX_GROUPS}. "
            f"Merge some or, if they are prompts, give them as {option('prompts')}."
        )
    if numbers is not None and numbers.shape[1] > MAX_COVARIATES:
        raise InputError(f"There are more than {MAX_COVARIATES} covariates. Keep the likeliest.")
    facts = ItemFacts(
        None if by_group is None else by_group.codes.astype(np.int64),
        None if by_group is None else by_group.names.rename("group"),
        None if by_prompt is None else by_prompt.codes,
        numbers,
    )
    notes = [note for read in (by_group, by_prompt) if read is not None for note in read.notes]
    if numbers is not None:
        notes.append(f"Covariates: {some(numbers.columns)}.")
    return facts, tuple(notes)


def read_new_facts(fitted: ItemFacts, ratings: Ratings, groups: Any, covariates: Any) -> ItemFacts:
    """Match new items' facts to a fit's. A covariate that is not given counts as average."""
    for name, given, had in [
        ("groups", groups, fitted.group),
        ("covariates", covariates, fitted.covariates),
    ]:
        if given is not None and had is None:
            raise InputError(f"The fit was given no {name}, so it cannot use them. Leave them out.")
    new, group, numbers = read_facts(ratings, groups, covariates)[0], None, None
    if new.group_names is not None:
        group = find_ids(fitted.group_names, new.group_names)[new.group]
    if fitted.covariates is not None:
        numbers = pd.DataFrame(index=ratings.items) if new.covariates is None else new.covariates
        if len(unknown := numbers.columns.difference(fitted.covariates.columns)):
            known = some(fitted.covariates.columns)
            raise InputError(f"The fit has no covariate {some(unknown)}. It has {known}.")
        numbers = numbers.reindex(columns=fitted.covariates.columns)
    return ItemFacts(group, fitted.group_names, None, numbers)
