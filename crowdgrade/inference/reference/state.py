"""What the kernels read, and what they change."""

from typing import NamedTuple

from crowdgrade.data.arrays import Bools, Floats, Ints

# The first rows of ``State.scales``. The terms' own scales begin at the last of these.
ITEM, DIFFICULTY, CONSISTENCY, STRETCH, TERMS = range(5)


class PaddedMatrix(NamedTuple):
    """A sparse matrix, by (entry, row). A row with fewer entries than the rest ends in zeros."""

    columns: Ints
    values: Floats


class Problem(NamedTuple):
    """The reference labels, in the order of their items, and the linear terms of each."""

    starts: Ints  # (item + 1,): where each item's labels begin
    item: Ints
    rater: Ints
    grade: Ints
    cell: Ints  # one rater's labels of one item. The cells are in the order of their raters.
    cell_item: Ints  # (cell,)
    cell_starts: Ints  # (rater + 1,)
    kind: Ints  # (item,): its row of ``shared``
    shared: PaddedMatrix  # the terms in which many items are alike
    single: PaddedMatrix  # and the rest, with a row for each item
    rater_columns: Ints  # (entry, label): the raters' coefficients that go into a label
    signs: Floats  # (entry,): and their signs
    mean: Floats  # (coefficient,), as are the next four: the prior
    unit: Floats  # its SD, if that is fixed
    scale_row: Ints  # or else the row of ``State.scales``
    df: Floats  # its degrees of freedom, or zero for a normal prior
    coarse: Ints  # the row of ``State.inverse`` that stands for it
    linked: Ints  # the connected set within which it is identified, or zero
    log_width: Floats  # (inner grade,): the prior's mean. Its SD is one.
    learned: Bools  # which of the first rows of ``State.scales`` the model has


class State(NamedTuple):
    """One chain. ``clarity`` is minus the log difficulty, and ``stretch`` a threshold scale."""

    coefficients: Floats
    predicted: Floats  # (item,), as are the next two: the sum of the terms
    effect: Floats
    clarity: Floats
    consistency: Floats  # (rater,), in logarithms, as is the next
    stretch: Floats
    cutpoints: Floats  # (grade + 1,), from −∞ to ∞
    scales: Floats  # a row for each: its logarithm, and its prior's mean and variance
    # The rest is redrawn in each sweep, or only makes it quicker.
    precision: Floats  # (coefficient,): Student's t is a normal with a random multiple of this
    label: Floats  # (label,), as are the next two: the latent label
    residual: Floats  # that less its mean
    weight: Floats  # and its precision
    inverse: Floats  # the preconditioner's dense part

    @property
    def latent(self) -> Floats:
        return self.predicted + self.effect
