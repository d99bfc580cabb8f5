"""What a set of labels says about each item's grade, given the workers and the boundaries."""

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference import grade_kernels as kernels
from crowdgrade.inference.collapsed import lay_out

_NOTHING = np.empty((0, 0))


class Evidence:
    """The labels, laid out for the kernels. Sampling and prediction both read them from here."""

    def __init__(self, ratings: Ratings) -> None:
        self.labels = lay_out(ratings)
        self.item, self.cell = ratings.item_codes.astype(np.uint32), self.labels.cell
        self.n_items, self.n_workers = len(ratings.items), len(ratings.workers)
        self.n_grades = len(ratings.scale)

    def totals(self, table: Floats) -> Floats:
        """Sum a (worker, label, column) table over each item's labels."""
        rows = np.ascontiguousarray(table, dtype=np.float64).reshape(-1, table.shape[-1])
        return kernels.sum_by_item(self.labels.starts, self.cell, rows)

    def counts(self, grades: Ints) -> Floats:
        """Count labels by (worker, true grade, label)."""
        n = self.n_grades
        counts = kernels.count_labels(self.item, self.cell, grades, self.n_workers * n, n)
        return counts.reshape(-1, n, n).transpose(0, 2, 1)

    def log_likelihood(self, confusion: Floats, prevalence: Floats | None = None) -> Floats:
        """Return log p(grade, labels) by (item, grade). Grades are equally likely by default."""
        total = self.totals(np.log(confusion).transpose(0, 2, 1))
        total += -np.log(self.n_grades) if prevalence is None else np.log(prevalence)
        return total

    def weigh(
        self,
        confusion: Floats,
        prevalence: Floats | None,
        potential: Floats = _NOTHING,
        sums: Floats = _NOTHING,
    ) -> Floats:
        """Return each item's log density with its grade summed out.

        With no ``potential`` that is the likelihood of its labels. Its grade probabilities are
        added to any ``sums``. The parameters should be a posterior draw for these labels: for
        others, :meth:`log_likelihood` is slower but cannot underflow.
        """
        flat = np.full(self.n_grades, 1 / self.n_grades)
        prior = flat if prevalence is None else np.array(prevalence, dtype=np.float64)
        by_cell = np.ascontiguousarray(confusion.transpose(0, 2, 1), dtype=np.float64)
        answers, scale = by_cell.reshape(-1, self.n_grades), tuple(range(self.n_grades))
        starts = self.labels.starts
        return kernels.weigh_items(starts, self.cell, answers, prior, potential, sums, scale)

    def log_hinge(self, votes: Floats, strength: float) -> Floats:
        """Return the hinge potential by (item, grade)."""
        return kernels.hinge_log_weights(self.totals(votes), strength)


def normalise(log_weights: Floats) -> tuple[Floats, Floats]:
    """Turn each row into probabilities, in place. Return them with each row's log total."""
    shifts = kernels.subtract_row_maximum(log_weights)
    weights = np.exp(log_weights, out=log_weights)
    totals = np.einsum("ik->i", weights)
    weights /= totals[:, None]
    return weights, shifts + np.log(totals)
