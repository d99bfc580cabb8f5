"""Grades as a sequence of binary outcomes, for one logistic regression: a continuation-ratio model.

The first outcome is whether the document is relevant. The others move away from that cutpoint, up
or down, one grade at a time. Step k is "level k or higher", among the documents that reach it.
"""

from dataclasses import dataclass

import numpy as np

from crowdgrade.data.arrays import Bools, Floats, Ints

_LEVELS_A_SIDE = 4  # finer scales are put in bins of equal count


@dataclass(frozen=True)
class GradeLevels:
    """The lowest grade of each level, its mean gain, and the first level that is relevant."""

    floors: Floats
    gains: Floats
    cut: int

    @classmethod
    def of(cls, grades: Floats, relevant_from: int) -> "GradeLevels":
        """The levels that these grades use, with one for 0 and at least one that is relevant."""
        grades = np.append(grades.clip(0), 0)
        below, above = grades[grades < relevant_from], grades[grades >= relevant_from]
        low, high = _levels(below, 0), _levels(above, relevant_from)
        floors, gains = np.concatenate([low, high], axis=1)
        return cls(floors, gains, low.shape[1])

    @property
    def side_steps(self) -> list[int]:
        """Every step but that of relevance."""
        return [step for step in range(1, len(self.floors)) if step != self.cut]

    def outcomes(self, grades: Floats) -> tuple[Ints, Ints, Bools]:
        """For each binary outcome that the grades imply: which grade, which step, and its value."""
        level = np.searchsorted(self.floors, grades.clip(0), side="right")[:, None] - 1
        step = np.arange(1, len(self.floors))
        reached = ((step <= self.cut) | (level >= step - 1)) & (
            (step >= self.cut) | (level <= step)
        )
        row, column = np.nonzero(reached)
        return row, step[column], (level >= step)[reached]

    def at_least(self, relevance: Floats, sides: list[Floats]) -> Floats:
        """Steps × documents: P(level k or higher), from each step's conditional probability."""
        cumulative = np.array([*sides[: self.cut - 1], relevance, *sides[self.cut - 1 :]])
        for row in range(self.cut, len(cumulative)):
            cumulative[row] *= cumulative[row - 1]
        for row in reversed(range(self.cut - 1)):
            cumulative[row] += (1 - cumulative[row]) * cumulative[row + 1]
        return cumulative


def _levels(grades: Floats, lowest: int) -> Floats:
    if not len(grades):
        return np.full((2, 1), float(lowest))
    floors = np.unique(grades)
    if len(floors) > _LEVELS_A_SIDE:
        shares = np.arange(_LEVELS_A_SIDE) / _LEVELS_A_SIDE
        floors = np.unique(np.quantile(grades, shares, method="lower"))
    level = np.searchsorted(floors, grades, side="right") - 1
    return np.array([[lowest, *floors[1:]], np.bincount(level, grades) / np.bincount(level)])
