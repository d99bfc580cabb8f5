"""What the forecasts of every kind of fit share: their result, and the draw of items to rate."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.level import Level
from crowdgrade.data.wording import count, option, printable
from crowdgrade.errors import InputError
from crowdgrade.io.costs import Costs

MORE_GOLD = (30, 100, 300, 1000)
_MOST_ITEMS = 10  # that are printed


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What more gold, fewer raters or more labels would do. Get one from :meth:`Fit.plan`.

    A table is empty if the kind of fit has no such forecast.

    Attributes
    ----------
    gold : DataFrame
        The mean width of each kind of interval, by the number of further items that people rate.
    raters : DataFrame
        A panel's raters in the order to take them on. ``cost``, ``agreement`` with this fit's
        grades and, given random gold, ``accuracy`` are those of a rater and all above them.
    labels : DataFrame
        The ``accuracy`` with so many labels on each item, whose last row is where it levels off.
        With reference raters, the intervals' widths with more raters on each rated item.
    items : DataFrame
        The pairs of systems that the next verdicts go to, or the items whose own grade gains most
        from another label. Such items are no random sample, so they are not printed.
    titles, notes : dict
        The heading of each table that is printed, and what to make of it, by its name.
    level
        The level of the intervals, which is the fit's.
    """

    gold: pd.DataFrame
    raters: pd.DataFrame
    labels: pd.DataFrame
    items: pd.DataFrame
    titles: dict[str, str]
    notes: dict[str, str]
    level: Level

    def __repr__(self) -> str:
        shown = {
            "gold": self.gold,
            "raters": self.raters,
            "labels": self.labels.rename(index="{:g}".format).rename(index={"inf": "no limit"}),
            "items": self.items.head(_MOST_ITEMS),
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


def amounts(given: Any) -> list[Any]:
    """Return one number or several as a list."""
    return list(given) if np.iterable(given) else [given]


def check_amount(n: Any, noun: str, most: int, which: str) -> None:
    """Refuse a number that is not from 1 to the ``most``, which is of those ``which`` remain."""
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise InputError(f"The number of {noun}s must be whole, and 1 or more, not {n!r}.")
    if int(n) > most:
        raise InputError(f"You asked for {count(n, noun)}; {most:,} {which}.")


def refuse_costs(costs: Costs) -> None:
    if costs is not None:
        raise InputError(
            f"{option('costs')} is for choosing among a panel of raters, which a fit with "
            "reference raters does not do. Leave it out."
        )
