"""Where the second stage lives in a fit's tree: its terms and their draws, and the gold it saw."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.models.truth.spec import Design, Gold, TruthSpec
from crowdgrade.models.truth.terms import Prior, Scale, Term, Terms, Variables

_DESIGN_DIMS = (("grade",), (), ("location_term",), ("noise_term",), ("grade", "pull_term"))


def pack_terms(draws: xr.Dataset, **blocks: Terms) -> xr.Dataset:
    """Describe named blocks of terms beside their ``draws``, whose coordinates are the labels."""
    described = {name: block.terms for name, block in blocks.items()}
    return draws.assign_attrs(terms=json.dumps(described, default=_described))


def unpack_terms(group: xr.Dataset) -> tuple[dict[str, Terms], Variables]:
    kinds: dict[str, Any] = {"Prior": Prior, "Scale": Scale, **Term.kinds}

    def made(entry: dict[str, Any]) -> Any:
        if "kind" not in entry:
            return {name: Terms(block) for name, block in entry.items()}
        given = {name: np.array(x) if isinstance(x, list) else x for name, x in entry.items()}
        if given.get("dim"):
            given["labels"] = group[given["dim"]].to_numpy().tolist()
        del given["kind"]
        return kinds[entry["kind"]](**given)

    draws = {str(name): values.to_numpy() for name, values in group.items()}
    return json.loads(group.attrs["terms"], object_hook=made), draws


def _described(value: Any) -> Any:
    if not is_dataclass(value):
        return value.tolist()
    names = [field.name for field in fields(value) if field.name != "labels"]
    return {"kind": type(value).__name__} | {name: getattr(value, name) for name in names}


def pack_truth(spec: TruthSpec, draws: xr.Dataset) -> xr.Dataset:
    """Return what grades new items: the terms of an exact true grade, and their draws."""
    group = pack_terms(draws, location=spec.location, noise=spec.noise, pull=spec.pull)
    return group.assign_attrs(prior_trust=float(spec.trust))


def unpack_truth(tree: xr.DataTree) -> tuple[TruthSpec, Variables]:
    group = tree["truth_model"].to_dataset()
    blocks, draws = unpack_terms(group)
    return TruthSpec(**blocks, trust=float(group.attrs["prior_trust"])), draws


def pack_gold(gold: Gold) -> xr.Dataset:
    values = (*gold.design, gold.grades)
    parts = zip((*Design._fields, "gold"), (*_DESIGN_DIMS, ()), values, strict=True)
    return xr.Dataset({name: (("used_item", *dims), x) for name, dims, x in parts})


def unpack_gold(tree: xr.DataTree) -> Gold:
    *design, grades = (tree["truth_gold"][name].to_numpy() for name in (*Design._fields, "gold"))
    return Gold(Design(*design), grades)
