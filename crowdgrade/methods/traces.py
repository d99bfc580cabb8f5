"""From a trace that a user has sampled to the outcome of a fit."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.data.ratings import coordinates
from crowdgrade.data.wording import count, some
from crowdgrade.errors import InputError
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.inference.recorder import record_points
from crowdgrade.methods.bayesian import Bayesian
from crowdgrade.methods.draws import Draws
from crowdgrade.methods.interface import Outcome, Request
from crowdgrade.methods.registry import find_method
from crowdgrade.models.crowd.extension import added_terms, origin_of, replaced
from crowdgrade.models.crowd.spec import CrowdSpec, Point
from crowdgrade.storage import layout

_MOST_MONITORED = 100  # elements of one added variable


def read_trace(model: Any, trace: Any) -> tuple[Request, Outcome]:
    """Record a trace's points as if our own chains had drawn them, and finish as a fit does."""
    (spec, request, ours), changed = origin_of(model), replaced(model)
    method = find_method(request.settings.model)
    assert isinstance(method, Bayesian)
    posterior = _checked_posterior(model, trace)
    chains = (_points(spec, posterior.isel(chain=c)) for c in range(posterior.sizes["chain"]))
    groups = record_points(Conditionals(spec), chains)
    groups |= layout.pack_ratings(spec.ratings, spec.gold, spec.prior_counts)
    concentrations = spec.concentrations()
    concentrations |= {x.name: x.eval() for x in model.data_vars if x.name in concentrations}
    groups["constant_data"].update(layout.pack_constants(spec, concentrations))

    if (terms := added_terms(model)) or changed:
        # The crowd model's conditionals know nothing of the added terms, so count the draws.
        grades, probabilities = (
            posterior["true_grade"].to_numpy(),
            groups["chains"]["probabilities"],
        )
        for grade in range(len(spec.ratings.scale)):
            probabilities[..., grade] = (grades == grade).mean(axis=1)
    added = _added_variables(posterior, ours)
    small = [n for n, x in added.items() if x.ndim <= 3 and x[0, 0].size <= _MOST_MONITORED]
    groups["monitor"].update(added[small].astype(float))

    variant, rng = method.set_up(request), np.random.default_rng(request.settings.random_seed)
    outcome = method.finish(variant, groups, request, rng)
    outcome.groups["posterior"] = outcome.groups["posterior"].assign(added.data_vars)
    settings = {
        "chains": posterior.sizes["chain"],
        "draws": posterior.sizes["draw"],
        "boundaries": "sample",
        "adapt": 0,
        "added": [term.name for term in terms],
        "replaced": changed,
    }
    notes = (*outcome.notes, *_divergences(trace))
    return request, Outcome(outcome.groups, variant.settings | settings | outcome.settings, notes)


def _needed(spec: CrowdSpec) -> list[str]:
    shared = ["prevalence"] * spec.shared_prevalence
    return ["true_grade", "confusion", *shared, *(f.variable for f in spec.free_factors)]


def _checked_posterior(model: Any, trace: Any) -> xr.Dataset:
    spec = origin_of(model).spec
    if not hasattr(trace, "posterior"):
        raise InputError("The trace has no posterior. Pass what pm.sample returned.")
    group = trace.posterior
    posterior = group.to_dataset() if isinstance(group, xr.DataTree) else group
    for name in set(_needed(spec)) & {x.name for x in model.data_vars}:  # replaced by a constant
        constant = xr.DataArray(model[name].eval(), dims=model.named_vars_to_dims[name])
        draws = {dim: posterior.sizes[dim] for dim in ("chain", "draw")}
        posterior = posterior.assign({name: constant.expand_dims(draws).copy()})
    if missing := [name for name in _needed(spec) if name not in posterior]:
        raise InputError(f"The trace lacks {some(missing)}. Add them to pm.sample's var_names.")
    for dim, labels in coordinates(spec.ratings).items():
        if [*map(str, posterior.indexes.get(dim, labels))] != [*map(str, labels)]:
            raise InputError(f"The trace is not from this model: its {dim}s differ.")
    return posterior.transpose("chain", "draw", ...)


def _points(spec: CrowdSpec, chain: xr.Dataset) -> Iterator[Point]:
    values = {name: chain[name].to_numpy() for name in _needed(spec)}
    for draw in range(chain.sizes["draw"]):
        yield {name: array[draw] for name, array in values.items()}


def _added_variables(posterior: xr.Dataset, ours: Container[Any]) -> xr.Dataset:
    """Return the user's own variables, without the coordinates that the fit supplies."""
    added = posterior[[name for name in posterior.data_vars if name not in ours]]
    if taken := set(added) & {*Draws._fields, "label_accuracy", "log_density", "boundary_norm"}:
        raise InputError(f"A fit has its own {some(sorted(map(str, taken)))}. Rename yours.")
    dims = ("chain", "draw", "item", "worker", "grade", "answer", "boundary")
    return added.drop_vars(dims, errors="ignore")


def _divergences(trace: Any) -> tuple[str, ...]:
    stats = getattr(trace, "sample_stats", {})
    if "diverging" not in stats or not (n := int(stats["diverging"].sum())):
        return ()
    return (f"NUTS had {count(n, 'divergence')}, so the added variables may be biased.",)
