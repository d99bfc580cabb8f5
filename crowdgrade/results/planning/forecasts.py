"""The forecasts of one fit, together, with what a reader must know of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from crowdgrade.data.level import Level
from crowdgrade.data.wording import count, printable
from crowdgrade.errors import InputError
from crowdgrade.io.costs import Costs, read_costs
from crowdgrade.results.planning import panel
from crowdgrade.results.planning.experts import check_more_gold, width_table
from crowdgrade.results.planning.growth import growth_table
from crowdgrade.results.planning.sample import Sample
from crowdgrade.results.tables import Tables, parts_of

WORTH_A_LABEL = 0.005  # the least priority
MORE_GOLD = (30, 100, 300, 1000)
_FEWEST_ITEMS = 30
_CLOSE = 0.01  # in accuracy
_UNCORRECTED = (
    "This fit takes the raters' consensus for the truth, so its forecasts would promise too much. "
    "To plan, fit again with the default model, auto."
)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What more gold, fewer raters or more labels would do. Get one from :meth:`Fit.plan`.

    Attributes
    ----------
    gold : DataFrame
        The mean width of each kind of interval, by the number of new gold items.
    raters : DataFrame
        A panel's raters in the order to take them on. ``cost``, ``agreement`` with this fit's
        grades and, given random gold, ``accuracy`` are those of a rater and all above them.
    labels : DataFrame
        The ``accuracy`` with so many labels on each item. The last row is where it levels off.
    items : DataFrame
        The items that are worth another label, best first. The others need no more.
    notes : dict
        What to make of each table, by its name.
    level
        The level of the intervals, which is the fit's.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, progressbar=False)
    >>> list(fit.plan().gold)
    ['mean', 'share', 'rater_accuracy']
    """

    gold: pd.DataFrame
    raters: pd.DataFrame
    labels: pd.DataFrame
    items: pd.DataFrame
    notes: dict[str, str]
    level: Level

    titles: ClassVar[dict[str, str]] = {
        "gold": "More gold: the mean width of the {level} intervals",
        "raters": "Raters to keep: each row is that rater and all above",
        "labels": "Labels on each item: the share of the grades that are right",
        "items": "Items worth another label",
    }

    def __repr__(self) -> str:
        shown = {
            "gold": self.gold,
            "raters": self.raters,
            "labels": self.labels.rename(index="{:g}".format).rename(index={"inf": "no limit"}),
            "items": self.items.head(5),
        }
        parts = []
        for name, title in self.titles.items():
            table, formats = shown[name], {"cost": "{:g}".format}
            text = table.reset_index().to_string(
                index=False, formatters=formats, float_format="{:.3f}".format, max_colwidth=40
            )
            title = title.format(level=self.level)
            parts.append("\n".join([title, *[text][: len(table)], self.notes[name]]))
        return printable("\n\n".join(parts))


def make_plan(fit: Tables, more_gold: int | Iterable[int] | None, costs: Costs) -> Plan:
    if not can_plan(fit):
        raise InputError(_UNCORRECTED)
    ratings, rng, record = fit.ratings, np.random.default_rng(0), parts_of(fit).record
    more, members = _amounts(more_gold, int((record.gold < 0).sum())), panel.panel_members(ratings)
    prices, sample = read_costs(costs, ratings.workers, members), Sample(fit, rng)
    checked = parts_of(fit).outputs.held_out is not None

    wanted = fit.items.loc[fit.items["priority"] >= WORTH_A_LABEL]
    items = wanted.sort_values("priority", ascending=False, kind="stable")
    notes = {"gold": _of_gold(fit), "items": _of_items(len(items), len(ratings.items))}
    raters = pd.DataFrame(index=ratings.workers[:0], columns=["raters", "cost", "agreement"])
    labels = pd.DataFrame(index=pd.Index([], name="labels_per_item"), columns=["accuracy"])
    if len(sample) < _FEWEST_ITEMS:
        notes["raters"] = notes["labels"] = f"This forecast needs {_FEWEST_ITEMS} items or more."
    else:
        labels = growth_table(sample, parts_of(fit).next_label, rng)
        notes["labels"] = _of_labels(labels, sample, checked)
        if len(members):
            raters = panel.panel_table(sample, ratings.workers, members, prices)
            raters = raters if checked else raters.drop(columns="accuracy")
        notes["raters"] = _of_raters(raters, sample, len(ratings.workers))
    columns = ["priority", "confidence", "labels"]
    return Plan(width_table(fit, more), raters, labels, items[columns], notes, record.level)


def can_plan(fit: Tables) -> bool:
    """Only a fit with a model of the true grade knows what labels cannot show."""
    return parts_of(fit).outputs.models_shared_error


def plan_parts(fit: Tables) -> dict[str, Any]:
    """Return what ``planning.html`` shows, which is nothing for a fit that cannot plan."""
    return plan_rows(make_plan(fit, None, None)) if can_plan(fit) else {}


def plan_rows(plan: Plan) -> dict[str, Any]:
    tables = {"gold": plan.gold, "raters": plan.raters, "labels": plan.labels}
    rows = {name: table.reset_index().to_dict("records") for name, table in tables.items()}
    return rows | {"notes": plan.notes}


def _amounts(more_gold: Any, left: int) -> list[int]:
    if more_gold is None:
        return [n for n in MORE_GOLD if n < left]
    amounts = list(more_gold) if np.iterable(more_gold) else [more_gold]
    for n in amounts:
        check_more_gold(n, left)
    return sorted(set(amounts))


def _of_gold(fit: Tables) -> str:
    if (parts_of(fit).record.gold >= 0).all():
        return "Every item has gold."
    if fit.settings.get("gold_selection") == "chosen":
        return (
            "This holds for a fit to the new gold alone: with chosen gold it would not be random."
        )
    if parts_of(fit).outputs.held_out is None:
        return "These widths are rough until some gold shows how far the raters are from the truth."
    return "The new gold must be drawn by lot, and not picked among the doubtful items."


def _of_items(wanted: int, n_items: int) -> str:
    if not wanted:
        return f"No item needs another label: its Brier score would fall by under {WORTH_A_LABEL}."
    return (
        f"Another label is worth having on {wanted:,} of {count(n_items, 'item')}. On any other, "
        f"the Brier score would fall by under {WORTH_A_LABEL}."
    )


def _of_labels(table: pd.DataFrame, sample: Sample, checked: bool) -> str:
    now, limit = sample.chance_of(sample.grades).mean(), table["accuracy"].iloc[-1]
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
    full = sample.chance_of(sample.grades).mean()
    enough = table.loc[table["accuracy"] >= full - _CLOSE, "raters"]
    everyone = f"all {n_raters:,}, who get about {full:.0%} of the grades right"
    if enough.empty or enough.iloc[0] == n_raters:
        return f"No smaller panel here comes within a point of {everyone}."
    return f"With {count(enough.iloc[0], 'rater')}, accuracy is within a point of {everyone}."
