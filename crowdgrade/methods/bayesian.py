"""Fitting each kind of model, to the groups of its DataTree."""

from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item
from crowdgrade.inference.conditionals import Conditionals, short_run
from crowdgrade.inference.diagnosis import labels_switched
from crowdgrade.inference.schedule import Schedule
from crowdgrade.methods import layout
from crowdgrade.methods.baselines import fit_baseline
from crowdgrade.methods.baselines.shared import fix_grades
from crowdgrade.methods.variants import Variant
from crowdgrade.models.calibration import Readings, calibrate, without_gold
from crowdgrade.models.consensus import fit_consensus

_FOLDS = 3
_FOLD_DRAWS = 60
_FALLBACK = (
    "These labels do not pin down the grades of {}, whose prior is flat. So the probabilities come "
    "from each item's weighted mean label. The default model, auto, suits such data."
)


def estimate_bayesian(
    variant: Variant, schedule: Schedule, rng: np.random.Generator, **sampler: Any
) -> tuple[dict[str, xr.Dataset], list[str]]:
    """Sample a model, then average and calibrate its posterior. Also return notes for the user."""
    from crowdgrade.inference.running import run_chains  # baselines need not wait for PyMC

    spec, known = variant.spec, variant.spec.gold >= 0
    groups, concentrations = run_chains(spec, schedule, rng, **sampler)
    posterior = groups["chains"]["probabilities"].to_numpy().mean(axis=0, dtype=float)
    posterior /= posterior.sum(axis=1, keepdims=True)

    trust, notes = variant.trust, []
    if trust == 1 and _loose_from_labels(spec.ratings, posterior):
        trust, notes = 0.0, [_FALLBACK.format(variant.kind)]
    calibration, checked = without_gold(trust), None
    if known.any():
        held_out = held_out_readings(variant, rng, sampler["boundaries"])
        calibration, checked = calibrate(trust, held_out, spec.gold[known], rng)
    probabilities = calibration.apply(Readings(posterior, *variant.consensus.read(spec.ratings)))

    groups |= layout.pack_ratings(spec.ratings, spec.gold, spec.prior_counts)
    groups["constant_data"].update(layout.pack_constants(spec, concentrations))
    groups |= {
        "estimates": layout.pack_estimates(fix_grades(probabilities, spec.gold), posterior),
        "consensus": layout.pack_consensus(variant.consensus),
        "calibration": layout.pack_calibration(calibration, checked),
    }
    return groups, notes


def _loose_from_labels(ratings: Ratings, posterior: Floats) -> bool:
    """A flat prior fits any renaming of the grades as well. Only overlapping labels hold one."""
    return float(np.median(per_item(ratings))) < 2 or labels_switched(ratings, posterior)


def held_out_readings(
    variant: Variant, rng: np.random.Generator, boundaries: str = "sample"
) -> Readings:
    """Read each gold item from a short fit that knows other gold items' grades, but not its own.

    These fits leave α and β untuned, because their tuned values have seen all of the gold.
    """
    gold, ratings = variant.spec.gold, variant.spec.ratings
    known = np.flatnonzero(gold >= 0)
    shape = (len(known), len(ratings.scale))
    held_out = Readings(np.empty(shape), np.empty(len(known)), np.empty(shape))
    folds = np.array_split(rng.permutation(len(known)), min(_FOLDS, len(known)))
    for fold, stream in zip(folds, rng.spawn(len(folds)), strict=True):
        rest = gold.copy()
        rest[known[fold]] = -1
        blind = variant.with_gold(rest)
        posterior = short_run(Conditionals(blind.spec, boundaries), stream, _FOLD_DRAWS)
        readings = Readings(posterior, *blind.consensus.read(ratings)).take(known[fold])
        for whole, part in zip(held_out, readings, strict=True):
            whole[fold] = part
    return held_out


def estimate_baseline(
    name: str, ratings: Ratings, gold: Ints, no_counts: Floats, rng: np.random.Generator
) -> tuple[dict[str, xr.Dataset], bool]:
    """Run a baseline, whose probabilities are reported as they are. Also say if it converged."""
    estimate = fit_baseline(name, ratings, gold, rng)
    groups = layout.pack_ratings(ratings, gold, no_counts) | {
        "estimates": layout.pack_estimates(estimate.probabilities, estimate.probabilities),
        "consensus": layout.pack_consensus(fit_consensus(ratings, gold, no_counts)),
        "calibration": layout.pack_calibration(without_gold(trust=1.0), None),
        "baseline": estimate.parameters,
    }
    return groups, bool(estimate.converged)
