"""The forecasts of one fit, together, with what a reader must know of each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crowdgrade.data.wording import count
from crowdgrade.errors import InputError
from crowdgrade.io.costs import Costs, read_costs
from crowdgrade.results.grades.planning import panel
from crowdgrade.results.grades.planning.experts import width_table
from crowdgrade.results.grades.planning.growth import growth_table
from crowdgrade.results.grades.planning.sample import Sample
from crowdgrade.results.plans import MORE_GOLD, Plan, amounts

if TYPE_CHECKING:
    from crowdgrade.results.grades.fit import GradeFit

WORTH_A_LABEL = 0.005  # the least priority
_FEWEST_ITEMS = 30
_CLOSE = 0.01  # in accuracy
_UNCORRECTED = (
    "This fit takes the raters' consensus for the truth, so its forecasts would promise too much. "
    "To plan, fit again with the default model, auto."
)


_TITLES = {
    "gold": "More gold: the mean width of the {level} intervals",
    "raters": "Raters to keep: each row is that rater and all above",
    "labels": "Labels on each item: the share of the grades that are right",
}


def make_plan(fit: GradeFit, more_gold: int | Iterable[int] | None, costs: Costs) -> Plan:
    if not fit.outputs.models_shared_error:
        raise InputError(_UNCORRECTED)
    ratings, rng = fit.ratings, np.random.default_rng(0)
    more, members = _amounts(fit, more_gold), panel.panel_members(ratings)
    prices, sample = read_costs(costs, ratings.workers, members), Sample(fit, rng)
    checked = fit.outputs.held_out is not None

    wanted = fit.items.loc[fit.items["priority"] >= WORTH_A_LABEL]
    items = wanted.sort_values("priority", ascending=False, kind="stable")
    notes = {"gold": _of_gold(fit), "items": _of_items(len(items), len(ratings.items))}
    raters = pd.DataFrame(index=ratings.workers[:0], columns=["raters", "cost", "agreement"])
    labels = pd.DataFrame(index=pd.Index([], name="labels_per_item"), columns=["accuracy"])
    if len(sample) < _FEWEST_ITEMS:
        notes["raters"] = notes["labels"] = f"This forecast needs {_FEWEST_ITEMS} items or more."
    else:
        labels = growth_table(sample, fit.next_label, rng)
        notes["labels"] = f"{_of_labels(labels, sample, checked)} {notes['items']}"
        if len(members):
            raters = panel.panel_table(sample, ratings.workers, members, prices)
            raters = raters if checked else raters.drop(columns="accuracy")
        notes["raters"] = _of_raters(raters, sample, len(ratings.workers))
    columns = ["priority", "confidence", "labels"]
    return Plan(width_table(fit, more), raters, labels, items[columns], _TITLES, notes, fit.level)


def _amounts(fit: GradeFit, more_gold: int | Iterable[int] | None) -> list[int]:
    left = len(fit.items_left(more := [] if more_gold is None else amounts(more_gold)))
    return [n for n in MORE_GOLD if n < left] if more_gold is None else sorted(set(more))


def _of_gold(fit: GradeFit) -> str:
    if (fit.record.gold >= 0).all():
        return "Every item has gold."
    if fit.settings.get("gold_selection") == "chosen":
        return (
            "This holds for a fit to the new gold alone: with chosen gold it would not be random."
        )
    if fit.outputs.held_out is None:
        return "These widths are rough until some gold shows how far the raters are from the truth."
    return "The new gold must be drawn at random, and not picked among the uncertain items."


def _of_items(wanted: int, n_items: int) -> str:
    if not wanted:
        return f"No item needs another label: its Brier score would fall by under {WORTH_A_LABEL}."
    return (
        f"Another label is worth having on {wanted:,} of {count(n_items, 'item')}. On any other, "
        f"the Brier score would fall by under {WORTH_A_LABEL}."
    )


def _of_labels(table: pd.DataFrame, sample: Sample, checked: bool) -> str:
    now, limit = sample.probability_of(sample.grades).mean(), table["accuracy"].iloc[-1]
    note = (
        f"The fit expects {now:.0%} of its grades to be right. More labels from raters like "
        f"these level off near {limit:.0%}, since errors that raters share never average out."
    )
    if (sample.n_labels == 1).all():
        return f"{note} With one label an item, how much they share is assumed."
    return note if checked else f"{note} Without random gold, these figures rest on the priors."


def _of_raters(table: pd.DataFrame, sample: Sample, n_raters: int) -> str:
    if table.empty:
        return "There is no panel to choose from: no two named raters each labelled half the items."
    if "accuracy" not in table:
        return (
            "Without random gold, only agreement with this fit's grades can be forecast. A few "
            "raters who agree less may be just as accurate."
        )
    full = sample.probability_of(sample.grades).mean()
    enough = table.loc[table["accuracy"] >= full - _CLOSE, "raters"]
    everyone = f"all {n_raters:,}, who get about {full:.0%} of the grades right"
    if enough.empty or enough.iloc[0] == n_raters:
        return f"No smaller panel here comes within a point of {everyone}."
    return f"With {count(enough.iloc[0], 'rater')}, accuracy is within a point of {everyone}."
