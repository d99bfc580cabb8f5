"""Reading a Bayesian fit of format 1, which has no model of the true grade.

Its probabilities are a weighted average of the crowd model's posterior, a Student's t about the
weighted mean label and, with gold, bootstrapped ordinal regressions, raised to a power. They are
computed here as they were then, and its other intervals stay the crowd model's own.
"""

import numpy as np
import xarray as xr
from scipy.special import expit, stdtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import spaced
from crowdgrade.methods.crowd_reader import CrowdReader
from crowdgrade.methods.draws import Draws, from_grades
from crowdgrade.methods.interface import Outcome, Request
from crowdgrade.storage import layout
from crowdgrade.storage.layout import Record

NOTE = (
    "This fit was saved in format 1. Its grades, probabilities and ranges are as saved. Its other "
    "intervals predate the correction for errors that raters share, and are too narrow. Refit."
)


class Format1(CrowdReader):
    def fit(self, request: Request, rng: np.random.Generator) -> Outcome:
        raise NotImplementedError("Format 1 is only read.")

    def crowd_posterior(self, record: Record) -> xr.Dataset:
        return record.tree["posterior"].to_dataset()

    def predict(
        self, record: Record, ratings: Ratings, known: Ints, metadata: ItemMetadata
    ) -> Floats:
        calibration = record.tree["calibration"]
        posterior = self.crowd_probabilities(record, ratings, known)
        mean, deviation = layout.unpack_consensus(record.tree).for_workers(known).read(ratings)
        grades = np.arange(len(ratings.scale))
        below = stdtr(3, (grades[:-1] + 0.5 - mean[:, None]) / deviation[:, None])
        centred = np.column_stack([posterior @ grades, mean]) - grades.mean()
        fitted = calibration["coefficients"].to_numpy() if "coefficients" in calibration else []
        regression = sum((_regress(row, centred) / len(fitted) for row in fitted), 0 * posterior)
        parts = np.array([posterior, np.diff(below, prepend=0.0, append=1.0), regression])
        weights = np.tensordot(calibration["support"].to_numpy(), parts, axes=1)
        weights **= float(calibration["sharpness"])
        return weights / weights.sum(axis=1, keepdims=True)

    def draws(self, record: Record) -> Draws:
        draws = self.crowd_draws(record)
        if "prevalence" in record.tree["posterior"]:  # auto judged workers under a weaker prior
            shape = record.tree["constant_data"]["confusion_shape"].to_numpy()
            prior = shape / shape.sum(axis=1, keepdims=True) + record.prior_counts
            grades = draws.true_grade[spaced(len(draws.true_grade), 500)]
            draws = from_grades(record.ratings, grades, prior, np.random.default_rng(0))
        correction = record.probabilities.mean(axis=0) - draws.grade_share.mean(axis=0)
        return draws._replace(grade_share=draws.grade_share + correction)

    def cautions(self, record: Record) -> list[str]:
        return [NOTE]


def _regress(coefficients: Floats, centred: Floats) -> Floats:
    """The coefficients are two slopes, the cut points' middle, and the logs of their gaps."""
    cuts = np.r_[0.0, np.exp(coefficients[3:]).cumsum()]
    cuts = np.r_[-np.inf, cuts - cuts.mean() + coefficients[2], np.inf]
    return np.diff(expit(cuts - (centred @ coefficients[:2])[:, None]))
