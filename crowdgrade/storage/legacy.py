"""The formulas by which old fits predict. No new fit uses them, and they must never change."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import expit, stdtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.models.truth import predictors as by
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.terms import Nouns, Term


def model_average(stored: xr.Dataset, posterior: Floats, mean: Floats, sd: Floats) -> Floats:
    """Return items' probabilities by format 1, which had no model of the true grade.

    They are a weighted average, raised to a power, of the crowd model's ``posterior``, a Student's
    t about the weighted ``mean`` label and, with gold, bootstrapped ordinal regressions.
    """
    grades = np.arange(posterior.shape[1])
    below = stdtr(3, (grades[:-1] + 0.5 - mean[:, None]) / sd[:, None])
    centred = np.column_stack([posterior @ grades, mean]) - grades.mean()
    fitted = np.asarray(stored.get("coefficients", []))
    regression = sum((_regress(row, centred) / len(fitted) for row in fitted), 0 * posterior)
    parts = np.array([posterior, np.diff(below, prepend=0.0, append=1.0), regression])
    weights = np.tensordot(stored["support"].to_numpy(), parts, axes=1)
    weights **= float(stored["sharpness"])
    return weights / weights.sum(axis=1, keepdims=True)


def _regress(coefficients: Floats, centred: Floats) -> Floats:
    """The coefficients are two slopes, the cutpoints' mean, and the logs of their gaps."""
    cuts = np.r_[0.0, np.exp(coefficients[3:]).cumsum()]
    cuts = np.r_[-np.inf, cuts - cuts.mean() + coefficients[2], np.inf]
    return np.diff(expit(cuts - (centred @ coefficients[:2])[:, None]))


@dataclass(frozen=True, eq=False, kw_only=True)
class OldSlopes(Term):
    """Format 2 had one slope within and between groups, and a third on the plain mean label."""

    centres: Floats
    group_means: Floats

    def phrase(self, nouns: Nouns) -> str:
        first, second, *others = by.feature_phrases(nouns)
        return by.slopes_on([first, second, "the plain mean label less the weighted one", *others])

    def columns(self, features: Features, items: Ints) -> Floats:
        labels = features.labels(items)
        plain = labels.tally(labels.grade * labels.weight**2) - features.mean[items]
        columns = np.insert(by.read(features, items, self.group_means), 2, plain, axis=1)
        return np.nan_to_num(columns - self.centres)


class OldGradeSlopes(by.GradeSlopes):
    """Format 2 had a second logit offset, by each grade's share of the item's labels."""

    def phrase(self, nouns: Nouns) -> str:
        first, *others = by.OFFSET_PHRASES
        return by.slopes_on([first, "its share of the item's labels", *others])

    def columns(self, features: Features, items: Ints) -> Floats:
        labels = features.labels(items)
        votes = labels.tally(labels.weight**2, (labels.grade, features.n_grades))
        return np.insert(super().columns(features, items), 1, votes, axis=2)


@dataclass(frozen=True, eq=False, kw_only=True)
class OldRaterSlopes(Term):
    """Format 2 had a slope on each rater's label, less what the consensus and offset predict."""

    raters: Ints

    def phrase(self, nouns: Nouns) -> str:
        return f"a slope on the residual label of each of the {len(self)} busiest raters"

    def columns(self, features: Features, items: Ints) -> Floats:
        labels, expected = features.labels(items), features.mean[items] - features.offset[items]
        residual = labels.grade - features.consensus.offset[labels.worker] - expected[labels.row]
        rater = features.among(self.raters, labels.worker)
        return labels.tally(residual * labels.weight, rater)[:, :-1]
