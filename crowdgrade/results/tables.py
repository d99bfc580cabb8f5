"""A fit's tables, each computed on first use from its tree."""

import warnings
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import find_ids
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import expected_counts, for_workers, per_item
from crowdgrade.data.wording import option, some
from crowdgrade.errors import InputError
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.methods import format1
from crowdgrade.models.decisions import choose_grades
from crowdgrade.models.priors import Priors
from crowdgrade.results import for_arviz, paragraph
from crowdgrade.results.distribution_shift import unlike_labels
from crowdgrade.results.for_arviz.gold import GoldGrades
from crowdgrade.results.groups import (
    contrast_table,
    design_of_contrasts,
    design_of_groups,
    group_table,
)
from crowdgrade.results.items import excess_disagreement, item_table, name_grades
from crowdgrade.results.overall import share_table
from crowdgrade.results.parts import NoTable, Parts
from crowdgrade.results.slices import slice_table
from crowdgrade.results.workers import confusion_table, worker_table
from crowdgrade.storage import layout
from crowdgrade.studies.metadata import read_new_metadata

NO_RATERS = "The labels have no rater ids, so there is nothing to say of any one rater."
_NO_REFERENCE = (
    f"Only a fit with reference raters has a {{}}. Fit again with {option('reference', 'all')}, or "
    "see crowdgrade.agreement for the intraclass correlations of the labels."
)


