"""From the tree of an older format to the current one. Nothing else knows of versions.

Each step turns what a format did differently into data: stored arrays, settings and notes. A new
layout adds a step to ``_STEPS``, and fixtures to the tests.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import logsumexp

from crowdgrade.data.metadata import is_constant
from crowdgrade.models.decisions import grade_values
from crowdgrade.models.truth import predictors as by
from crowdgrade.models.truth.spec import Parameters, TruthSpec
from crowdgrade.models.truth.terms import Intercept, LevelEffects, Prior, Scale, Terms
from crowdgrade.storage.legacy import OldGradeSlopes, OldRaterSlopes, OldSlopes
from crowdgrade.storage.truth_layout import pack_truth

_FORMAT_1 = (
    "This fit was saved in format 1. Its grades, probabilities and ranges are as saved. Its other "
    "intervals predate the correction for errors that raters share, and are too narrow. Refit."
)
# Format 3 named a term by its Python class, and its values by their fields.
_TAGS = {
    "Prior": "prior",
    "Scale": "scale",
    "Intercept": "intercept",
    "Factor": "effects",
    "Difference": "pair_effects",
    "Covariates": "covariates",
    "Slopes": "label_slopes",
    "Spread": "spread_slope",
    "Pulls": "grade_slopes",
    "GradeEffects": "grade_effects",
    "RaterPulls": "rater_votes",
    "Widths": "widths",
    "Verdicts": "judge_slopes",
    "Traits": "system_slopes",
}
_KEYS = {"freedom": "df", "deviation": "sd", "most": "upper", "traits": "values"}
_KEYS |= {"readings": "residuals", "commonness": "features"}


@dataclass
class _Contents:
    """A tree taken apart, to be changed in place."""

    groups: dict[str, xr.Dataset]
    settings: dict[str, Any]
    notes: dict[str, list[str]]
    first_version: int


def migrate(tree: xr.DataTree) -> xr.DataTree:
    """Return the tree as the current format has it. The given one is left as it is."""
    version = int(tree.attrs.get("crowdgrade_format", FORMAT_VERSION))
    if version >= FORMAT_VERSION:
        return tree
    groups = {name: node.to_dataset().copy() for name, node in tree.children.items()}
    texts = (json.loads(tree.attrs[name]) for name in ("settings", "notes"))
    fit = _Contents(groups, next(texts), next(texts), version)
    for step in _STEPS[version - 1 :]:
        step(fit)
    attrs = {"settings": json.dumps(fit.settings), "notes": json.dumps(fit.notes)}
    formats = {"crowdgrade_format": FORMAT_VERSION, "crowdgrade_first_format": version}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=tree.attrs | attrs | formats), **groups})


def _from_1(fit: _Contents) -> None:
    """Format 1 had only the crowd model, whose probabilities it averaged with others."""
    groups, consensus = fit.groups, fit.groups["consensus"]
    consensus["offset"] = 0 * consensus["precision"]
    consensus["reversed"] = consensus["offset"].astype(np.int8)
    fit.notes["fit"].append(_FORMAT_1)
    if (crowd := groups.get("posterior")) is None:
        return
    fit.settings["cautions"] = [_FORMAT_1]
    calibration, constants = groups["calibration"], groups["constant_data"]
    averaging = [name for name in ("support", "sharpness", "coefficients") if name in calibration]
    groups |= {"crowd_posterior": crowd, "model_average": calibration[averaging]}
    groups["calibration"] = calibration.drop_vars([*averaging, "reading"], errors="ignore")
    groups["estimates"]["confusion"] = crowd["confusion"].mean(["chain", "draw"], dtype=float)
    if "prevalence" in crowd:  # auto judged the raters under a weaker prior than its own
        shape = constants["confusion_shape"]
        constants["rater_prior"] = constants["prior_counts"] + shape / shape.sum("answer")

    # The stored log likelihood included the hinge and the gold.
    n_items, n_workers, n_grades = (constants.sizes[dim] for dim in ("item", "worker", "grade"))
    cells = constants["worker_code"] * n_grades + groups["observed_data"]["rating"]
    where = constants["item_code"].to_numpy(), cells.to_numpy()
    labels = sparse.csr_array((np.ones(len(cells)), where), (n_items, n_workers * n_grades))
    values = np.empty(crowd["true_grade"].shape, np.float32)
    confusion = crowd["confusion"].transpose(..., "answer", "grade").to_numpy()
    shares = np.asarray(crowd.get("prevalence", np.full(values.shape[:2], 1 / n_grades)))
    for s in np.ndindex(values.shape[:2]):
        logs = np.log(confusion[s].clip(1e-37), dtype=float).reshape(-1, n_grades)
        values[s] = logsumexp(labels @ logs + np.log(shares[s]), axis=1)
    groups["log_likelihood"] = crowd["true_grade"].copy(data=values).to_dataset(name="item_labels")


def _from_2(fit: _Contents) -> None:
    """Format 2 stored the second stage's constants and one matrix of coefficients, but no terms."""
    if "truth" in fit.settings or "truth_model" not in fit.groups:
        return
    old = {str(name): x.to_numpy()[()] for name, x in fit.groups["truth_model"].variables.items()}
    constants, posterior = fit.groups["constant_data"], fit.groups["posterior"]
    if "covariates" in constants:  # one that never varied could have a tiny unit
        constant = is_constant(constants["covariates"].to_numpy())
        old["units"] = np.where(np.r_[[False] * 5, constant], np.inf, old["units"])
    spec = _spec_2(old, {str(dim): index.tolist() for dim, index in posterior.indexes.items()})
    draws = spec.name(Parameters(old["coefficients"], old["trust"], old["group_scale"][:, None]))
    dims, coords = spec.terms.dims, {dim: posterior[dim] for dim in spec.terms.coords}
    group = xr.Dataset({n: (("sample", *dims.get(n, ())), x) for n, x in draws.items()}, coords)
    fit.groups["truth_model"] = pack_truth(spec, group)
    truth = "gold" if "truth_gold" in fit.groups else "prior"
    fit.settings |= {"truth": truth, "terms": [*spec.terms.places], "raters_at_hand": False}


