"""How accuracy grows with the number of labels on each item."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import draw_categories
from crowdgrade.models.decisions import choose_grades
from crowdgrade.results.grades.planning.next_label import NextLabel
from crowdgrade.results.grades.planning.sample import Sample

_STEPS = (1, 2, 3, 5, 10, 20)
_PATHS = 3000  # simulated, over all the items
_MOST_NEW = 30  # independent labels


def growth_table(sample: Sample, label: NextLabel, rng: np.random.Generator) -> pd.DataFrame:
    """Forecast the share of grades that are right, if every item had so many labels.

    An item with more labels than that is regraded without the surplus. One with fewer gets
    simulated ones, which count for less and less because their errors are shared.
    """
    usual = round(float(np.median(sample.n_labels)))
    steps = np.array([*sorted({*_STEPS, usual, 2 * usual}), np.inf])
    extra = (label.worth(steps[:, None]) - label.worth(sample.n_labels * 1.0)).clip(0, _MOST_NEW)
    paths, items = _simulate(sample, label, int(extra.max()) + 1, rng), np.arange(len(sample))
    whole, part = extra.astype(int), extra % 1
    accuracy = (1 - part) * paths[whole, items] + part * paths[whole + 1, items]
    for row, n in zip(accuracy, steps, strict=True):
        if (cut := sample.n_labels > n).any():
            row[cut] = sample.probability_of(sample.regrade(sample.place < n))[cut]
    rising = np.maximum.accumulate(accuracy.mean(axis=1))
    return pd.DataFrame({"accuracy": rising}, pd.Index(steps, name="labels_per_item"))


def _simulate(sample: Sample, label: NextLabel, most: int, rng: np.random.Generator) -> Floats:
    """Return each item's probability of a right grade after 0 to ``most`` independent labels."""
    repeats = -(-_PATHS // len(sample))
    now = np.tile(sample.probabilities, (repeats, 1))
    rows, grades = np.arange(len(now)), np.tile(sample.grades, repeats)
    below = (label.likelihood.cumsum(axis=1) + np.arange(now.shape[1])[:, None]).ravel()
    truth, gains = draw_categories(rng, now), [sample.probability_of(sample.grades)]
    for _ in range(most):
        outcome = np.searchsorted(below, truth + rng.random(len(now))) % label.likelihood.shape[1]
        now = now * label.likelihood.T[outcome] + 1e-300
        now /= now.sum(axis=1, keepdims=True)
        # Only a change of grade gains anything. Counting that alone leaves little noise.
        before, grades = grades, choose_grades(now, sample.grade_by)
        gains.append((now[rows, grades] - now[rows, before]).reshape(repeats, -1).mean(axis=0))
    return np.cumsum(gains, axis=0)
