"""The draws that intervals are computed from."""

from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.conditionals import draw_dirichlet
from crowdgrade.inference.evidence import Evidence


class Draws(NamedTuple):
    """True grades, their shares and the confusion matrices, with chains and draws on one axis."""

    grades: Ints
    shares: Floats
    confusion: Floats


def given_grades(
    ratings: Ratings, grades: Ints, prior: Floats | float, rng: np.random.Generator
) -> Draws:
    """Complete draws of the grades with confusion matrices, under a Dirichlet ``prior``."""
    evidence, n_grades = Evidence(ratings), len(ratings.scale)
    confusion = np.empty((len(grades), len(ratings.workers), n_grades, n_grades), np.float32)
    for matrices, drawn in zip(confusion, grades, strict=True):
        matrices[:] = draw_dirichlet(rng, evidence.counts(drawn.astype(np.int64)) + prior)
    shares = np.array([np.bincount(drawn, minlength=n_grades) for drawn in grades])
    return Draws(grades, shares / grades.shape[1], confusion)
