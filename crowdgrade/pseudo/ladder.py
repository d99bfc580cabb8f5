"""A graded judgment as a few yes-or-no questions, so that one logistic model can learn from it.

The first question is whether the document is relevant. The rest walk away from that cut, up or
down, one grade at a time. Step k asks "level k or higher?" of the documents that get that far.
"""

from dataclasses import dataclass

import numpy as np

from crowdgrade.data.arrays import Bools, Floats, Ints

_LEVELS_A_SIDE = 4  # finer scales are put in bins of equal count


@dataclass(frozen=True)
class Ladder:
    """The lowest grade of each level, its mean gain, and the first level that is relevant."""

    floors: Floats
    gains: Floats
    cut: int

    @classmethod
    def of(cls, grades: Floats, relevant_from: int) -> "Ladder":
        """The levels that these grades use, with one for 0 and at least one that is relevant."""
        grades = np.append(grades.clip(0), 0)
        below, above = grades[grades < relevant_from], grades[grades >= relevant_from]
        low, high = _levels(below, 0), _levels(above, relevant_from)
        floors, gains = np.concatenate([low, high], axis=1)
        return cls(floors, gains, low.shape[1])

    @property
    def side_steps(self) -> list[int]:
        """Every step but the cut."""
        return [step for step in range(1, len(self.floors)) if step != self.cut]

    def questions(self, grades: Floats) -> tuple[Ints, Ints, Bools]:
        """For each question that the grades answer: which grade, which step, and the answer."""
        level = np.searchsorted(self.floors, grades.clip(0), side="right")[:, None] - 1
        step = np.arange(1, len(self.floors))
        reached = ((step <= self.cut) | (level >= step - 1)) & (
            (step >= self.cut) | (level <= step)
        )
        row, column = np.nonzero(reached)
        return row, step[column], (level >= step)[reached]

    def at_least(self, relevance: Floats, side_chances: list[Floats]) -> Floats:
        """Steps × documents: the chance of each level or a higher one, from the chances of yes."""
        chances = np.array(
            [*side_chances[: self.cut - 1], relevance, *side_chances[self.cut - 1 :]]
        )
        for row in range(self.cut, len(chances)):
            chances[row] *= chances[row - 1]
        for row in reversed(range(self.cut - 1)):
            chances[row] += (1 - chances[row]) * chances[row + 1]
        return chances


def _levels(grades: Floats, lowest: int) -> Floats:
    if not len(grades):
        return np.full((2, 1), float(lowest))
    floors = np.unique(grades)
    if len(floors) > _LEVELS_A_SIDE:
        shares = np.arange(_LEVELS_A_SIDE) / _LEVELS_A_SIDE
        floors = np.unique(np.quantile(grades, shares, method="lower"))
    level = np.searchsorted(floors, grades, side="right") - 1
    return np.array([[lowest, *floors[1:]], np.bincount(level, grades) / np.bincount(level)])
