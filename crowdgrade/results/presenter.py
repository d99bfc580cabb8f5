"""What the command, the report and the notebook show of a fit."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd

from crowdgrade.data.ids import find_ids
from crowdgrade.display.plots.raters import concerns
from crowdgrade.models.decisions import direction
from crowdgrade.models.priors import described
from crowdgrade.results import review
from crowdgrade.results.advice import next_steps
from crowdgrade.results.planning.forecasts import plan_parts
from crowdgrade.results.tables import parts_of
from crowdgrade.results.verdict import Verdict, judge
from crowdgrade.results.workers import notable_bias


class Presenter:
    """Each kind of fit names a subclass. Only ``plots`` may load Matplotlib.

    Attributes
    ----------
    tables : tuple of str
        The fit's tables that the command writes, besides those that criteria have across them.
    templates : tuple of str
        Folders among the report's templates. A file in one takes the place of any of its name in
        a later folder or at the top, and may extend that as ``FOLDER/NAME`` or ``base/NAME``.
    """

    tables: ClassVar[tuple[str, ...]] = ("items", "workers")
    templates: ClassVar[tuple[str, ...]] = ()

    def __init__(self, fit: Any) -> None:
        self.fit, self.parts = fit, parts_of(fit)

    def files(self, but: str = "") -> dict[str, pd.DataFrame]:
        """Return the ``tables`` as they are written, by file name, ``but`` for one."""
        names = (name for name in self.tables if name != but)
        return {f"{name}.csv": getattr(self.fit, name).reset_index() for name in names}

    def verdict(self) -> Verdict:
        return judge(self.fit)

    def read_new(self, source: Any, **options: Any) -> tuple[Any, list[str]]:
        """Read labels for the fit's ``predict``, and say what was read."""
        old = self.fit.ratings
        ratings = self.parts.read_new(source, **options)
        unseen = (find_ids(old.workers, ratings.workers) < 0).sum()
        strangers = f"Workers new to the fit, each taken to be average: {unseen:,}."
        return ratings, [repr(ratings), *[strangers] * bool(unseen)]

    def plots(self) -> dict[str, Callable[..., Any]]:
        """Return what draws each kind of plot from the fit. Its other arguments are the options."""
        from crowdgrade.results.figures import PLOTS

        return PLOTS

    def possible_plots(self) -> list[str]:
        """Return the kinds that go into the report."""
        outputs = self.parts.outputs
        needs = {
            "boundaries": outputs.votes,
            "reliability": outputs.held_out,
            "convergence": outputs.traces,
        }
        if self.fit.ratings.anonymous:
            needs |= {"workers": None, "confusion": None}
        return [kind for kind in self.plots() if needs.get(kind, True) is not None]

    def summary(self) -> dict[str, Any]:
        """Return what ``summary.html`` shows."""
        fit, flags = self.fit, concerns(self.fit.workers)
        return {
            "settings": fit.settings,
            "level": self.parts.level,
            "ratings": fit.ratings,
            "falling": direction(fit.ratings.scale) < 0,
            "verdict": self.verdict(),
            "flagged": int(flags.any(axis=1).sum()),
            "flags": {name: n for name, n in flags.sum().items() if n},
            "groups": review.group_rows(fit) if hasattr(fit, "groups") else [],
            "shares": review.share_rows(fit),
        }

    def report(self) -> dict[str, Any]:
        """Return what ``report.html`` shows, but for the pictures."""
        fit = self.fit
        summary, plan = self.summary(), self.plan()
        return (
            summary
            | self.record()
            | {
                "compared": len(summary["groups"]) > 1,
                "gold": int((self.parts.record.gold >= 0).sum()),
                "advice": next_steps(fit, summary["verdict"], summary["flagged"], plan),
                "slices": review.slice_rows(fit),
                "audit": review.audit_rows(fit),
                "agreement": review.agreement_rows(fit),
                "items": self.items_to_review(),
                "raters": review.raters_to_check(fit),
                "notable_bias": notable_bias(len(fit.ratings.scale)),
                "coefficients": review.coefficient_rows(self.parts.explained, self.parts.level),
                "pairs": review.contrast_rows(fit) if hasattr(fit, "groups") else [],
                "plan": plan,
            }
        )

    def record(self) -> dict[str, Any]:
        """Return what the report's last sections show."""
        fit = self.fit
        return {
            "settings": fit.settings,
            "priors": [] if fit.priors is None else described(fit.priors),
            "notes": fit.ratings.notes + fit.notes,
            "version": fit.idata.attrs["crowdgrade_version"],
        }

    def items_to_review(self) -> list[review.Row]:
        return review.items_to_review(self.fit)

    def plan(self) -> dict[str, Any]:
        """Return what ``planning.html`` shows. With nothing, the report has no such section."""
        return plan_parts(self.fit)
