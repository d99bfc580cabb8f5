"""A fitted model: its tables, and the pictures and pages made from them."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from crowdgrade.errors import InputError
from crowdgrade.inference.compiling import compile_notice
from crowdgrade.io.costs import Costs
from crowdgrade.io.gold import GoldSource
from crowdgrade.methods.fitting import fit_request
from crowdgrade.methods.settings import NAMES
from crowdgrade.methods.updating import SAMPLING, updated_request
from crowdgrade.results.audit.table import audit_table
from crowdgrade.results.gate import Gate, gate
from crowdgrade.results.planning.experts import pick_items
from crowdgrade.results.planning.forecasts import Plan, make_plan
from crowdgrade.results.presenter import Presenter
from crowdgrade.results.tables import Tables
from crowdgrade.storage.netcdf import write_tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit(Tables):
    """Grades, workers and their uncertainty. Get one from :func:`fit` or :func:`load`.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws and all else that was learned. ArviZ takes it as it is; with ArviZ 0.23, which
        Python 3.11 gets, use ``arviz.preview`` or ``arviz.from_datatree``.
    settings : dict
        The model's name and the settings that it was fitted with.
    notes : tuple of str
        What was made of the gold and the prior counts.
    ratings : Ratings

    Examples
    --------
    >>> import crowdgrade as cg
    >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
    >>> len(fit.items), len(fit.workers)
    (60, 8)
    """

    _presenter_class = Presenter

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which :func:`load` and ArviZ both open.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> fit.save("fit.nc")
        """
        write_tree(self.idata, path)

    def plot(self, kind: str = "items", **options: Any) -> "Figure":
        """Draw one picture of the fit, and return its matplotlib figure.

        ``kind`` is ``items``, ``workers``, ``confusion``, ``boundaries``, ``reliability`` or
        ``convergence``.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> fit.plot("workers").savefig("workers.png")
        """
        from crowdgrade.results.figures import plot_fit

        return plot_fit(self, presenter_of(self).plots(), kind, **options)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the verdict, items to review, raters to check.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> fit.report("report.html")
        """
        from crowdgrade.results.pages import write_report

        write_report(presenter_of(self), path)

    def suggest_gold(self, n: int, random_seed: int | None = 0) -> pd.Index:
        """Pick ``n`` items without gold for an expert to grade.

        Every such item has the same chance, so the intervals stay valid. The picks are spread
        evenly over the groups and the expected grades. Their order is random, so the expert may
        stop early.

        Returns
        -------
        pandas.Index

        Examples
        --------
        >>> import crowdgrade as cg
        >>> crowd = cg.simulate(60, 8, scale=4)
        >>> picks = cg.fit(crowd.ratings, model="ds-em").suggest_gold(20)
        >>> len(crowd.truth[picks])  # the gold for the next fit
        20
        """
        return pick_items(self, n, random_seed)

    def plan(self, more_gold: int | Iterable[int] | None = None, *, costs: Costs = None) -> Plan:
        """Forecast what more gold, fewer raters or more labels would do.

        Parameters
        ----------
        more_gold : int or sequence of int, optional
            How many new gold items to forecast for. By default 30, 100, 300 and 1,000.
        costs : mapping, Series or path, optional
            What one label from each rater of a panel costs. A file has ``worker`` and ``cost``.

        Returns
        -------
        Plan
            The tables ``gold``, ``raters``, ``labels`` and ``items``. It prints them all.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, progressbar=False)
        >>> width = fit.plan(20).gold["mean"]
        >>> bool(width[20] < width[0])
        True
        """
        return make_plan(self, more_gold, costs)

    def audit(self) -> pd.DataFrame:
        """Say of each judge whether it can replace the reference raters, or the gold.

        With gold, every rater is a judge.

        Returns
        -------
        DataFrame
            A row for each judge, best first: its ``standing``; its ``agreement`` and
            ``correlation`` with a person, beside another person's and a constant answer's; the
            share of the human ratings that it ``saves``; the share of the pairs of groups that it
            puts in ``order``; the group that it ``favours``; and the ``verdict`` as a sentence.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> crowd = cg.simulate(60, 5, scale=4, mix={"expert": 4, "adversary": 1})
        >>> cg.fit(crowd.ratings, crowd.truth, model="ds-em").audit()["verdict"].iloc[-1]
        'Runs against the gold: it correlates -0...'
        """
        return audit_table(self._parts, self.workers)

    @compile_notice()
    def update(
        self,
        more_ratings: Any = None,
        gold: GoldSource = None,
        *,
        reference: Any = None,
        groups: Any = None,
        covariates: Any = None,
        prompts: Any = None,
        slices: Any = None,
        **options: Any,
    ) -> "Fit":
        """Return a new fit of this one's data together with more. This one is left as it is.

        Parameters
        ----------
        more_ratings : Ratings, path or DataFrame, optional
            Labels of new items or old, by new raters or old. They are read on the fit's scale.
        gold, reference : path, DataFrame, Series or mapping, optional
            More gold or, if the fit has reference raters, a table of more reference labels.
        groups, covariates, prompts, slices : optional
            Those of the new items, as for :func:`fit`. By default, the columns that the fit named.
        **options
            The options of :func:`read_ratings`, and the settings of :func:`fit` that concern the
            sampler, the priors, the ``level`` or ``gold_selection``. The model stays the same.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import crowdgrade as cg
        >>> crowd = cg.simulate(60, 8, scale=4, groups=["old", "new"])
        >>> table = crowd.ratings.to_frame().join(crowd.groups.rename("system"), on="item")
        >>> fit = cg.fit(table.query("system == 'old'"), groups="system", progressbar=False)
        >>> len(fit.update(table.query("system == 'new'"), progressbar=False).groups)
        2
        """
        given = {"priors": self.priors} | {n: options.pop(n) for n in SAMPLING if n in options}
        given |= {"groups": groups, "covariates": covariates, "prompts": prompts, "slices": slices}
        if stray := [n for n in options if more_ratings is None or n in NAMES]:
            raise InputError(f"This update cannot use {stray[0]}. To change it, fit again.")
        more = None if more_ratings is None else self._parts.read_new(more_ratings, **options)
        request = updated_request(self._parts.record, more, gold, reference, given)
        return type(self)(fit_request(request))

    def gate(self, new: Any, old: Any, margin: float | None = None) -> Gate:
        """Say whether the group ``new`` is worse than the group ``old``.

        It is no worse if a drop of over the ``margin`` is ruled out, and otherwise worse if it is
        clearly behind. The margin is in the scale's numbers: a twentieth of the scale unless given.

        Returns
        -------
        Gate
            Its ``verdict`` is "no worse", "worse" or "cannot tell". In the last case,
            ``more_ratings`` says how many human ratings would settle it.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> crowd = cg.simulate(60, 8, scale=4, groups=["old", "new"])
        >>> fit = cg.fit(crowd.ratings, crowd.truth, groups=crowd.groups, progressbar=False)
        >>> fit.gate("new", "old", margin=2).verdict
        'no worse'
        """
        return gate(self, new, old, margin)

    def _repr_html_(self) -> str:
        from crowdgrade.results.pages import notebook_summary

        return notebook_summary(presenter_of(self))

    def __repr__(self) -> str:
        size = repr(self.ratings).splitlines()[0]
        return f"Fit of {self.settings['model']} to {size}\n{self.diagnose()}"


def presenter_of(fit: Fit) -> Presenter:
    """Return what shows this kind of fit, for the package's other modules."""
    return fit._presenter_class(fit)
