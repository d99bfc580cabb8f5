"""The ``posterior`` group: the draws behind every table, labelled for ArviZ."""

from typing import Any

import xarray as xr

from crowdgrade.methods.draws import DIMS, Draws, further_shares, group_draws
from crowdgrade.methods.interface import Request
from crowdgrade.storage.layout import plain


def pack_posterior(
    chains: xr.Dataset, draws: Draws, truth: xr.Dataset, request: Request
) -> xr.Dataset:
    """Put the ``draws`` in place of the crowd model's, with the second stage's pooled variables."""
    values: dict[Any, Any] = dict(zip(Draws._fields, zip(DIMS, draws, strict=True), strict=True))
    values |= {name: (x.dims[1:], x.to_numpy()) for name, x in truth.items()}
    chains = chains.assign_coords({d: x for d, x in truth.coords.items() if d not in chains.dims})
    metadata, scale = request.metadata, request.ratings.scale
    if truth.data_vars and "prevalence" in chains:  # among further items, by the true grades
        shares = further_shares(draws.true_grade, len(scale), metadata.prompt)
        values["prevalence"] = (("grade",), shares)
    if metadata.group_names is not None:
        groups = group_draws(draws.true_grade, scale, metadata, request.settings.generalize)
        values["group_mean"] = (("group",), groups.means)
        chains = chains.assign_coords(group=plain(metadata.group_names))
    shape, n = (chains.sizes["chain"], chains.sizes["draw"]), len(draws.true_grade)
    return chains.assign(
        {
            name: (("chain", "draw", *dims), x[:n].reshape(*shape, *x.shape[1:]))
            for name, (dims, x) in values.items()
        }
    )
