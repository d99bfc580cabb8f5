"""Random variables that know where a chain should start.

PyMC's ``initval`` would do the same, but ``pm.do`` and the other model transforms refuse a model
that has one. A support point belongs to the variable's ``Op``, which those transforms keep.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.basic import CategoricalRV, NormalRV


class StartedCategoricalRV(CategoricalRV):
    start: np.ndarray


class StartedNormalRV(NormalRV):
    start: np.ndarray


def _start(rv: Any, *_: Any) -> Any:
    return pt.as_tensor(rv.owner.op.start, dtype=rv.dtype)


class StartedCategorical(pm.Categorical):
    rv_op, support_point = StartedCategoricalRV(), _start


class StartedNormal(pm.Normal):
    rv_op, support_point = StartedNormalRV(), _start


def started(family: Any, name: str, *parameters: Any, start: np.ndarray, dims: Any) -> Any:
    """Add a variable of one of these families to the current model."""
    plain = family.dist(*parameters, shape=start.shape)
    op = family.rv_type(dtype=plain.dtype)
    op.start = start
    variable = op.make_node(*plain.owner.inputs).outputs[plain.index]
    return pm.modelcontext(None).register_rv(variable, name, dims=dims)
