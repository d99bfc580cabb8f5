"""Where each part of a fit lives in its DataTree, which is also the layout of its file.

Every function that makes a group has its reader beside it. A change here is a change of format:
see ``io.netcdf``.
"""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings, coordinates
from crowdgrade.models.calibration import READINGS, Calibration
from crowdgrade.models.consensus import Consensus
from crowdgrade.models.crowd.spec import CrowdSpec, Point


class Record:
    """A fit's tree, with the parts that every model has."""

    def __init__(self, tree: xr.DataTree) -> None:
        notes = json.loads(tree.attrs["notes"])
        self.tree, self.notes = tree, tuple(notes["fit"])
        self.settings: dict[str, Any] = json.loads(tree.attrs["settings"])
        self.ratings = unpack_ratings(tree, tuple(notes["ratings"]))
        self.gold: Ints = tree["constant_data"]["gold"].to_numpy()
        self.prior_counts: Floats = tree["constant_data"]["prior_counts"].to_numpy()
        self.probabilities: Floats = tree["estimates"]["probabilities"].to_numpy()
        self.model_probabilities: Floats = tree["estimates"]["model_probabilities"].to_numpy()


def assemble(ratings: Ratings, groups: dict[str, xr.Dataset], attrs: dict[str, str]) -> xr.DataTree:
    """Label every group's dimensions with the user's ids and grade names, and join them."""
    coords = {dim: _plain(index) for dim, index in coordinates(ratings).items()}
    labelled = {
        name: group.assign_coords({dim: coords[dim] for dim in coords if dim in group.dims})
        for name, group in groups.items()
    }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **labelled})


def _plain(index: pd.Index) -> np.ndarray:
    """Return ids as NumPy numbers or Python objects, which xarray and ArviZ take on any version."""
    values = pd.Index(index.tolist(), tupleize_cols=False)
    return values.to_numpy(dtype=None if values.dtype.kind in "iuf" else object)


def pack_ratings(ratings: Ratings, gold: Ints, prior_counts: Floats) -> dict[str, xr.Dataset]:
    constants = {
        "item_code": ("observation", ratings.item_codes),
        "worker_code": ("observation", ratings.worker_codes),
        "gold": ("item", gold),
        "prior_counts": (("worker", "grade", "answer"), prior_counts),
    }
    return {
        "observed_data": xr.Dataset({"rating": ("observation", ratings.grade_codes)}),
        "constant_data": xr.Dataset(constants),
    }


def unpack_ratings(tree: xr.DataTree, notes: tuple[str, ...]) -> Ratings:
    constants = tree["constant_data"]
    items, workers, scale = (
        pd.Index(constants[dim].to_numpy().tolist(), name=dim, tupleize_cols=False)
        for dim in ("item", "worker", "grade")
    )
    codes = (constants["item_code"], constants["worker_code"], tree["observed_data"]["rating"])
    item, worker, grade = (column.to_numpy() for column in codes)
    return Ratings(items, workers, scale, item, worker, grade, notes)


def pack_constants(spec: CrowdSpec, concentrations: Point) -> xr.Dataset:
    """Return the priors that the chains shared, and the boundaries' fixed factors."""
    return xr.Dataset(
        {
            "confusion_shape": (("grade", "answer"), spec.confusion_shape),
            "penalty": spec.penalty,
            "hinge_strength": spec.hinge_strength,
            **{n: (n.removesuffix("_concentration"), x) for n, x in concentrations.items()},
            **{f.name: (f.dims, f.value) for f in spec.boundaries if f.prior == "fixed"},
        }
    )


def pack_estimates(probabilities: Floats, model_probabilities: Floats) -> xr.Dataset:
    dims = ("item", "grade")
    return xr.Dataset(
        {"probabilities": (dims, probabilities), "model_probabilities": (dims, model_probabilities)}
    )


def pack_consensus(consensus: Consensus) -> xr.Dataset:
    return xr.Dataset(
        {
            "precision": ("worker", consensus.precision),
            "label_variance": consensus.label_variance,
            "typical_spread": consensus.typical_spread,
        }
    )


def unpack_consensus(tree: xr.DataTree) -> Consensus:
    group = tree["consensus"]
    variances = float(group["label_variance"]), float(group["typical_spread"])
    return Consensus(group["precision"].to_numpy(), *variances)


def pack_calibration(calibration: Calibration, held_out: Floats | None) -> xr.Dataset:
    """``held_out`` has the gold items' out-of-sample probabilities, in the order of the items."""
    group = xr.Dataset(
        {
            "support": ("reading", calibration.support),
            "sharpness": calibration.sharpness,
            "level": calibration.level,
        },
        {"reading": np.array(READINGS, dtype=object)},
    )
    if held_out is not None:
        group["coefficients"] = (("resample", "coefficient"), calibration.coefficients)
        group["held_out"] = (("gold_item", "grade"), held_out)
    return group


def unpack_calibration(tree: xr.DataTree) -> Calibration:
    group = tree["calibration"]
    coefficients = group["coefficients"].to_numpy() if "coefficients" in group else np.empty((0, 0))
    scalars = float(group["sharpness"]), float(group["level"])
    return Calibration(group["support"].to_numpy(), coefficients, *scalars)
