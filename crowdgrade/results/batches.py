"""From the number of ratings for each group to the items themselves, drawn at random."""

from numbers import Integral

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.errors import InputError
from crowdgrade.io.batch import MOST_RATINGS

_GROWTH, _FEWEST = 0.25, 25


def usual_batch(spent: int) -> int:
    """Rounds that grow with the study overshoot little, and keep the looks few."""
    return min(max(round(_GROWTH * spent), _FEWEST), MOST_RATINGS)


def generator(random_seed: int | None, *streams: int) -> np.random.Generator:
    if not (random_seed is None or (isinstance(random_seed, Integral) and random_seed >= 0)):
        raise InputError(f"The seed must be a whole number, 0 or more, not {random_seed!r}.")
    return np.random.default_rng(None if random_seed is None else [random_seed, *streams])


def rounded(amounts: Floats, rng: np.random.Generator) -> Ints:
    """Round at random so that each amount is right on average, and their total is kept."""
    return np.diff(np.floor(amounts.cumsum().round(6) + rng.random()), prepend=0).astype(int)


def stratified_sample(
    items: Ints, n: int, keys: list[np.ndarray], rng: np.random.Generator
) -> Ints:
    """Draw a systematic sample of ``items``, sorted by some keys, of which the last comes first."""
    items = rng.permutation(items)  # breaks the ties
    places = (rng.integers(len(items)) + np.arange(n) * len(items)) // n
    return rng.permutation(items[np.lexsort([key[items] for key in keys])][places])


def shared_order(prompt: Ints, group: Ints, times: Ints, rng: np.random.Generator) -> Floats:
    """Rank each group's items at random, but by the same order of their prompts in all groups.

    Where all groups answered all prompts, those that people have seen in most groups come first.
    A group's several answers to one prompt are spread evenly, so that each is as likely.
    """
    _, cell, size = np.unique(
        prompt * (group.max() + 1) + group, return_inverse=True, return_counts=True
    )
    place = np.argsort(np.lexsort([rng.random(len(cell)), cell])) - (size.cumsum() - size)[cell]
    order = (rng.random(int(prompt.max()) + 1)[prompt] + place / size[cell]) % 1
    is_crossed = len(cell) == len(size) == (prompt.max() + 1) * (group.max() + 1)
    return order - np.bincount(prompt, times > 0)[prompt] if is_crossed else order


def draw_items(
    counts: Ints,
    group: Ints,
    times: Ints,
    expected: Floats,
    prompt: Ints | None,
    rng: np.random.Generator,
) -> Ints:
    """Draw each group's count among its items that have been rated the fewest ``times``.

    Groups that share prompts get the same ones. Otherwise the draw is stratified by what is
    ``expected``. The result is in random order, so the work may stop early.
    """
    order = None if prompt is None else shared_order(prompt, group, times, rng)
    times, picks = times.copy(), [np.empty(0, int)]
    for code in np.flatnonzero(counts):
        own, left = np.flatnonzero(group == code), counts[code]
        while left:
            least = own[times[own] == times[own].min()]
            if order is None:
                picks.append(stratified_sample(least, min(left, len(least)), [expected], rng))
            else:
                picks.append(least[np.argsort(order[least])[:left]])
            times[picks[-1]] += 1
            left -= len(picks[-1])
    return rng.permutation(np.concatenate(picks))