def _spec_2(old: dict[str, Any], labels: dict[str, list[Any]]) -> TruthSpec:
    def along(dim: str) -> tuple[str, list[Any]]:
        return dim, labels.get(dim, [])

    centres, units, raters = old["centres"], old["units"][5:], old["raters"]
    log_spread, span = float(old["log_spread"]), len(labels["grade"]) - 1
    spread, group, rater = np.exp(log_spread), old["prior_group"] * span, old["prior_rater"]
    slope = Prior(old["prior_slope"], np.array([-0.05, 0.1, 0.1, 0.8, 0.1]), 3)
    logit_offset = Prior(old["prior_grade"] / 2, np.array([0.4, 0.0, 0.3, 2.5]))
    means, grade_features = old["group_means"], old["commonness"]
    location = [
        Intercept("shift", Prior(old["prior_shift"] * (spread + 0.05 * span), df=3)),
        OldSlopes("slope", slope, *along("reading"), centres=centres[:5], group_means=means),
        by.Covariates(
            "covariate_effect", Prior(group), *along("covariate"), centres=centres[5:], units=units
        ),
        OldRaterSlopes("rater_slope", Prior(rater / 2), *along("rater"), raters=raters),
        LevelEffects("group_effect", Prior(Scale("group_scale", group)), *along("group")),
    ]
    noise = [
        Intercept("log_noise", Prior(old["prior_noise"], np.log(1.35) + log_spread)),
        by.Spread("noise_slope", Prior(old["prior_noise"], 0.6), centre=log_spread),
    ]
    offsets = [
        OldGradeSlopes(
            "pull", logit_offset, *along("towards"), spread=spread, grade_features=grade_features
        ),
        by.GradeEffects("grade_effect", Prior(old["prior_grade"]), *along("grade")),
        by.RaterVotes("rater_pull", Prior(rater), *along("rater"), raters=raters),
    ]
    return TruthSpec(Terms(location), Terms(noise), Terms(offsets), float(old["prior_trust"]))


def _from_3(fit: _Contents) -> None:
    """Format 3 named terms as Python did, and knew three groupings by their variables' names."""

    def tagged(entry: dict[str, Any]) -> dict[str, Any]:
        if "kind" not in entry:
            return entry
        return {"tag": _TAGS[entry.pop("kind")]} | {_KEYS.get(k, k): x for k, x in entry.items()}

    empirical = {"log_noise", "log_width"} | (set() if "pairs" in fit.groups else {"shift"})
    for group in (group for group in fit.groups.values() if "terms" in group.attrs):
        blocks = json.loads(group.attrs["terms"], object_hook=tagged)
        for term in (term for block in blocks.values() for term in block):
            term["prior"]["empirical"] = term["name"] in empirical
        group.attrs["terms"] = json.dumps(blocks)

    constants, columns = fit.groups["constant_data"], fit.settings.get("columns", {})
    if "pairs" in fit.groups:
        columns = {"groups": ["system"]}
        if "prompt" in fit.groups["pairs"]:
            constants.coords["prompt"] = fit.groups["pairs"]["prompt"]
    for name in ("group", "prompt", "slice"):
        if (codes := constants.get(f"{name}_code")) is not None:
            codes.attrs = {"grouping": name, "column": ":".join(columns.get(f"{name}s", ()))}
            if name not in constants.coords:
                constants.coords[name] = np.arange(int(codes.max()) + 1)
                fit.settings["unnamed"] = [name]

    # Format 2 did not keep the gold that it learned from in the order of the items.
    gold, known = fit.groups.get("truth_gold"), constants["gold"].to_numpy() >= 0
    if fit.first_version == 3 and gold is not None and gold.sizes["used_item"] == known.sum():
        gold.coords["used_item"] = constants["item"].to_numpy()[known]

    # Some traces had the name of a table's quantity, but were only related to it.
    if (truth := fit.settings.get("truth")) in ("reference", "pairs"):
        monitor = fit.groups["truth_monitor"]
        mean = "win_probability[" if truth == "pairs" else "score_at_group_mean["
        names = {str(n): re.sub(r"^group_mean\[", mean, str(n)) for n in monitor}
        if "reliability" in names:
            names["reliability"] = "latent_reliability"
        fit.groups["truth_monitor"] = monitor.rename_vars(names)

    # Two grades that are words counted 1 and 2.
    scale = pd.Index(constants["grade"].to_numpy().tolist())
    if len(scale) == 2 and scale.dtype.kind not in "iuf" and "pairs" not in fit.groups:
        (low, high), posterior = (
            grade_values(scale).tolist(),
            fit.groups.get("posterior", xr.Dataset()),
        )
        for name in {"score", "group_mean"} & {*posterior}:
            posterior[name] = low + (posterior[name] - 1) * (high - low)


_STEPS = (_from_1, _from_2, _from_3)
FORMAT_VERSION = len(_STEPS) + 1
