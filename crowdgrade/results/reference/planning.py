"""What more reference labels would do to the intervals.

The fit's draws give each item's variance now. New labels add their precision to it, as in a linear
model of items, raters and noise. The groups' widths are the planner's.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.wording import count
from crowdgrade.results.frames import group_widths
from crowdgrade.results.plans import MORE_GOLD, Plan, amounts
from crowdgrade.results.reference.items import label_variance

if TYPE_CHECKING:
    from crowdgrade.results.reference.fit import ReferenceFit

_TINY = 1e-12


_TITLES = {
    "gold": "More items rated: the mean width of the {level} intervals",
    "labels": "More raters on each rated item: the mean width of the {level} intervals",
}


def make_plan(fit: ReferenceFit, more_items: int | Iterable[int] | None) -> Plan:
    more = [] if more_items is None else amounts(more_items)
    forecast, free, rated = _Forecast(fit), fit.items_left(more), fit.rated
    usual = max(round(len(fit.people) / rated.sum()), 1)
    each = 1 if rated.all() else usual
    if more_items is None:
        more = [n for n in MORE_GOLD if n < len(free)] + [len(free)]
    by_items = {n: forecast.widths(free, n / len(free), each) for n in sorted({0, *more})}
    again = np.flatnonzero(rated)
    by_raters = {
        n: forecast.widths(again, 1.0, n, 1 + n / usual)
        for n in sorted({0, 1, -(-usual // 2), usual, 3 * usual})
    }
    items = fit.items.sort_values("priority", ascending=False, kind="stable")
    return Plan(
        gold=_table(by_items, "more_items"),
        raters=pd.DataFrame(index=fit.ratings.workers[:0]),
        labels=_table(by_raters, "more_raters"),
        items=items[["priority", "score", "score_lower", "score_upper", "labels"]],
        titles=_TITLES,
        notes=_notes(fit, bool(rated.all()), each),
        level=fit.level,
    )


def _table(rows: dict[int, dict[str, float]], name: str) -> pd.DataFrame:
    return pd.DataFrame(rows.values(), pd.Index(rows, name=name))


def _notes(fit: ReferenceFit, all_rated: bool, each: int) -> dict[str, str]:
    which = "all" if all_rated else "those without reference labels"
    gets = "one more label" if all_rated else count(each, "label")
    floor = (
        " The groups' intervals are for new items, so only more items remove all their width."
        if fit.settings.get("generalize")
        else ""
    )
    return {
        "gold": f"Items are drawn at random among {which}, and get {gets} from these raters.",
        "raters": "Every reference rater is weighed by their consistency, so none need be dropped.",
        "labels": f"The new raters are like the present ones, and each rates as many items.{floor}",
        "items": "The priority is the fall to expect in the variance of the item's score.",
    }


class _Forecast:
    """Each variance has a part that all items share, one that a group shares, and its own."""

    def __init__(self, fit: ReferenceFit) -> None:
        features, spec, draws = fit.model
        scores, metadata = draws["score"], fit.record.metadata
        self.fit, self.rated = fit, fit.rated
        self.variance = scores.var(axis=0, dtype=float)
        overall = scores.mean(axis=1, dtype=float)
        self.common = overall.var()

        _, self.severity, self.noise = fit.variance["variance"]
        spread = label_variance(fit.population, fit.item_draws, fit.values)
        self.item_noise = spread * self.noise / (self.noise + self.severity + _TINY)
        self.interaction = 0.0
        if "group_taste" in draws:
            interaction, severity = (
                spec.raters[n].variance(draws) for n in ("group_taste", "severity")
            )
            ratio = interaction.mean() / severity.mean()
            self.interaction = min(self.severity * ratio, self.noise)

        self.group = np.zeros(len(self.variance), int) if metadata.group is None else metadata.group
        self.size = np.bincount(self.group)
        cells = self.group[features.item], features.rater
        shape = len(self.size), len(features.raters)
        self.work = sparse.csr_array((np.ones(len(features.item)), cells), shape).tocoo()
        self.own = np.zeros(1)
        if metadata.group is not None:
            self.own = (fit.by_group(metadata, False).means.T - overall).var(axis=1)

    def widths(self, items: Ints, share: float, labels: int, panel: float = 1) -> dict[str, float]:
        """Give a ``share`` of some ``items`` more ``labels``. ``panel`` multiplies the raters."""
        inclusion = np.zeros(len(self.group))
        inclusion[items] = share * (labels > 0)
        common, own = self._shared(inclusion, labels, panel)

        shared = self.common + self.own[self.group]
        rest = (self.variance - shared).clip(0)
        kept = (self.variance - rest) * (common + own[self.group]) / (shared + _TINY)
        after = rest * self.item_noise / (self.item_noise + labels * rest + _TINY)
        table = self.fit.items
        left = inclusion * np.sqrt(kept + after) + (1 - inclusion) * np.sqrt(kept + rest)
        scaled = left / np.sqrt(self.variance + _TINY)
        widths = {"score": np.mean((table["score_upper"] - table["score_lower"]) * scaled)}
        if self.fit.n_groups:
            widths |= group_widths(
                self.fit, float(labels) * np.bincount(self.group, inclusion), panel
            )
        return widths

    def _shared(self, inclusion: Floats, labels: int, panel: float) -> tuple[float, Floats]:
        """Return the variance of the overall mean, and of each group's about it, afterwards."""
        work, n_groups = self.work, len(self.size)
        by_rater = np.bincount(work.col, work.data)
        now = np.bincount(work.row, work.data, n_groups)
        then = now + labels * np.bincount(self.group, inclusion)
        # A rater's severity passes for a group's own doing as far as they keep to that group.
        rater_variance = self.interaction + self.severity * (work.data / by_rater[work.col]) ** 2
        unrated_variance = np.bincount(self.group, self.variance * ~self.rated) / self.size
        newly = np.bincount(self.group, inclusion * ~self.rated)
        unrated = np.bincount(self.group, ~self.rated)

        def precisions(
            n: Floats | Ints, raters: float, unseen: Floats | Ints
        ) -> tuple[float, Floats]:
            """Those of the plain means of ``n`` labels a group, with ``unseen`` items unrated."""
            repeats = n / (self.size - unseen).clip(_TINY)
            noise = self.noise + _TINY + repeats * unrated_variance * unseen / unrated.clip(1)
            load = work.data * (n / now.clip(1))[work.row] / raters
            own = np.bincount(work.row, 1 / (rater_variance + noise[work.row] / load), n_groups)
            load = by_rater * n.sum() / now.sum() / raters
            common = np.sum(1 / (self.severity + noise @ n / n.sum() / load))
            return raters * common, raters * np.where(now > 0, own, n / noise / raters)

        before, after = precisions(now, 1, unrated), precisions(then, panel, unrated - newly)
        common = max(after[0] - before[0], 0)
        own = (after[1] - before[1]).clip(0) * n_groups / max(n_groups - 1, 1)
        return self.common / (1 + self.common * common), self.own / (1 + self.own * own)
