"""A seeded crowd of experts, ordinary and biased raters, spammers and adversaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings, from_codes
from crowdgrade.errors import InputError

_DEFAULT_MIX = {"expert": 0.2, "ordinary": 0.45, "biased": 0.2, "spammer": 0.1, "adversary": 0.05}
_NOISE = {"expert": 0.35, "ordinary": 0.75, "biased": 0.55, "adversary": 0.5}  # in grades


@dataclass(frozen=True)
class SimulatedCrowd:
    """Simulated ratings, with each item's true grade and each worker's kind."""

    ratings: Ratings
    truth: pd.Series
    kinds: pd.Series
    groups: pd.Series | None = None


def simulate(
    n_items: int = 300,
    n_workers: int = 20,
    *,
    labels_per_item: int = 5,
    scale: int | Sequence[object] = 5,
    mix: Mapping[str, float] | None = None,
    shared_error: float = 0.0,
    shared_bias: float = 0.0,
    random_seed: int | None = 0,
    groups: int | Sequence[object] | None = None,
    favour: float = 0.0,
) -> SimulatedCrowd:
    """Simulate a crowd that grades items.

    Parameters
    ----------
    n_items, n_workers, labels_per_item : int
        Each item goes to ``labels_per_item`` different workers, chosen at random.
    scale : int or sequence
        The number of grades, which are then 1, 2, ..., or the grades themselves, lowest first.
    mix : mapping, optional
        Relative numbers of ``expert``, ``ordinary``, ``biased`` (a grade too high or too low),
        ``spammer`` (ignores the item) and ``adversary`` (reverses the scale).
    shared_error, shared_bias : float
        Standard deviation and mean, in grades, of an error that all of an item's raters share.
    random_seed : int, optional
    groups : int or sequence, optional
        Deal the items among groups, such as systems, whose true grades rise from first to last.
    favour : float
        The standard deviation, in grades, of the raters' shared bias for each group.

    Returns
    -------
    SimulatedCrowd
        With ``ratings``, each item's ``truth`` and ``groups``, and the workers' ``kinds``.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> len(cg.simulate(100, 10, labels_per_item=3).ratings)
    300
    """
    grades = pd.Index(range(1, scale + 1) if isinstance(scale, int) else scale).to_list()
    if len(set(grades)) < max(len(grades), 2):
        raise InputError("The scale needs two or more grades, all different.")
    if n_items < 1 or not 1 <= labels_per_item <= n_workers:
        raise InputError("Simulate at least one item, with labels_per_item from 1 to n_workers.")
    rng = np.random.default_rng(random_seed)
    kinds = _deal_kinds(_DEFAULT_MIX if mix is None else mix, n_workers, rng)
    confusion = np.stack([_confusion(kind, len(grades), rng) for kind in kinds])

    truth = rng.integers(len(grades), size=n_items)
    error = rng.normal(shared_bias, shared_error, n_items)
    if groups is not None:
        names = np.array(
            [f"system{g + 1}" for g in range(groups)] if isinstance(groups, int) else list(groups)
        )
        if not 1 <= len(names) <= n_items:
            raise InputError("Simulate from one group up to one for each item.")
        group = np.arange(n_items) % len(names)
        truth = rng.binomial(len(grades) - 1, np.linspace(0.4, 0.65, len(names))[group])
        error += rng.normal(0, favour, len(names))[group]
    seen = np.rint(truth + error)
    seen = seen.clip(0, len(grades) - 1).astype(int)
    item = np.repeat(np.arange(n_items), labels_per_item)
    worker = _assign(n_items, n_workers, labels_per_item, rng)
    below = confusion.cumsum(axis=-1)[worker, seen[item], :-1]
    grade = (rng.random((len(item), 1)) > below).sum(axis=1)

    active, worker = np.unique(worker, return_inverse=True)
    items = [f"item{i + 1}" for i in range(n_items)]
    ratings = from_codes(items, [f"worker{j + 1}" for j in active], grades, (item, worker, grade))
    return SimulatedCrowd(
        ratings,
        pd.Series(ratings.scale[truth], ratings.items, name="label"),
        pd.Series(kinds[active], ratings.workers, name="kind"),
        None if groups is None else pd.Series(names[group], ratings.items, name="group"),
    )


def _deal_kinds(mix: Mapping[str, float], n_workers: int, rng: np.random.Generator) -> np.ndarray:
    shares = np.array(list(mix.values()), dtype=float)
    if set(mix) - set(_DEFAULT_MIX) or (shares < 0).any() or not shares.sum() > 0:
        raise InputError(f"mix must give non-negative shares to some of {', '.join(_DEFAULT_MIX)}.")
    places = (np.arange(n_workers) + 0.5) / n_workers
    return rng.permutation(
        np.array(list(mix))[np.searchsorted(shares.cumsum() / shares.sum(), places)]
    )


def _confusion(kind: str, n_grades: int, rng: np.random.Generator) -> Floats:
    if kind == "spammer":
        return np.tile(rng.dirichlet(np.full(n_grades, 2.0)), (n_grades, 1))
    centre = np.arange(n_grades, dtype=float)
    if kind == "adversary":
        centre = centre[::-1]
    if kind == "biased":
        centre += rng.choice([-0.8, 0.8])
    cuts = np.concatenate([[-np.inf], np.arange(n_grades - 1) + 0.5, [np.inf]])
    return np.diff(ndtr((cuts - centre[:, None]) / _NOISE[kind]), axis=1)


def _assign(n_items: int, n_workers: int, per_item: int, rng: np.random.Generator) -> Ints:
    return np.concatenate([rng.choice(n_workers, per_item, replace=False) for _ in range(n_items)])
