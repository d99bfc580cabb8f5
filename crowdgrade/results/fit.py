"""A fitted model: a view of one DataTree, from which every table is computed on first use."""

import json
import os
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import expected_counts
from crowdgrade.inference import prediction
from crowdgrade.inference.diagnosis import Diagnosis, diagnose_baseline, diagnose_chains
from crowdgrade.io import netcdf as storage
from crowdgrade.io.reading import read_ratings
from crowdgrade.methods import layout
from crowdgrade.methods.baselines import predict_baseline
from crowdgrade.models.calibration import Readings
from crowdgrade.models.decisions import choose_grades
from crowdgrade.results.draws import Draws, draws_of, share_errors, worker_draws
from crowdgrade.results.items import item_table, name_grades
from crowdgrade.results.overall import agreement_check, share_table
from crowdgrade.results.workers import confusion_table, worker_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit:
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
    """

    def __init__(self, idata: xr.DataTree) -> None:
        self.idata = idata
        self.settings: dict[str, Any] = json.loads(idata.attrs["settings"])
        notes = json.loads(idata.attrs["notes"])
        self.notes: tuple[str, ...] = tuple(notes["fit"])
        self.ratings = layout.unpack_ratings(idata, tuple(notes["ratings"]))

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's grade, probabilities, 90% range, difficulty and need for another label."""
        estimates = self._probabilities, self.model_probabilities.to_numpy()
        return self._item_table(self.ratings, estimates, self._mean_confusion, self._gold)

    @cached_property
    def workers(self) -> pd.DataFrame:
        """Each worker's accuracy and bias with 90% intervals, and flags."""
        precision = layout.unpack_consensus(self.idata).precision
        draws = self._worker_draws
        return worker_table(self.ratings, draws.confusion, draws.shares, precision)

    @property
    def probabilities(self) -> pd.DataFrame:
        """Each item's probability of each grade."""
        return pd.DataFrame(self._probabilities, self.ratings.items, self.ratings.scale, copy=True)

    @property
    def model_probabilities(self) -> pd.DataFrame:
        """The model's own posterior, before any averaging or calibration."""
        values = self.idata["estimates"]["model_probabilities"].to_numpy()
        return pd.DataFrame(values, self.ratings.items, self.ratings.scale, copy=True)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The chance of each label by worker and true grade, its 90% interval, and its count."""
        counts = expected_counts(self.ratings, self.model_probabilities.to_numpy())
        counts = counts + self.idata["constant_data"]["prior_counts"].to_numpy()
        return confusion_table(self.ratings, self._worker_draws.confusion, counts)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """The share of the items that has each grade, with a 90% interval."""
        rng = np.random.default_rng(0)
        errors = share_errors(self.idata, self.ratings, rng)
        return share_table(self.ratings.scale, self._probabilities, errors, rng)

    def grades(self, by: str = "mode") -> pd.Series:
        """Return each item's ``mode``, its ``median``, or the grade nearest its ``mean``."""
        names = name_grades(self.ratings.scale, choose_grades(self._probabilities, by))
        return pd.Series(names, self.ratings.items, name="grade")

    def diagnose(self) -> Diagnosis:
        """Say whether the computation converged and, if not, what to do."""
        if "posterior" not in self.idata:
            return diagnose_baseline(self.ratings, self._probabilities, self.settings["converged"])
        chains = self.idata["chains"]["probabilities"].to_numpy()
        return diagnose_chains(self.ratings, self.idata["monitor"].to_dataset(), chains)

    def check_agreement(self) -> pd.DataFrame:
        """Compare the raters' agreement with that of labels simulated from the fit.

        A ``p_value`` near 0 or 1 means that the confusion matrices do not reproduce a statistic.
        """
        draws, most = self._draws, int(np.clip(5e6 / len(self.ratings), 20, 200))
        chosen = prediction.spaced(len(draws.grades), most)
        pairs = ((draws.grades[s], draws.confusion[s]) for s in chosen)
        return agreement_check(self.ratings, pairs, np.random.default_rng(0))

    def predict(self, new_ratings: Any, **options: Any) -> pd.DataFrame:
        """Grade new items without refitting, and return a table like :attr:`items`.

        ``new_ratings`` and ``options`` are as for :func:`read_ratings`; the scale is the fit's.
        A worker whom the fit has not seen counts as an average one.
        """
        scale = self.ratings.scale
        if isinstance(new_ratings, Ratings) and not new_ratings.scale.equals(scale):
            new_ratings = new_ratings.to_frame().astype({"label": object})
        if not isinstance(new_ratings, Ratings):
            options["scale"] = scale.tolist()
        ratings = read_ratings(new_ratings, **options)
        known = prediction.match_workers(self.ratings, ratings)
        confusion = prediction.for_workers(self._mean_confusion, known)
        no_gold = np.full(len(ratings.items), -1)
        return self._item_table(ratings, self._predict(ratings, known), confusion, no_gold)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which :func:`load` and ArviZ both open."""
        storage.write_tree(self.idata, path)

    def plot(self, kind: str = "items", **options: Any) -> "Figure":
        """Draw one picture of the fit, and return its matplotlib figure.

        ``kind`` is ``items``, ``workers``, ``confusion``, ``boundaries``, ``reliability`` or
        ``convergence``.
        """
        from crowdgrade.display.plots import plot_fit

        return plot_fit(self, kind, **options)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the verdict, items to review, raters to check."""
        from crowdgrade.display.report import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from crowdgrade.display.report import notebook_summary

        return notebook_summary(self)

    def __repr__(self) -> str:
        size = repr(self.ratings).splitlines()[0]
        return f"Fit of {self.settings['model']} to {size}\n{self.diagnose()}"

    def _predict(self, ratings: Ratings, known: Ints) -> tuple[Floats, Floats]:
        """Return the reported probabilities, and the model's own."""
        tree = self.idata
        if "posterior" not in tree:
            parameters = tree["baseline"].to_dataset()
            parameters = parameters.drop_vars(list(parameters.coords))
            own = predict_baseline(self.settings["model"], parameters, ratings, known)
            return own, own
        groups = tree["posterior"].to_dataset(), tree["constant_data"].to_dataset()
        posterior = prediction.posterior_probabilities(*groups, ratings, known)
        consensus = layout.unpack_consensus(tree)
        consensus = replace(consensus, precision=prediction.for_workers(consensus.precision, known))
        readings = Readings(posterior, *consensus.read(ratings))
        return layout.unpack_calibration(tree).apply(readings), posterior

    def _item_table(
        self, ratings: Ratings, estimates: tuple[Floats, Floats], confusion: Floats, gold: Ints
    ) -> pd.DataFrame:
        grade_by, level = self.settings["grade_by"], layout.unpack_calibration(self.idata).level
        return item_table(ratings, *estimates, confusion, gold, grade_by=grade_by, level=level)

    @property
    def _probabilities(self) -> Floats:
        return self.idata["estimates"]["probabilities"].to_numpy()

    @property
    def _gold(self) -> Ints:
        return self.idata["constant_data"]["gold"].to_numpy()

    @cached_property
    def _draws(self) -> Draws:
        return draws_of(self.idata, self.ratings)

    @cached_property
    def _worker_draws(self) -> Draws:
        return worker_draws(self.idata, self.ratings, self._draws)

    @cached_property
    def _mean_confusion(self) -> Floats:
        return self._draws.confusion.mean(axis=0, dtype=float)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that :meth:`Fit.save` or ``crowdgrade fit`` wrote, in any release so far."""
    return Fit(storage.read_tree(path))
