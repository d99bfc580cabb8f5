"""Reading a fit of format 2, which did not say what kind it was or which terms it had.

Its second stage is described here as it was then, so that it predicts as it did.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import is_constant
from crowdgrade.models.truth import predictors as by
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.spec import Parameters, TruthSpec
from crowdgrade.models.truth.terms import Factor, Intercept, Prior, Scale, Term, Terms
from crowdgrade.storage.truth_layout import pack_truth


@dataclass(frozen=True, eq=False, kw_only=True)
class OldSlopes(Term):
    """With one slope within and between groups, and a third on the plain mean label."""

    centres: Floats
    group_means: Floats

    def columns(self, features: Features, items: Ints) -> Floats:
        labels = features.labels(items)
        plain = labels.tally(labels.grade * labels.voice**2) - features.mean[items]
        columns = np.insert(by.read(features, items, self.group_means), 2, plain, axis=1)
        return np.nan_to_num(columns - self.centres)


class OldPulls(by.Pulls):
    """With a second pull, by each grade's share of the item's labels."""

    def columns(self, features: Features, items: Ints) -> Floats:
        labels = features.labels(items)
        votes = labels.tally(labels.voice**2, (labels.grade, features.n_grades))
        return np.insert(super().columns(features, items), 1, votes, axis=2)


@dataclass(frozen=True, eq=False, kw_only=True)
class OldRaterSlopes(Term):
    """On each rater's label, less what the consensus and their offset predict."""

    raters: Ints

    def columns(self, features: Features, items: Ints) -> Floats:
        labels, expected = features.labels(items), features.mean[items] - features.lean[items]
        residual = labels.grade - features.consensus.offset[labels.worker] - expected[labels.row]
        rater = features.among(self.raters, labels.worker)
        return labels.tally(residual * labels.voice, rater)[:, :-1]


def upgraded(tree: xr.DataTree) -> xr.DataTree:
    """Return the tree as a new fit would have it. The given one, which may be saved, is kept."""
    settings = json.loads(tree.attrs["settings"])
    if "truth" in settings or "truth_model" not in tree:
        return tree
    old = {str(name): x.to_numpy()[()] for name, x in tree["truth_model"].variables.items()}
    if "covariates" in tree["constant_data"]:  # one that never varied could have a tiny unit
        constant = is_constant(tree["constant_data"]["covariates"].to_numpy())
        old["units"] = np.where(np.r_[[False] * 5, constant], np.inf, old["units"])
    posterior = tree["posterior"].to_dataset()
    spec = _spec(old, {str(dim): index.tolist() for dim, index in posterior.indexes.items()})
    draws = spec.name(Parameters(old["coefficients"], old["trust"], old["group_scale"][:, None]))
    dims, coords = spec.terms.dims, {dim: posterior[dim] for dim in spec.terms.coords}
    group = xr.Dataset({n: (("sample", *dims.get(n, ())), x) for n, x in draws.items()}, coords)

    tree, truth = tree.copy(), "gold" if "truth_gold" in tree else "prior"
    tree["truth_model"] = xr.DataTree(pack_truth(spec, group))
    tree.attrs["settings"] = json.dumps(settings | {"truth": truth, "terms": [*spec.terms.places]})
    return tree


def _spec(old: dict[str, Any], labels: dict[str, list[Any]]) -> TruthSpec:
    def along(dim: str) -> tuple[str, list[Any]]:
        return dim, labels.get(dim, [])

    centres, units, raters = old["centres"], old["units"][5:], old["raters"]
    log_spread, span = float(old["log_spread"]), len(labels["grade"]) - 1
    spread, group, rater = np.exp(log_spread), old["prior_group"] * span, old["prior_rater"]
    slope = Prior(old["prior_slope"], np.array([-0.05, 0.1, 0.1, 0.8, 0.1]), 3)
    pull = Prior(old["prior_grade"] / 2, np.array([0.4, 0.0, 0.3, 2.5]))
    means, commonness = old["group_means"], old["commonness"]
    location = [
        Intercept("shift", Prior(old["prior_shift"] * (spread + 0.05 * span), freedom=3)),
        OldSlopes("slope", slope, *along("reading"), centres=centres[:5], group_means=means),
        by.Covariates(
            "covariate_effect", Prior(group), *along("covariate"), centres=centres[5:], units=units
        ),
        OldRaterSlopes("rater_slope", Prior(rater / 2), *along("rater"), raters=raters),
        Factor("group_effect", Prior(Scale("group_scale", group)), *along("group")),
    ]
    noise = [
        Intercept("log_noise", Prior(old["prior_noise"], np.log(1.35) + log_spread)),
        by.Spread("noise_slope", Prior(old["prior_noise"], 0.6), centre=log_spread),
    ]
    pulls = [
        OldPulls("pull", pull, *along("towards"), spread=spread, commonness=commonness),
        by.GradeEffects("grade_effect", Prior(old["prior_grade"]), *along("grade")),
        by.RaterPulls("rater_pull", Prior(rater), *along("rater"), raters=raters),
    ]
    return TruthSpec(Terms(location), Terms(noise), Terms(pulls), float(old["prior_trust"]))
