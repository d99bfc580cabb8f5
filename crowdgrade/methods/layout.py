"""Where each part of a fit lives in its DataTree, which is also the layout of its file.

Every function that makes a group has its reader beside it. A change here is a change of format:
see ``io.netcdf``.
"""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.facts import ItemFacts
from crowdgrade.data.ratings import Ratings, coordinates
from crowdgrade.io.netcdf import FORMAT_VERSION
from crowdgrade.models.consensus import Consensus
from crowdgrade.models.crowd.spec import CrowdSpec, Point
from crowdgrade.models.decisions import COVERAGE
from crowdgrade.models.truth.priors import TruthPriors
from crowdgrade.models.truth.readings import Basis, Design
from crowdgrade.models.truth.spec import Parameters, TruthSpec


class Record:
    """A fit's tree, with the parts that every model has."""

    def __init__(self, tree: xr.DataTree) -> None:
        notes = json.loads(tree.attrs["notes"])
        self.tree, self.notes = tree, tuple(notes["fit"])
        self.settings: dict[str, Any] = json.loads(tree.attrs["settings"])
        self.ratings = unpack_ratings(tree, tuple(notes["ratings"]))
        self.format = int(tree.attrs.get("crowdgrade_format", FORMAT_VERSION))
        self.facts = unpack_facts(tree)
        self.gold: Ints = tree["constant_data"]["gold"].to_numpy()
        self.prior_counts: Floats = tree["constant_data"]["prior_counts"].to_numpy()
        self.probabilities: Floats = tree["estimates"]["probabilities"].to_numpy()
        self.model_probabilities: Floats = tree["estimates"]["model_probabilities"].to_numpy()


def assemble(ratings: Ratings, groups: dict[str, xr.Dataset], attrs: dict[str, Any]) -> xr.DataTree:
    """Label every group's dimensions with the user's ids and grade names, and join them."""
    coords = {dim: plain(index) for dim, index in coordinates(ratings).items()}
    labelled = {
        name: group.assign_coords({dim: coords[dim] for dim in coords if dim in group.dims})
        for name, group in ({"calibration": pack_calibration()} | groups).items()
    }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **labelled})


def plain(index: pd.Index) -> np.ndarray:
    """Return ids as NumPy numbers or Python objects, which xarray and ArviZ take on any version."""
    values = pd.Index(index.tolist(), tupleize_cols=False)
    return values.to_numpy(dtype=None if values.dtype.kind in "iuf" else object)


def pack_ratings(ratings: Ratings, gold: Ints, prior_counts: Floats) -> dict[str, xr.Dataset]:
    constants: dict[str, Any] = {
        "item_code": ("observation", ratings.item_codes),
        "worker_code": ("observation", ratings.worker_codes),
        "gold": ("item", gold),
        "prior_counts": (("worker", "grade", "answer"), prior_counts),
    }
    if ratings.bins is not None:
        constants["bins"] = ("bin_edge", np.array(ratings.bins))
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
    bins = tuple(constants["bins"].to_numpy().tolist()) if "bins" in constants else None
    return Ratings(items, workers, scale, item, worker, grade, notes, bins)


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
    values = vars(consensus) | {"reversed": consensus.reversed.astype(np.int8)}
    return xr.Dataset({name: (("worker",) * np.ndim(x), x) for name, x in values.items()})


def unpack_consensus(tree: xr.DataTree) -> Consensus:
    """Format 1 has no offsets, and takes nobody to be reversed."""
    group = tree["consensus"]
    variances = float(group["label_variance"]), float(group["typical_spread"])
    precision = group["precision"].to_numpy()
    offset, backwards = (np.asarray(group.get(n, 0 * precision)) for n in ("offset", "reversed"))
    return Consensus(precision, *variances, offset, backwards > 0)


def pack_facts(facts: ItemFacts) -> xr.Dataset:
    group = xr.Dataset()
    if facts.group_names is not None:
        group = xr.Dataset(
            {"group_code": ("item", facts.group)}, {"group": plain(facts.group_names)}
        )
    if facts.prompt is not None:
        group["prompt_code"] = ("item", facts.prompt)
    if facts.covariates is not None:
        group.coords["covariate"] = plain(facts.covariates.columns)
        group["covariates"] = (("item", "covariate"), facts.covariates.to_numpy())
    return group


def unpack_facts(tree: xr.DataTree) -> ItemFacts:
    found = {name: x.to_numpy() for name, x in tree["constant_data"].variables.items()}
    names, covariates = found.get("group"), found.get("covariates")
    return ItemFacts(
        found.get("group_code"),
        None if names is None else pd.Index(names.tolist(), name="group", tupleize_cols=False),
        found.get("prompt_code"),
        None if covariates is None else pd.DataFrame(covariates, columns=found["covariate"]),
    )


_BASIS_DIMS = {
    "centres": ("predictor",),
    "units": ("predictor",),
    "log_spread": (),
    "raters": ("rater_position",),
    "group_means": ("group_position",),
    "commonness": ("grade", "source"),
}
_DESIGN_DIMS = (("grade",), (), (), ("location_term",), ("noise_term",), ("grade", "pull_term"))


def pack_truth(spec: TruthSpec, parameters: Parameters) -> xr.Dataset:
    """Return what grades new items: the constants, the priors and the draws."""
    priors = asdict(spec.priors) | {"trust": spec.trust}
    return xr.Dataset(
        {
            **{name: (dims, getattr(spec.basis, name)) for name, dims in _BASIS_DIMS.items()},
            **{f"prior_{name}": float(value) for name, value in priors.items()},
            "coefficients": (("sample", "coefficient"), parameters.coefficients),
            "trust": ("sample", parameters.trust),
            "group_scale": ("sample", parameters.group_scale),
        }
    )


def unpack_truth(tree: xr.DataTree) -> tuple[TruthSpec, Parameters]:
    variables = tree["truth_model"].variables
    found: dict[str, Any] = {str(name): x.to_numpy()[()] for name, x in variables.items()}
    priors = {n.removeprefix("prior_"): float(x) for n, x in found.items() if "prior_" in n}
    basis = Basis(**{name: found[name] for name in _BASIS_DIMS})
    spec = TruthSpec(basis, TruthPriors(**priors), priors["trust"])
    return spec, Parameters(*(found[name] for name in Parameters._fields))


def pack_calibration(held_out: Floats | None = None) -> xr.Dataset:
    """``held_out`` has the gold items' out-of-sample probabilities, in the order of the items."""
    checked = {} if held_out is None else {"held_out": (("gold_item", "grade"), held_out)}
    return xr.Dataset({"level": COVERAGE, **checked})


def pack_gold(design: Design, grades: Ints) -> xr.Dataset:
    """Return the gold that the model of the true grade saw."""
    parts = zip((*Design._fields, "gold"), (*_DESIGN_DIMS, ()), (*design, grades), strict=True)
    return xr.Dataset({name: (("used_item", *dims), values) for name, dims, values in parts})


def unpack_gold(tree: xr.DataTree) -> tuple[Design, Ints]:
    group = tree["truth_gold"]
    return Design(*(group[name].to_numpy() for name in Design._fields)), group["gold"].to_numpy()
