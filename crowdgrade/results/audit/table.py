"""The audit's table, with each judge's standing and the sentence that gives it."""

from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_worker
from crowdgrade.data.wording import count, quote
from crowdgrade.display.text import percent
from crowdgrade.errors import InputError
from crowdgrade.results.audit.groups import on_groups
from crowdgrade.results.audit.items import FEWEST, People
from crowdgrade.results.groups import Groups
from crowdgrade.results.workers import notable_bias
from crowdgrade.storage.layout import Record

STANDINGS = ("replaces", "helps", "unclear", "weak", "reversed")
LITTLE, SOME = 0.1, 0.05  # shares of the human ratings saved
_ENDS = ("", "_lower", "_upper")
_FIGURES = (
    "agreement people_agreement constant_agreement correlation people_correlation saves order"
)
_COLUMNS = [
    *("standing", "items"),
    *(name + end for name in _FIGURES.split() for end in _ENDS),
    *("favours", "favour", "favour_lower", "favour_upper", "verdict"),
]


def audit_table(
    record: Record, truth: Ratings, judges: Ratings, groups: Groups | None, workers: pd.DataFrame
) -> pd.DataFrame:
    """Tabulate the judges, best first. ``workers`` is the fit's table of raters."""
    people = People(record, truth)
    if not len(judges):
        raise InputError(
            "Every rater of this fit is a reference rater, so there is no judge to audit. Fit "
            "again with only the people as the reference."
        )
    chosen = record.settings.get("gold_selection") == "chosen"
    by_worker = np.argsort(judges.worker_codes, kind="stable")
    rows = {}
    for j, own in enumerate(np.split(by_worker, per_worker(judges).cumsum()[:-1].astype(int))):
        if not len(own):
            continue
        item, grade = judges.item_codes[own], judges.grade_codes[own]
        both = people.labels[item] > 0
        row: dict[str, Any] = dict.fromkeys([*_COLUMNS, "lead_lower"], np.nan)
        row |= {"items": len(np.unique(item[both])), "favours": None}
        if row["items"] >= FEWEST:
            for name, figure in people.compare(item[both], grade[both]).items():
                row |= dict(zip((name + end for end in _ENDS), figure, strict=True))
            row |= on_groups(groups, people.group, item, grade) if groups else {}
        row["standing"] = _standing(row, chosen)
        bias = workers["bias"].iloc[j] if len(workers) else 0.0
        notable = abs(bias) >= notable_bias(len(judges.scale))
        row["verdict"] = _sentence(row, people.exact, chosen, bias * notable)
        rows[j] = row
    table = pd.DataFrame(list(rows.values()), judges.workers[list(rows)], _COLUMNS)
    table["favours"] = np.array([row["favours"] for row in rows.values()], object)
    keys = -table["correlation"].fillna(-2), table["standing"].map(STANDINGS.index)
    return table.iloc[np.lexsort(keys)]


def _standing(row: dict[str, Any], chosen: bool) -> str:
    """Each is given only if an interval bears it out."""
    if row["correlation_upper"] < 0:
        return "reversed"
    if row["saves_upper"] < LITTLE:
        return "weak"
    if not (row["saves_lower"] > SOME and row["correlation_lower"] > 0):
        return "unclear"
    return (
        "replaces" if row["lead_lower"] > 0 and row["favours"] is None and not chosen else "helps"
    )


def _sentence(row: dict[str, Any], exact: bool, chosen: bool, bias: float) -> str:
    them, ratings = ("the gold", "gold grades") if exact else ("the people", "human ratings")
    if row["items"] < FEWEST:
        return (
            f"Cannot tell: it shares {count(row['items'], 'item')} with {them}, and needs {FEWEST}."
        )
    denied = row["lead_upper"] < 0 and (exact or not np.isnan(row["people_correlation"]))
    opening = {
        "replaces": f"Can stand in for {'the gold' if exact else 'one person'}",
        "helps": f"Helps, but {'cannot' if denied else 'is not shown to'} replace {them}",
        "unclear": f"Cannot tell without more {ratings}",
        "weak": f"Cannot replace {them}, and saves little",
        "reversed": f"Runs against {them}",
    }[row["standing"]]
    link = f"it correlates {row['correlation']:.2f} with {'the gold' if exact else 'a person'}"
    if not np.isnan(row["people_correlation"]):
        link += f" (another person does {row['people_correlation']:.2f})"
    elif not exact:
        link += " (too few items were rated twice to say how another person does)"
    clauses = [link + " (which was chosen, and may not be typical)" * chosen]
    if row["standing"] in ("replaces", "helps"):
        clauses.append(f"saves {percent(row['saves'])} of the {ratings}")
    elif row["agreement"] <= row["constant_agreement"]:
        clauses.append("agrees no more often than a constant answer")
    if bias:
        clauses.append(f"rates {abs(bias):.1f} grades too {'leniently' if bias > 0 else 'harshly'}")
    if not np.isnan(row["order"]):
        clauses.append(f"orders {percent(row['order'])} of the pairs of groups rightly")
    if row["favours"] is not None:
        clauses.append(f"favours {quote(row['favours'])} by {row['favour']:.2f}")
    return f"{opening}: {', '.join(clauses[:-1])}{' and ' * (len(clauses) > 1)}{clauses[-1]}."
