"""The Bayesian models: sample the crowd model, then average and calibrate its posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import fix_grades, for_workers, per_item, spaced
from crowdgrade.inference.conditionals import Conditionals, short_run
from crowdgrade.inference.diagnosis import Diagnosis, diagnose_chains, labels_switched
from crowdgrade.inference.prediction import mean_votes, posterior_probabilities
from crowdgrade.methods import layout
from crowdgrade.methods.draws import Draws, given_grades
from crowdgrade.methods.interface import Extras, Method, Outcome, Request
from crowdgrade.methods.layout import Record
from crowdgrade.methods.sampling import plan_run, sample_crowd
from crowdgrade.methods.variants import Variant, auto_variant, paper_variant
from crowdgrade.models.calibration import Readings, calibrate, without_gold
from crowdgrade.models.crowd import boundaries
from crowdgrade.models.crowd.spec import CrowdSpec

_RESAMPLES = 100
_MOST_WORKER_DRAWS = 500
_MOST_ITEMS = 10_000
_FOLDS = 3
_FOLD_DRAWS = 60
_FALLBACK = (
    "These labels do not pin down the grades of {}, whose prior is flat. So the probabilities come "
    "from each item's weighted mean label. The default model, auto, suits such data."
)


@dataclass(frozen=True)
class Bayesian(Method):
    """A variant of the crowd model. ``weights`` counts a worker's free weights, given K."""

    set_up: Callable[[Request], Variant]
    weights: Callable[[int], int]

    def check(self, request: Request) -> None:
        plan_run(request, self.weights(len(request.ratings.scale)))

    def specify(self, request: Request) -> CrowdSpec:
        return self.set_up(request).spec

    def fit(self, request: Request, rng: np.random.Generator) -> Outcome:
        variant = self.set_up(request)
        spec, known = variant.spec, variant.spec.gold >= 0
        groups, used = sample_crowd(spec, request, self.weights(len(spec.ratings.scale)), rng)
        posterior = groups["chains"]["probabilities"].to_numpy().mean(axis=0, dtype=float)
        posterior /= posterior.sum(axis=1, keepdims=True)

        trust, notes = variant.trust, []
        if trust == 1 and _loose_from_labels(spec.ratings, posterior):
            trust, notes = 0.0, [_FALLBACK.format(variant.kind)]
        calibration, checked = without_gold(trust), None
        if known.any():
            held_out = held_out_readings(variant, rng, used["boundaries"])
            calibration, checked = calibrate(trust, held_out, spec.gold[known], rng)
        reported = calibration.apply(Readings(posterior, *variant.consensus.read(spec.ratings)))

        groups |= {
            "estimates": layout.pack_estimates(fix_grades(reported, spec.gold), posterior),
            "consensus": layout.pack_consensus(variant.consensus),
            "calibration": layout.pack_calibration(calibration, checked),
        }
        return Outcome(groups, variant.settings | used, tuple(notes))

    def predict(self, record: Record, ratings: Ratings, known: Ints) -> tuple[Floats, Floats]:
        posterior = posterior_probabilities(*_parameters(record), ratings, known)
        consensus = layout.unpack_consensus(record.tree)
        consensus = replace(consensus, precision=for_workers(consensus.precision, known))
        readings = Readings(posterior, *consensus.read(ratings))
        return layout.unpack_calibration(record.tree).apply(readings), posterior

    def count_parameters(self, record: Record) -> int:
        posterior, constants = _parameters(record)
        draw = posterior.isel(chain=0, draw=0)
        weights = [
            g[n] for g in (draw, constants) for n in ("worker_weight", "vote_weight") if n in g
        ]
        # Along these dimensions the values sum to one or have unit length.
        tied = {"confusion": "answer", "prevalence": "grade", "label_score": "answer"}
        free = [draw[name][{dim: slice(-1)}] for name, dim in tied.items() if name in draw]
        return sum(values.size for values in weights + free)

    def draws(self, record: Record) -> Draws:
        posterior = record.tree["posterior"]
        arrays = (posterior[n].to_numpy() for n in ("true_grade", "grade_share", "confusion"))
        return Draws(*(array.reshape(-1, *array.shape[2:]) for array in arrays))

    def diagnose(self, record: Record) -> Diagnosis:
        chains = record.tree["chains"]["probabilities"].to_numpy()
        return diagnose_chains(record.ratings, record.tree["monitor"].to_dataset(), chains)

    def cautions(self, record: Record) -> list[str]:
        raw = (
            f"{record.settings['model']} reports its raw posterior, which is known to be "
            "overconfident on real data. Add gold, or use the default model, auto, for "
            "probabilities to act on."
        )
        return [] if (record.gold >= 0).any() else [raw]

    def share_errors(self, record: Record, rng: np.random.Generator) -> Floats:
        """Add doubt about the calibration to the posterior's, less that of independent items."""
        tree, posterior = record.tree, record.model_probabilities
        independent = (posterior * (1 - posterior)).sum(axis=0) / len(posterior) ** 2
        total = tree["monitor"]["grade_share"].to_numpy().var(axis=(0, 1))
        errors = rng.normal(0, np.sqrt((total - independent).clip(0)), (_RESAMPLES, len(total)))
        if len(free := np.flatnonzero(record.gold < 0)):
            readings = Readings(posterior, *layout.unpack_consensus(tree).read(record.ratings))
            readings = readings.take(free[spaced(len(free), _MOST_ITEMS)])
            fitted = layout.unpack_calibration(tree)
            shares = np.array([fitted.resample(rng).apply(readings).mean(axis=0) for _ in errors])
            errors += (shares - shares.mean(axis=0)) * len(free) / len(posterior)
        return errors

    def extras(self, record: Record) -> Extras:
        tree, held_out = record.tree, record.tree["calibration"].get("held_out")
        return Extras(
            tree["monitor"].to_dataset(),
            tree["tuning"].to_dataset() if "tuning" in tree else None,
            mean_votes(*_parameters(record)),
            tree["log_likelihood"].to_dataset()["item_labels"],
            None if held_out is None else np.asarray(held_out),
        )


class Auto(Bayesian):
    """The default, whose posterior is never reported raw."""

    grade_by = "median"

    def cautions(self, record: Record) -> list[str]:
        return []

    def worker_draws(self, record: Record, draws: Draws) -> Draws:
        """Cut the shared prior to one label a row: it would hide the workers who stand out."""
        shape = record.tree["constant_data"]["confusion_shape"].to_numpy()
        prior = shape / shape.sum(axis=1, keepdims=True) + record.prior_counts
        grades = draws.grades[spaced(len(draws.grades), _MOST_WORKER_DRAWS)]
        return given_grades(record.ratings, grades, prior, np.random.default_rng(0))


AUTO = Auto(auto_variant, lambda k: 0)
RANK1 = Bayesian(partial(paper_variant, boundaries.rank1), lambda k: k)
FULL_RANK = Bayesian(partial(paper_variant, boundaries.full_rank), lambda k: k**2)
DAWID_SKENE = Bayesian(partial(paper_variant, lambda ratings: ()), lambda k: 0)


def _parameters(record: Record) -> tuple[xr.Dataset, xr.Dataset]:
    return record.tree["posterior"].to_dataset(), record.tree["constant_data"].to_dataset()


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
