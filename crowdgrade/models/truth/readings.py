"""What the labels say of each item, as the predictors of its true grade."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.facts import ItemFacts
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item
from crowdgrade.models.consensus import Consensus

READINGS = ("weighted mean", "crowd posterior", "plain mean", "raters' offsets", "group's mean")
PULLS = (
    "near the labels",
    "among the labels",
    "common among all labels",
    "a dominant grade",
)


@dataclass(frozen=True, eq=False)
class Basis:
    """The constants that a fit takes from its items, and applies to new ones unchanged.

    Attributes
    ----------
    centres, units : (predictor,) arrays
        Of ``READINGS`` and then the covariates. Readings stay in grades.
    log_spread : float
        The mean over the items.
    raters : array
        The workers who have coefficients of their own.
    group_means : (group,) array
    commonness : (grade, 2) array
        The log weights that would give the true grades the same shares as the labels. And how
        far errors have drained a grade that has most of the labels.
    """

    centres: Floats
    units: Floats
    log_spread: float
    raters: Ints
    group_means: Floats
    commonness: Floats


class Design(NamedTuple):
    """Some items' predictors. Each of the last three multiplies one block of coefficients."""

    crowd: Floats  # (item, grade): the crowd model's posterior
    mean: Floats  # (item,)
    unseen: Floats  # (item,): one in a group that the fit has not seen
    location: Floats  # (item, coefficient)
    noise: Floats  # (item, coefficient)
    pull: Floats  # (item, grade, coefficient)


def join(designs: list[Design]) -> Design:
    return Design(*map(np.concatenate, zip(*designs, strict=True)))


class Readings:
    """The crowd model's posterior and the consensus, for every item of some ratings."""

    def __init__(
        self, ratings: Ratings, crowd: Floats, consensus: Consensus, facts: ItemFacts
    ) -> None:
        self.ratings = ratings = consensus.upright(ratings)
        self.crowd, self.consensus, self.facts = crowd, consensus, facts
        self.mean, spread = consensus.read(ratings)
        self.log_spread, self.n_labels = np.log(spread), per_item(ratings)
        self.plain = per_item(ratings, ratings.grade_codes * 1.0) / self.n_labels
        weight, offset = (x[ratings.worker_codes] for x in (consensus.precision, consensus.offset))
        self.lean = per_item(ratings, weight * offset) / per_item(ratings, weight)
        self.starts = np.searchsorted(ratings.item_codes, np.arange(len(ratings.items)))

    def predictors(self, items: Ints, group_means: Floats) -> Floats:
        """Return ``READINGS`` and the covariates, uncentred. What is not known is NaN."""
        mean, facts = self.mean[items], self.facts
        group = np.full(len(items), -1) if facts.group is None else facts.group[items]
        columns = [
            mean,
            self.crowd[items] @ np.arange(self.crowd.shape[1]) - mean,
            self.plain[items] - mean,
            -self.lean[items],
            np.append(group_means, np.nan)[group],
        ]
        if facts.covariates is not None:
            columns.append(facts.covariates.to_numpy(dtype=float)[items])
        return np.column_stack(columns)

    def design(self, items: Ints, basis: Basis) -> Design:
        n, n_grades, n_groups = len(items), self.crowd.shape[1], len(basis.group_means)
        sizes, grades = self.n_labels[items].astype(int), np.arange(n_grades)
        row = np.repeat(np.arange(n), sizes)
        labels = np.arange(len(row)) + (self.starts[items] - sizes.cumsum() + sizes)[row]
        worker, label = self.ratings.worker_codes[labels], self.ratings.grade_codes[labels]

        def tally(*axes: tuple[Ints, int], weights: Floats) -> Floats:
            codes, shape = zip((row, n), *axes, strict=True)
            cells = np.ravel_multi_index(codes, shape)
            return np.bincount(cells, weights, np.prod(shape)).reshape(shape)

        # Every other worker shares a last column, which is dropped.
        column = np.full(len(self.ratings.workers) + 1, len(basis.raters))
        column[basis.raters] = np.arange(len(basis.raters))
        rater, voice = (column[worker], len(basis.raters) + 1), sizes[row] ** -0.5
        residual = label - self.consensus.offset[worker] - (self.mean - self.lean)[items][row]
        votes = tally((label, n_grades), weights=voice**2)
        distance = votes @ np.abs(grades[:, None] - grades) / np.exp(basis.log_spread)

        predictors = (self.predictors(items, basis.group_means) - basis.centres) / basis.units
        group = np.full(n, -1) if self.facts.group is None else self.facts.group[items]
        location = [
            np.ones(n),
            np.nan_to_num(predictors),
            tally(rater, weights=residual * voice)[:, :-1],
            group[:, None] == np.arange(n_groups),
        ]
        pull = [
            np.dstack([-distance, votes, np.broadcast_to(basis.commonness, (n, n_grades, 2))]),
            np.broadcast_to(np.eye(n_grades), (n, n_grades, n_grades)),
            tally((label, n_grades), rater, weights=voice)[..., :-1],
        ]
        return Design(
            self.crowd[items],
            self.mean[items],
            (group < 0) * float(n_groups > 0),
            np.column_stack(location),
            np.column_stack([np.ones(n), self.log_spread[items] - basis.log_spread]),
            np.concatenate(pull, axis=2),
        )
