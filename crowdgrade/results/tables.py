"""A fit's tables, each computed on first use from its tree."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import find_ids
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import expected_counts, for_workers, spaced
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.io.reading import read_ratings
from crowdgrade.methods import layout
from crowdgrade.methods.draws import Draws
from crowdgrade.methods.interface import Extras, Method
from crowdgrade.methods.registry import find_method
from crowdgrade.models.decisions import choose_grades
from crowdgrade.results.items import item_table, name_grades
from crowdgrade.results.overall import agreement_check, share_table
from crowdgrade.results.workers import confusion_table, worker_table


class Tables:
    """The numbers of a fit. :class:`Fit` adds the pictures and pages that are made from them."""

    def __init__(self, idata: xr.DataTree) -> None:
        self._record = record = layout.Record(idata)
        self.idata, self.ratings = idata, record.ratings
        self.settings, self.notes = record.settings, record.notes

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's grade, probabilities, 90% range, difficulty and need for another label."""
        estimates = self._record.probabilities, self._record.model_probabilities
        return self._item_table(self.ratings, estimates, self._mean_confusion, self._record.gold)

    @cached_property
    def workers(self) -> pd.DataFrame:
        """Each worker's accuracy and bias with 90% intervals, and flags."""
        precision = layout.unpack_consensus(self.idata).precision
        draws = self._worker_draws
        return worker_table(self.ratings, draws.confusion, draws.shares, precision)

    @property
    def probabilities(self) -> pd.DataFrame:
        """Each item's probability of each grade."""
        return pd.DataFrame(
            self._record.probabilities, self.ratings.items, self.ratings.scale, copy=True
        )

    @property
    def model_probabilities(self) -> pd.DataFrame:
        """The model's own posterior, before any averaging or calibration."""
        values = self._record.model_probabilities
        return pd.DataFrame(values, self.ratings.items, self.ratings.scale, copy=True)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The chance of each label by worker and true grade, its 90% interval, and its count."""
        counts = expected_counts(self.ratings, self._record.model_probabilities)
        counts = counts + self._record.prior_counts
        return confusion_table(self.ratings, self._worker_draws.confusion, counts)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """The share of the items that has each grade, with a 90% interval."""
        rng = np.random.default_rng(0)
        errors = self._method.share_errors(self._record, rng)
        return share_table(self.ratings.scale, self._record.probabilities, errors, rng)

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
        names = name_grades(self.ratings.scale, choose_grades(self._record.probabilities, by))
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
        return self._method.diagnose(self._record)

    def check_agreement(self) -> pd.DataFrame:
        """Compare the raters' agreement with that of labels simulated from the fit.

        A ``p_value`` near 0 or 1 means that the confusion matrices do not reproduce a statistic.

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
        draws, most = self._draws, int(np.clip(5e6 / len(self.ratings), 20, 200))
        chosen = spaced(len(draws.grades), most)
        pairs = ((draws.grades[s], draws.confusion[s]) for s in chosen)
        return agreement_check(self.ratings, pairs, np.random.default_rng(0))

    def predict(self, new_ratings: Any, **options: Any) -> pd.DataFrame:
        """Grade new items without refitting, and return a table like :attr:`items`.

        ``new_ratings`` and ``options`` are as for :func:`read_ratings`; the scale is the fit's.
        A worker whom the fit has not seen counts as an average one.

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
        scale = self.ratings.scale
        if isinstance(new_ratings, Ratings) and not new_ratings.scale.equals(scale):
            new_ratings = new_ratings.to_frame().astype({"label": object})
        if not isinstance(new_ratings, Ratings):
            options["scale"] = scale.tolist()
        ratings = read_ratings(new_ratings, **options)
        known = find_ids(self.ratings.workers, ratings.workers)
        confusion = for_workers(self._mean_confusion, known)
        no_gold = np.full(len(ratings.items), -1)
        return self._item_table(
            ratings, self._method.predict(self._record, ratings, known), confusion, no_gold
        )

    def _item_table(
        self, ratings: Ratings, estimates: tuple[Floats, Floats], confusion: Floats, gold: Ints
    ) -> pd.DataFrame:
        grade_by, level = self.settings["grade_by"], layout.unpack_calibration(self.idata).level
        return item_table(ratings, *estimates, confusion, gold, grade_by=grade_by, level=level)

    @property
    def _method(self) -> Method:
        return find_method(self.settings["model"])

    @cached_property
    def _extras(self) -> Extras:
        return self._method.extras(self._record)

    @cached_property
    def _draws(self) -> Draws:
        return self._method.draws(self._record)

    @cached_property
    def _worker_draws(self) -> Draws:
        return self._method.worker_draws(self._record, self._draws)

    @cached_property
    def _mean_confusion(self) -> Floats:
        return self._draws.confusion.mean(axis=0, dtype=float)
