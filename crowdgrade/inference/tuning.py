"""Learning the concentrations α and β by gradient ascent, before any chain starts.

One warm-up run adapts them and all chains then share the result. Chains that each tuned their
own would sample different targets, and R-hat would compare different things.
"""

import numpy as np
import xarray as xr
from scipy.special import digamma

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import coordinates
from crowdgrade.inference.conditionals import Conditionals

_LEARNING_RATE = 0.002  # η
_FORGETTING = 0.1  # the weight of the newest draw in the running means of ln A and ln ω
_LARGEST_STEP = 0.1
_BOUNDS = (0.05, 100.0)
_CHECKPOINTS = 30


def concentration_gradient(
    concentration: Floats, shape: Floats, counts: Floats | float, mean_log: Floats
) -> Floats:
    """Differentiate eq. 5, the expected log density of Dirichlet(concentration · shape + counts).

    ``mean_log`` is (owner, row, column), with one concentration for each owner.
    """
    prior = concentration[:, None, None] * shape + counts
    expected = digamma(prior) - digamma(prior.sum(axis=-1, keepdims=True))
    return (shape * (mean_log - expected)).sum(axis=(1, 2))


def ascend(concentration: Floats, gradient: Floats) -> Floats:
    """Take the step of eq. 6, but uphill and on the log scale, where it stays positive."""
    step = (_LEARNING_RATE * concentration * gradient).clip(-_LARGEST_STEP, _LARGEST_STEP)
    return (concentration * np.exp(step)).clip(*_BOUNDS)


def tune_concentrations(blocks: Conditionals, rng: np.random.Generator, sweeps: int) -> xr.Dataset:
    """Adapt α, β or both over some sweeps. Return their paths, which end at the values to keep."""
    spec = blocks.spec
    priors: dict[str, tuple[str, Floats, Floats | float]] = {
        "worker_concentration": ("confusion", spec.confusion_shape, spec.prior_counts),
        "item_concentration": ("item_difficulty", np.ones((1, len(spec.ratings.scale))), 0.0),
    }
    priors = {name: priors[name] for name in spec.tuned}
    draws = {"confusion": blocks.draw_confusion, "item_difficulty": blocks.draw_difficulty}
    point = blocks.start(rng, 0.5) | spec.concentrations()
    checkpoints = np.unique(np.linspace(0, sweeps, _CHECKPOINTS + 1).astype(int))
    paths = {name: [point[name].astype(np.float32)] for name in priors}
    mean_log: dict[str, Floats] = {}

    for sweep in range(1, sweeps + 1):
        point |= blocks.sweep(rng, point)
        for name, (variable, shape, counts) in priors.items():
            newest = np.log(draws[variable](rng, point)[variable]).reshape(-1, *shape.shape)
            running = mean_log.setdefault(name, newest)
            running += _FORGETTING * (newest - running)
            gradient = concentration_gradient(point[name], shape, counts, running)
            point[name] = ascend(point[name], gradient)
            if sweep in checkpoints:
                paths[name].append(point[name].astype(np.float32))

    coords = coordinates(spec.ratings)
    owners = {name: name.removesuffix("_concentration") for name in paths}
    return xr.Dataset(
        {name: (("sweep", owner), paths[name]) for name, owner in owners.items()},
        {"sweep": checkpoints, **{owner: coords[owner] for owner in owners.values()}},
    )