class Tables:
    """The numbers of a fit. :class:`Fit` adds the pictures and pages that are made from them."""

    _parts_class = Parts

    def __init__(self, idata: xr.DataTree) -> None:
        self._parts = self._parts_class(idata)
        record = self._parts.record
        self.idata, self.ratings = idata, record.ratings
        self.settings, self.notes = record.settings, record.notes
        if record.format == 1:
            self.notes += (format1.NOTE,)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's grade, probabilities, range, difficulty and need for another label."""
        record = self._parts.record
        return self._item_table(
            self.ratings, record.probabilities, self._parts.mean_confusion, record.gold
        )

    @cached_property
    def workers(self) -> pd.DataFrame:
        """Each worker's accuracy and bias with intervals, and flags. Empty without ids."""
        parts, consensus = self._parts, layout.unpack_consensus(self.idata)
        # The second stage's draws are for the items at hand. Older fits keep their saved figures.
        at_hand = parts.outputs.models_shared_error and parts.record.format > 2
        truth = parts.record.probabilities if at_hand else None
        return self._of_workers(
            worker_table(
                self.ratings, parts.draws, consensus, parts.record.gold, truth, parts.level
            )
        )

    @property
    def probabilities(self) -> pd.DataFrame:
        """Each item's probability of each grade."""
        return self._by_item(self._parts.record.probabilities)

    @property
    def model_probabilities(self) -> pd.DataFrame:
        """The crowd model's own posterior: what the raters agree on, taken to be the truth."""
        return self._by_item(self._parts.record.model_probabilities)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The chance of each label by worker and true grade, its interval, and its count."""
        counts = (
            expected_counts(self.ratings, self._parts.record.probabilities)
            + self._parts.record.prior_counts
        )
        return self._of_workers(
            confusion_table(self.ratings, self._parts.draws.confusion, counts, self._parts.level)
        )

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Each grade's share, with an interval: for these items, unless ``new_items`` is true."""
        parts = self._parts
        table = share_table(self.ratings.scale, parts.draws.grade_share, parts.shares, parts.level)
        return self._marked(table).assign(new_items=parts.generalizes)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's mean true grade, rank and shares of the grades, with intervals."""
        return self._marked(group_table(self._parts)).assign(**design_of_groups(self._parts))

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The difference in mean between each two groups, and the chance that it is positive."""
        return self._marked(contrast_table(self._parts)).assign(**design_of_contrasts(self._parts))

    @cached_property
    def slices(self) -> pd.DataFrame:
        """Each group's mean and lead within each slice, and whether that differs from the whole."""
        return self._marked(slice_table(self._parts))

    @cached_property
    def variance(self) -> pd.DataFrame:
        """With ``reference``, the shares of the labels' variance due to items, raters and noise."""
        raise NoTable(_NO_REFERENCE.format("table of variance"))

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """With ``reference``, the reliability of one label and of the scores."""
        raise NoTable(_NO_REFERENCE.format("table of reliability"))

    @property
    def priors(self) -> Priors | None:
        """The priors, to read or to pass to another fit. None for a baseline or a format-1 file."""
        if "reference_priors" in self.settings:
            return Priors(reference=self.settings["reference_priors"])
        return Priors(**self.settings["priors"]) if "priors" in self.settings else None

    def draws(self, n: int = 500) -> pd.DataFrame:
        """Return draws of every item's true grade, to give a statistic of them an interval.

        These are the draws behind the tables. If the fit stored fewer than ``n``, some repeat.
        They leave out errors that the raters share within a subset of the items, unless the fit
        was given that subset as a group or a covariate. An interval for one is then too narrow.

        Returns
        -------
        DataFrame
            A row for each draw and a column for each item.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, progressbar=False)
        >>> good = (fit.draws() >= 3).mean(axis=1)  # the share of items with grade 3 or more
        >>> lower, upper = good.quantile([0.05, 0.95])
        """
        if not isinstance(n, Integral) or n < 1:
            raise InputError(f"n must be a whole number, 1 or more, not {n!r}.")
        grades = self._parts.draws.true_grade
        chosen = self.ratings.scale.to_numpy()[grades[np.arange(n) * len(grades) // n]]
        return pd.DataFrame(chosen, pd.RangeIndex(n, name="draw"), self.ratings.items, chosen.dtype)

    def grades(self, by: str = "mode") -> pd.Series:
        """Return each item's ``mode``, its ``median``, or the grade nearest its ``mean``.

        Returns
        -------
        Series

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> fit.grades("mode").equals(fit.items["grade"])
        True
        """
        names = name_grades(self.ratings.scale, choose_grades(self._parts.record.probabilities, by))
        return pd.Series(names, self.ratings.items, name="grade")

    def diagnose(self) -> Diagnosis:
        """Say whether the computation converged and, if not, what to do.

        Returns
        -------
        Diagnosis

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> fit.diagnose()
        The method finished normally. It has no chains to compare.
        """
        return self._parts.diagnosis

    def to_arviz(
        self, *, predictive: bool = False, random_seed: int | None = 0, observed: str = "labels"
    ) -> Any:
        """Return the draws as the installed ArviZ takes them, for ``az.loo`` and the rest.

        Parameters
        ----------
        predictive : bool
            Add the groups ``prior`` and ``prior_predictive``, in which the same workers label the
            same items again. On large data, ``posterior_predictive`` too comes only with these.
        random_seed : int or None
        observed : {"labels", "gold"}
            The data that the likelihood and the predictions are of. The labels check the crowd
            model, or the model of the reference raters. Random gold checks the model of the true
            grade, which the tables come from.

        Returns
        -------
        xarray.DataTree, or arviz.InferenceData before ArviZ 1

        Examples
        --------
        >>> import arviz as az
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, draws=20, progressbar=False)
        >>> len(az.summary(fit.to_arviz(), var_names=["grade_share"]))
        4
        """
        if observed not in ("labels", "gold"):
            raise InputError(f"observed must be 'labels' or 'gold', not {observed!r}.")
        record = self._parts.record
        model = GoldGrades(record) if observed == "gold" else self._parts.observations()
        return for_arviz.to_arviz(record, model, predictive, random_seed)

    def methods(self) -> str:
        """Describe the model, priors, sampler, diagnostics and versions, with references.

        Returns
        -------
        str
            A paragraph for a paper, and then the works that it cites.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> print(fit.methods())
        We estimated the grades of 60 items on a 4-point scale from 300 labels by 8 raters, ...
        """
        return paragraph.methods_paragraph(self._parts.record, self._parts.method)

    def check_agreement(self) -> pd.DataFrame:
        """Compare the raters' agreement with that of labels simulated from the fit.

        A ``p_value`` near 0 or 1 means that the model does not reproduce a statistic.

        Returns
        -------
        DataFrame
            A row for each statistic.

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> list(fit.check_agreement())
        ['observed', 'predicted', 'lower', 'upper', 'p_value']
        """
        return self._parts.agreement.copy()

    def predict(
        self, new_ratings: Any, *, groups: Any = None, covariates: Any = None, **options: Any
    ) -> pd.DataFrame:
        """Grade new items without refitting, and return a table like :attr:`items`.

        ``new_ratings`` and ``options`` are as for :func:`read_ratings`; the scale is the fit's.
        A worker whom the fit has not seen counts as an average one. ``groups`` and
        ``covariates`` are as for :func:`fit`. An item without them counts as one of a new group,
        with average covariates.

        It warns of a group that the fit has not seen, of a covariate far outside those that it
        saw, and of labels that are unlike those that it learned from.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import crowdgrade as cg
        >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
        >>> len(fit.predict(cg.simulate(10, 8, scale=4, random_seed=1).ratings))
        10
        """
        ratings = self._parts.read_new(new_ratings, **options)
        known = find_ids(self.ratings.workers, ratings.workers)
        confusion = for_workers(self._parts.mean_confusion, known)
        record = self._parts.record
        metadata, doubts = read_new_metadata(record.metadata, ratings, groups, covariates)
        for doubt in doubts + unlike_labels(record, self._parts.random_gold, ratings, metadata):
            warnings.warn(doubt, stacklevel=2)
        probabilities = self._parts.method.predict(record, ratings, known, metadata)
        return self._item_table(ratings, probabilities, confusion, np.full(len(ratings.items), -1))

    def truth_model(self, items: Any = None) -> Any:
        """Return the model of the true grade, with this fit's priors and gold, to build on.

        Parameters
        ----------
        items : sequence of item ids, optional
            The model then has ``grade_probabilities``: these items' chances of each grade, given
            its variables. An outcome that depends on the true grade is a mixture with these
            weights. A fit with reference raters has no such variable.

        Returns
        -------
        pymc.Model

        Examples
        --------
        >>> import crowdgrade as cg
        >>> crowd = cg.simulate(60, 8, scale=4)
        >>> cg.fit(crowd.ratings, crowd.truth[:20], progressbar=False).truth_model()["shift"]
        shift
        """
        record, method = self._parts.record, self._parts.method
        model = method.declare_truth(record)
        if items is not None:
            ids = pd.Index([items] if np.isscalar(items) else items, tupleize_cols=False)
            if ((places := find_ids(self.ratings.items, ids)) < 0).any() or not len(ids):
                unknown = f"It has no {some(ids[places < 0], 3)}" if len(ids) else "You gave none"
                raise InputError(f"Give some of the fit's items. {unknown}.")
            method.declare_items(record, model, places)
        return model

    def _item_table(
        self, ratings: Ratings, probabilities: Floats, confusion: Floats, gold: Ints
    ) -> pd.DataFrame:
        grade_by, level = self.settings["grade_by"], self._parts.range_level
        table = item_table(
            ratings,
            probabilities,
            gold,
            grade_by=grade_by,
            level=level,
            difficulty=excess_disagreement(ratings, probabilities, confusion),
            priority=self._parts.next_label.brier_fall(probabilities, per_item(ratings)),
        )
        return self._marked(table)

    def _by_item(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self.ratings.items, self.ratings.scale, copy=True)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Say in the table itself if it does not come from the model that was asked for."""
        return table.assign(fallback="weighted mean") if self.settings.get("fallback") else table

    def _of_workers(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.ratings.anonymous:
            table = table.iloc[:0]
            table.attrs["note"] = NO_RATERS
        return self._marked(table)


def label_noise(fit: Tables) -> float:
    """Return the variance of a person's label about the truth, severity aside. Gold has none."""
    return float(fit.variance.loc["noise", "variance"]) if hasattr(fit, "variance") else 0.0


def parts_of(fit: Tables) -> Parts:
    """Return what a fit's tables are made from, for the package's other modules."""
    return fit._parts
