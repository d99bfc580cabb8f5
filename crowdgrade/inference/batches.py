"""Items that were handed out together, whose labels' errors are correlated.

A batch is often one topic, one source or one sitting of an expert. A rater who did one batch has
then been seen in one setting, and their record says less than its length suggests.
"""

import numpy as np
from scipy.special import ndtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item

CORRELATION = 0.2  # about the mean over the benchmark sets that have batches
_LARGEST = 100  # items. Raters who share more are a standing panel.


def find_batches(ratings: Ratings) -> Ints:
    """Number the small sets of items that have the very same raters. Other items get −1."""
    marks = np.random.default_rng(0).integers(2**44, size=len(ratings.workers)) * 1.0
    _, same, sizes = np.unique(
        per_item(ratings, marks[ratings.worker_codes]), return_inverse=True, return_counts=True
    )
    is_batch = (sizes > 1) & (sizes <= _LARGEST) & (not ratings.anonymous)
    return np.where(is_batch, is_batch.cumsum() - 1, -1)[same]


class CopulaUniforms:
    """The uniform numbers that draw the grades, joined within each batch by a Gaussian copula.

    Each is still uniform, so no item's probabilities change. The batches' effects are centred,
    since a bias of all of them is the model's ``shift``.
    """

    def __init__(self, batch: Ints, n_draws: int, rng: np.random.Generator) -> None:
        self.batch, self.rng = batch, rng
        sizes = np.bincount(batch[batch >= 0])
        share = (sizes / sizes.sum()).astype(np.float32)
        self.effects = rng.standard_normal((len(share), n_draws), np.float32) * CORRELATION**0.5
        self.effects -= share @ self.effects
        self.rest = np.sqrt(1 - CORRELATION * (1 - 2 * share + share @ share))[:, None]

    def draw(self, part: slice) -> Floats:
        """Return some items' numbers, by (item, draw)."""
        batched, n_draws = self.batch[part] >= 0, self.effects.shape[1]
        batch = self.batch[part][batched]
        uniforms = self.rng.random((len(batched), n_draws), np.float32)
        own = self.rng.standard_normal((len(batch), n_draws), np.float32)
        uniforms[batched] = ndtr(self.effects[batch] + self.rest[batch] * own)
        return uniforms
