"""How close one judge comes to a person on single items, from the labels alone."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, stdtrit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.models.decisions import grade_values
from crowdgrade.results.jackknife import standard_error, sums
from crowdgrade.storage.layout import Record

FEWEST = 10  # items, below which a figure is left blank
NEARLY = 0.9  # of the people's correlation with each other, which a judge must reach
_TINY = 1e-9

Figures = dict[str, Floats]  # each is an estimate, and the ends of its interval


class People:
    """What the people, or the gold, say of each item."""

    def __init__(self, record: Record, people: Ratings) -> None:
        votes, metadata = vote_counts(people), record.metadata
        values = grade_values(record.ratings.scale)
        self.values = (values - values.mean()) / np.ptp(values)
        self.labels: Floats = votes.sum(axis=1, dtype=float)
        self.exact = bool((record.gold >= 0).any())
        self.shares = votes / self.labels.clip(1)[:, None]
        self.mean, self.square = self.shares @ self.values, self.shares @ self.values**2
        self.group = np.zeros(len(votes), int) if metadata.group is None else metadata.group
        self.unit = np.arange(len(votes)) if metadata.prompt is None else metadata.prompt
        self.tails = np.array(record.level.tails)

    def compare(self, item: Ints, grade: Ints) -> Figures:
        """Set a judge's labels of rated items beside one person's, and two people's together.

        ``lead`` is how far the judge's correlation is above what would be nearly a person's.
        """
        unit = np.unique(self.unit[item], return_inverse=True)[1]
        if unit.max() < 2:  # too few prompts to leave one out
            unit = np.unique(item, return_inverse=True)[1]
        by_unit = sparse.csr_array((np.ones(len(item)), (unit, np.arange(len(item)))))

        def means(weight: Floats, *terms: Floats) -> Floats:
            totals = sums(by_unit @ (np.column_stack([weight**0, *terms]) * weight[:, None])).T
            return totals[1:] / totals[0].clip(_TINY)

        x, y, square, n = self.values[grade], self.mean[item], self.square[item], self.labels[item]
        each, best = np.ones(len(item)), self.shares[item].sum(axis=0).argmax()
        same, constant = means(each, self.shares[item, grade], self.shares[item, best])
        linked = _correlation(*means(each, x, y, x**2, square, x * y))
        figures = {
            "agreement": self._rate(same, n.sum()),
            "constant_agreement": self._rate(constant, n.sum()),
            "correlation": self._fisher(linked, n.sum()),
        }

        group = np.unique(self.group[item], return_inverse=True)[1]
        dx, dy = (v - (np.bincount(group, v) / np.bincount(group))[group] for v in (x, y))
        if (df := len(item) - group.max() - 1) >= FEWEST - 1:
            within = _correlation(*means(each, 0 * x, 0 * y, dx**2, square - y**2 + dy**2, dx * dy))
            r, low, high = self._fisher(within, n.mean() * df, len(item) / df)
            ends = np.array([np.clip(0, low, high), max(-low, high)]) ** 2
            figures["saves"] = np.r_[np.clip(r**2 - (1 - r**2) / (df - 1), *ends), ends]

        bar = np.ones_like(linked)
        if np.count_nonzero(n > 1) >= FEWEST:
            twice, others = 1.0 * (n > 1), (n - 1).clip(1)
            alike = (n * (self.shares[item] ** 2).sum(axis=1) - 1) / others
            alike, a, b, both = means(twice, alike, y, square, (n * y**2 - square) / others)
            bar, pairs = _correlation(a, a, b, b, both), (n * (n - 1) / 2).sum()
            figures["people_agreement"] = self._rate(alike, pairs)
            figures["people_correlation"] = self._fisher(bar, pairs)
        lead = linked - NEARLY * bar
        error, degrees = standard_error(lead[1:])
        # A few labels that all match show no error, so one that does not is allowed for.
        half_width = stdtrit(degrees, self.tails) * np.hypot(error, 1 / len(item))
        return figures | {"lead": lead[0] + np.r_[0, half_width]}

    def _rate(self, values: Floats, most: Any) -> Floats:
        """Jeffreys' interval, for as many independent trials as the jackknife finds."""
        rate, (error, _) = values[0].clip(0, 1), standard_error(values[1:])
        n = min(most, (rate * (1 - rate) + _TINY) / (error**2 + _TINY / most))
        low, high = betaincinv(n * rate + 0.5, n * (1 - rate) + 0.5, self.tails)
        return np.array([rate, min(low, rate), max(high, rate)])

    def _fisher(self, values: Floats, most: Any, inflation: float = 1.0) -> Floats:
        """An interval in Fisher's z, no narrower than that of ``most`` normal pairs."""
        z = np.arctanh(values.clip(-1 + 0.5 / most, 1 - 0.5 / most))
        error, df = standard_error(z[1:])
        half_width = stdtrit(df, self.tails) * np.sqrt(max(inflation * error**2, 1 / most))
        low, high = np.tanh(z[0] + half_width)
        return np.array([values[0], min(low, values[0]), max(high, values[0])])


def _correlation(x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    """From the means of two labels and of their products. A constant has none with anything."""
    first, second = xx - x**2, yy - y**2
    spread = np.where(np.minimum(first, second) > _TINY, first * second, np.inf)
    return ((xy - x * y) / np.sqrt(spread)).clip(-1, 1)
