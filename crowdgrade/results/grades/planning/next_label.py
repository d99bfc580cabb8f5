"""What further labels would say of an item, when raters make some of their errors together."""

from dataclasses import dataclass

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import label_matrix, per_item, per_worker

_RATERS = 12  # who stand for all
_USUAL_SHARING, _PRIOR_ITEMS = 0.25, 5  # which is all there is to go by at one label an item
_PRIOR_LABELS = 10  # in each row of a confusion matrix
_LEAST_SHARING = 0.01
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class NextLabel:
    """A label by a rater picked at random, the busier the likelier.

    Attributes
    ----------
    likelihood : (grade, outcome) array
        The probability of each outcome, which is a rater and their label, given the true grade.
    sharing : float
        The correlation between two raters' errors on one item.
    """

    likelihood: Floats
    sharing: float

    def worth(self, n_labels: Floats) -> Floats:
        """Return how many independent labels say as much. It levels off at 1 / ``sharing``."""
        return 1 / (self.sharing + (1 - self.sharing) / n_labels)

    def brier_fall(self, probabilities: Floats, n_labels: Floats) -> Floats:
        """Return the fall in each item's Brier score to expect from one more label."""
        squares, after = probabilities**2, np.zeros(len(probabilities))
        for part in np.array_split(self.likelihood, _RATERS, axis=1):
            after += (squares @ part**2 / (probabilities @ part + _TINY)).sum(axis=1)
        news = self.worth(n_labels + 1) - self.worth(n_labels)
        return (news * (after - squares.sum(axis=1))).round(9).clip(0)


def next_label(ratings: Ratings, probabilities: Floats, confusion: Floats) -> NextLabel:
    """Learn from some labels, given their raters' mean (worker, grade, label) confusion."""
    confusion = confusion / confusion.sum(axis=2, keepdims=True)  # it was kept in single precision
    grades = np.arange(len(ratings.scale))
    usual = confusion @ grades
    errors = (grades[:, None] - usual[:, None, :]).reshape(-1, len(grades))
    labels, n = label_matrix(ratings), per_item(ratings)
    squares = (labels @ errors**2 * probabilities).sum(axis=1)
    products = ((labels @ errors) ** 2 * probabilities).sum(axis=1) - squares
    paired = n > 1
    covariance = (products[paired] / (n * (n - 1))[paired]).sum()
    seen = covariance / ((squares / n)[paired].sum() + _TINY)
    sharing = np.average([seen, _USUAL_SHARING], weights=[int(paired.sum()), _PRIOR_ITEMS])

    # The noise in a short record would pass for information, so each leans on the crowd's.
    record = per_worker(ratings)
    crowd = np.average(confusion, axis=0, weights=record)
    own = record / (record + _PRIOR_LABELS * len(grades))
    confusion = crowd + own[:, None, None] * (confusion - crowd)
    order = np.argsort(np.einsum("jkk->j", confusion), kind="stable")
    places = (np.arange(_RATERS) + 0.5) / _RATERS * len(ratings)
    raters = order[np.searchsorted(record[order].cumsum(), places)]
    likelihood = np.concatenate(list(confusion[raters]), axis=1) / _RATERS
    return NextLabel(likelihood, float(np.clip(sharing, _LEAST_SHARING, 1)))
