"""From draws of the model of the true grade to every item's probabilities and grades."""

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.batches import CopulaUniforms, find_batches
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.spec import Design, TruthSpec, regression
from crowdgrade.models.truth.terms import Variables

_CELLS = 400_000  # by (grade, item, draw), so that the work stays in the cache


def impute(
    features: Features,
    spec: TruthSpec,
    draws: Variables,
    rng: np.random.Generator,
    crowd_grades: Ints | None = None,
    items: Ints | None = None,
) -> tuple[Floats, Ints]:
    """Return the ``items``' probabilities, averaged over all the ``draws``, and their grades.

    There is a row of grades for each row of ``crowd_grades``, the crowd model's own draws. An item
    keeps the crowd model's grade with probability ``trust``, so that where the crowd model is
    right, the draws carry its uncertainty about the raters.
    """
    n_items, n_grades = features.crowd.shape
    items = np.arange(n_items) if items is None else items
    grades = np.empty((0, n_items), np.int8) if crowd_grades is None else crowd_grades
    grades = np.ascontiguousarray(grades[:, items].T)
    coefficients, trust = (x.astype(np.float32) for x in (spec.terms.gather(draws), draws["trust"]))
    n_drawn, probabilities = grades.shape[1], features.crowd[items] * draws["trust"].mean()
    if n_drawn:
        uniforms = CopulaUniforms(find_batches(features.ratings)[items], n_drawn, rng)

    size = max(_CELLS // (n_grades * len(trust)), 100)
    for start in range(0, len(items), size):
        part = slice(start, start + size)
        design = Design(*(x.astype(np.float32) for x in spec.design(features, items[part])))
        modelled = regression(design, coefficients)[0]
        probabilities[part] += (modelled @ (1 - trust)).T / len(trust)
        if not n_drawn:
            continue

        # One uniform number picks the source and, below 1 − trust, the regression's grade.
        left = uniforms.draw(part)
        regressed, drawn = left < 1 - trust[:n_drawn], np.zeros(left.shape, np.int8)
        for probability in modelled[:-1, :, :n_drawn]:
            left -= probability * (1 - trust[:n_drawn])
            drawn += left >= 0
        np.copyto(grades[part], drawn, where=regressed)
    return probabilities / probabilities.sum(axis=1, keepdims=True), grades.T
