"""What more ratings of single items would do to the groups' means."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import spaced
from crowdgrade.results.allocation import SamplingFrame, covariance_of, of_differences

if TYPE_CHECKING:
    from crowdgrade.results.item_fit import ItemFit

_SOME_ITEMS, _TINY = 500, 1e-12


def item_frame(fit: ItemFit) -> SamplingFrame:
    """Without groups, all the items are one."""
    rows, is_open, strata = [], ~fit.rated | (fit.label_noise > 0), fit.strata
    for code in range(max(fit.n_groups, 1)):
        left = np.flatnonzero((own := strata == code) & is_open)
        truths = fit.truths(left[spaced(len(left), _SOME_ITEMS)])
        variance = np.mean((truths - truths.mean(axis=0)).var(axis=1)) if len(left) else 0.0
        rows.append((len(left), len(left) / own.sum(), variance))
    metadata = fit.record.metadata.regrouped(strata)
    reported = fit.group_draws if fit.n_groups else fit.by_group(metadata, fit.generalizes)
    at_hand = fit.by_group(metadata, False).means if fit.generalizes else reported.means
    covariances = covariance_of(at_hand), covariance_of(reported.means - at_hand)
    size, share, variances = np.array(rows).T
    return SamplingFrame(
        *covariances, fit.rater_covariance(), size, share, variances, fit.label_noise
    )


def group_widths(fit: ItemFit, n: Floats, panel: float = 1) -> dict[str, float]:
    """Forecast the mean widths for groups and for differences, with ``n`` more ratings of each.

    ``panel`` multiplies the number of raters.
    """
    frame = fit.sampling_frame.with_new_raters(panel)
    before, after = frame.after(0 * n), frame.after(n)
    left = {"group_mean": (fit.groups, (after + _TINY).diagonal() / (before + _TINY).diagonal())}
    if len(fit.contrasts):
        ratios = (of_differences(after) + _TINY) / (of_differences(before) + _TINY)
        left["difference"] = fit.contrasts, ratios[fit.group_draws.pairs]
    return {
        name: float(np.mean((table["upper"] - table["lower"]) * np.sqrt(share.clip(0, 1))))
        for name, (table, share) in left.items()
    }
