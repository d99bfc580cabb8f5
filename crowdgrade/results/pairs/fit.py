"""A leaderboard from side-by-side verdicts."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pandas as pd

from crowdgrade.data.wording import count, option
from crowdgrade.errors import InputError
from crowdgrade.io.costs import Costs
from crowdgrade.results.fit import Fit
from crowdgrade.results.pairs import planning
from crowdgrade.results.pairs.paragraph import pairs_paragraph
from crowdgrade.results.pairs.parts import PairParts, refuse
from crowdgrade.results.pairs.presenter import PairPresenter
from crowdgrade.results.pairs.raters import rater_table
from crowdgrade.results.pairs.systems import matchup_table, shown_table, system_table
from crowdgrade.results.pairs.verdict import whose_verdicts
from crowdgrade.results.planning.forecasts import Plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_VERDICTS = 10**6


class PairFit(Fit):
    """A :class:`Fit` from :func:`fit_pairs`. Its groups are the systems."""

    _parts: PairParts
    _parts_class, _presenter_class = PairParts, PairPresenter

    probabilities = model_probabilities = property(refuse)  # type: ignore[assignment]
    confusion = shares = variance = reliability = property(refuse)  # type: ignore[assignment]
    draws = grades = predict = check_agreement = update = gate = refuse

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each system's chance against a random other, its rank and its rating, with intervals."""
        return system_table(self._parts)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The difference in ``mean`` between each two systems, and their chances if they meet."""
        return matchup_table(self._parts)

    @cached_property
    def workers(self) -> pd.DataFrame:
        """Each rater's bias for the first position and rate of ties, with intervals."""
        return self._of_workers(rater_table(self._parts))

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each pair as it was shown, and the second system's share of its verdicts."""
        return shown_table(self._parts)

    def plot(self, kind: str = "groups", **options: Any) -> "Figure":
        """Draw ``groups``, ``contrasts`` (who beats whom), ``workers`` or ``convergence``."""
        return super().plot(kind, **options)

    def methods(self) -> str:
        """Describe the model, the sampler and the diagnosis, for a paper."""
        return pairs_paragraph(self._parts)

    def plan(self, more_gold: int | Iterable[int] | None = None, *, costs: Costs = None) -> Plan:
        """Say which pairs of systems should get ``more_gold`` reference verdicts, and forecast the
        intervals. By default that is for 100, 300 and 1,000 verdicts."""
        if costs is not None:
            raise InputError(f"A plan for pairs chooses no raters. Leave out {option('costs')}.")
        sizes = _sizes(planning.MORE_VERDICTS if more_gold is None else more_gold)
        widths = (self.groups["upper"] - self.groups["lower"]).to_numpy()
        return planning.plan_pairs(self._parts, widths, sizes)

    def suggest_gold(self, n: int, random_seed: int | None = 0) -> pd.Index:
        """Pick ``n`` pairs for the reference raters, by ``prompt``, ``first`` and ``second``.

        The systems are those of :meth:`plan`, and the prompts are drawn by lot.
        """
        return planning.pick_pairs(self._parts, _sizes([n])[0], random_seed)

    def __repr__(self) -> str:
        size = f"{count(self._parts.n, 'system')}, from {whose_verdicts(self._parts)}"
        return f"Fit of {size}\n{self.diagnose()}"


def _sizes(given: Any) -> list[int]:
    sizes = list(given) if isinstance(given, Iterable) else [given]
    if not sizes or not all(
        isinstance(n, Integral) and 1 <= int(n) <= _MOST_VERDICTS for n in sizes
    ):
        raise InputError(f"New verdicts must number from 1 to {_MOST_VERDICTS:,}, not {given!r}.")
    return [*map(int, sizes)]
