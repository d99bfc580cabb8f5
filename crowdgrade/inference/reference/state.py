"""What the kernels read, and what they change."""

from typing import NamedTuple

from crowdgrade.data.arrays import Bools, Floats, Ints

# The first rows of ``State.scales``. The terms' own scales begin at the last of these.
ITEM, DIFFICULTY, CONSISTENCY, STRETCH, TERMS = range(5)


class Design(NamedTuple):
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
    shared: Design  # the terms in which many items are alike
    single: Design  # and the rest, with a row for each item
    leanings: Ints  # (entry, label): the coefficients that go into one label alone
    signs: Floats  # (entry,): and their signs
    mean: Floats  # (coefficient,), as are the next four: the prior
    unit: Floats  # its scale, if that is fixed
    owner: Ints  # or else the row of ``State.scales``
    freedom: Floats  # zero for a normal prior
    coarse: Ints  # the row of ``State.inverse`` that stands for it
    linked: Ints  # the set that it can only be compared within, or zero
    log_width: Floats  # (inner grade,): the prior's mean. Its deviation is one.
    learned: Bools  # which of the first rows of ``State.scales`` the model has


class State(NamedTuple):
    """One chain. Clarity is minus the log difficulty."""

    coefficients: Floats
    predicted: Floats  # (item,), as are the next two: the sum of the terms
    effect: Floats
    clarity: Floats
    consistency: Floats  # (rater,), in logarithms, as is the next
    stretch: Floats
    boundaries: Floats  # (grade + 1,), from −∞ to ∞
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
