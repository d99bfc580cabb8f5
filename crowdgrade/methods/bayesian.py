"""The Bayesian models: a variant of the crowd model, and then the model of the true grade."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import fix_grades, per_item, spaced
from crowdgrade.inference.diagnosis import (
    Diagnosis,
    diagnose_chains,
    labels_switched,
    scalar_traces,
)
from crowdgrade.inference.imputation import impute
from crowdgrade.inference.prediction import mean_votes, posterior_probabilities
from crowdgrade.methods import second_stage
from crowdgrade.methods.cross_fit import CrossFit
from crowdgrade.methods.draws import (
    DIMS,
    Draws,
    from_confusion,
    from_grades,
    from_true_grades,
    further_shares,
    group_draws,
    pooled,
)
from crowdgrade.methods.exact_gold import ExactStage
from crowdgrade.methods.interface import Method, Outcome, Outputs, Request
from crowdgrade.methods.sampling import plan_run, sample_crowd
from crowdgrade.methods.variants import Variant, auto_variant, paper_variant
from crowdgrade.models.crowd import boundaries
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.models.truth.default import specify
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.priors import LEAST_SCALE
from crowdgrade.models.truth.spec import TruthSpec
from crowdgrade.storage import layout, legacy, truth_layout
from crowdgrade.storage.layout import Record

_FEWEST_DRAWS = 400  # behind each item's probabilities, while items × draws stays under:
_MOST_CELLS = 2e7
_LATE_DRAWS = 500
_ENOUGH_GROUPS, _SMALL_SHARE = 4, 0.25  # with gold, and their share of the items
_FALLBACK = (
    "These labels do not pin down the grades of {}, so its posterior is set aside. Every table "
    "comes from each item's weighted mean label instead. The default model, auto, suits such data, "
    "as does priors='ordinal'."
)


@dataclass(frozen=True)
class Bayesian(Method):
    """A variant of the crowd model. ``weights`` counts a worker's free weights, given K."""

    set_up: Callable[[Request], Variant]
    weights: Callable[[int], int]
    grade_by: str = "mode"

    def check(self, request: Request) -> None:
        plan_run(request, self.weights(len(request.ratings.scale)))

    def specify(self, request: Request) -> CrowdSpec:
        return self.set_up(request).spec

    def fit(self, request: Request, rng: np.random.Generator) -> Outcome:
        variant, weights = self.set_up(request), self.weights(len(request.ratings.scale))
        later = rng.spawn(1)[0]  # so that the check on gold cannot depend on how the chains ran
        groups, settings = sample_crowd(variant.spec, request, weights, rng)
        outcome = self.finish(variant, groups, request, later)
        return outcome._replace(settings=variant.settings | settings | outcome.settings)

    def finish(
        self,
        variant: Variant,
        groups: dict[str, xr.Dataset],
        request: Request,
        rng: np.random.Generator,
    ) -> Outcome:
        """Go from the crowd model's chains to the true grades."""
        ratings, chains = request.ratings, groups["posterior"]
        crowd = groups["chains"]["probabilities"].to_numpy().mean(axis=0, dtype=float)
        crowd /= crowd.sum(axis=1, keepdims=True)
        fallback = np.ptp(variant.spec.confusion_shape) == 0 and _loose_from_labels(
            variant.consensus.upright(ratings), crowd
        )
        if variant.selection == "random":
            truth = "gold"
        elif variant.raw and not fallback and variant.truth_priors.trust is None:
            truth = "crowd"  # the paper's models, as the paper has them
        else:
            truth = "prior"

        if truth == "crowd":
            graded = _Graded(crowd, _crowd_draws(chains), xr.Dataset(), {}, {})
        else:
            posterior, grades = None if fallback else crowd, pooled(chains["true_grade"])
            graded = _second_stage(variant, request, posterior, grades, rng)
        groups = groups | graded.groups
        groups |= {
            "crowd_posterior": chains,
            "consensus": layout.pack_consensus(variant.consensus),
            "posterior": _pack_posterior(chains, graded.draws, graded.variables, request),
            "estimates": layout.pack_estimates(
                fix_grades(graded.probabilities, request.gold), crowd
            ),
        }
        settings = {"gold_selection": variant.selection, "fallback": bool(fallback), "truth": truth}
        notes = (*variant.notes, *[_FALLBACK.format(variant.kind)] * bool(fallback))
        return Outcome(groups, {n: x for n, x in settings.items() if x} | graded.settings, notes)

    def predict(
        self, record: Record, ratings: Ratings, known: Ints, metadata: ItemMetadata
    ) -> Floats:
        tree, rng = record.tree, np.random.default_rng(0)
        consensus = layout.unpack_consensus(tree).for_workers(known)
        crowd = posterior_probabilities(*_parameters(record), ratings, known)
        if "model_average" in tree:
            stored = tree["model_average"].to_dataset()
            return legacy.model_average(stored, crowd, *consensus.read(ratings))
        if record.truth == "crowd":
            return crowd
        features = Features(ratings, None if record.fallback else crowd, consensus, metadata, known)
        spec, draws = truth_layout.unpack_truth(tree)
        return impute(features, *spec.opened(draws, rng), rng)[0]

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

    def crowd_draws(self, record: Record) -> Draws:
        return _crowd_draws(record.tree["crowd_posterior"].to_dataset())

    def draws(self, record: Record) -> Draws:
        """A fit that stored no figures of its raters gets them now, under any ``rater_prior``."""
        posterior, constants = record.tree["posterior"].to_dataset(), record.tree["constant_data"]
        if "accuracy" in posterior:
            return Draws(*(pooled(posterior[name]) for name in Draws._fields))
        draws = _crowd_draws(posterior)
        if "rater_prior" in constants:
            grades = draws.true_grade[spaced(len(draws.true_grade), _LATE_DRAWS)]
            prior = constants["rater_prior"].to_numpy()
            draws = from_grades(record.ratings, grades, prior, np.random.default_rng(0))
        return draws.centred(record.probabilities)

    def diagnose(self, record: Record) -> Diagnosis:
        chains = record.tree["chains"]["probabilities"].to_numpy()
        ratings = layout.unpack_consensus(record.tree).upright(record.ratings)
        monitor = record.tree["monitor"].to_dataset()
        crowd = diagnose_chains(ratings, monitor, chains, record.settings.get("priors"))
        if record.truth != "gold":  # any draws come straight from the prior
            return crowd
        stage = second_stage.diagnose(record.tree["truth_monitor"].to_dataset())
        summary = pd.concat([crowd.summary, stage.summary])
        return replace(crowd, problems=crowd.problems + stage.problems, summary=summary)

    def cautions(self, record: Record) -> list[str]:
        model = record.settings["model"]
        if "cautions" in record.settings:
            return record.settings["cautions"]
        if record.fallback:
            return [_FALLBACK.format(model)]
        raw = (
            f"{model} reports its raw posterior, which is known to be overconfident on real data: "
            "its intervals are too narrow. Add random gold, or use the default model, auto, for "
            "figures to act on."
        )
        return [raw] if record.truth == "crowd" else []

    def outputs(self, record: Record) -> Outputs:
        tree, calibration = record.tree, record.tree["calibration"].to_dataset()
        crowd = Outputs(
            scalar_traces(tree["monitor"].to_dataset()),
            tree["tuning"].to_dataset() if "tuning" in tree else None,
            mean_votes(*_parameters(record)),
            tree["log_likelihood"].to_dataset()["item_labels"],
            held_out=calibration["held_out"].to_numpy() if "held_out" in calibration else None,
            level=float(calibration["level"]),
            models_shared_error=record.truth != "crowd",
        )
        if record.truth != "gold":
            return crowd
        monitor = second_stage.summaries(tree["truth_monitor"].to_dataset())
        return crowd._replace(
            traces=(crowd.traces or {}) | scalar_traces(monitor),
            gold_means=np.array([tree["truth_gold"][name] for name in ("mean", "gold")]),
        )

    def declare_truth(self, record: Record) -> Any:
        if record.truth == "crowd":
            return super().declare_truth(record)
        gold = truth_layout.unpack_gold(record.tree) if record.truth == "gold" else None
        spec = truth_layout.unpack_truth(record.tree)[0]
        return ExactStage(features_of(record), spec, gold).declare()

    def declare_items(self, record: Record, model: Any, items: Ints) -> None:
        from crowdgrade.models.truth.declaration import declare_items

        spec = truth_layout.unpack_truth(record.tree)[0]
        with model:
            model.add_coord("item", layout.plain(record.ratings.items[items]))
            declare_items(spec, spec.design(features_of(record), items), record.gold[items])


def _parameters(record: Record) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the crowd model's draws and its constants."""
    return record.tree["crowd_posterior"].to_dataset(), record.tree["constant_data"].to_dataset()


def _crowd_draws(posterior: xr.Dataset) -> Draws:
    return from_confusion(*(pooled(posterior[name]) for name in Draws._fields[:3]))


def features_of(record: Record) -> Features:
    """Return the features of a fit's items."""
    crowd = None if record.fallback else record.model_probabilities
    return Features(record.ratings, crowd, layout.unpack_consensus(record.tree), record.metadata)


class _Graded(NamedTuple):
    """The true grades, with the second stage's pooled variables and what to record of it."""

    probabilities: Floats
    draws: Draws
    variables: xr.Dataset
    groups: dict[str, xr.Dataset]
    settings: dict[str, Any]


def _truth_model(
    variant: Variant, metadata: ItemMetadata, fallback: bool
) -> Callable[[Features], TruthSpec]:
    """Settle what the model of the true grade takes from the variant, and not from the labels."""
    group, priors, random = metadata.group, variant.truth_priors, variant.selection == "random"
    seen = np.empty(0) if group is None else np.unique(group[variant.spec.gold >= 0])
    # Gold in one group alone cannot measure differential bias, so typical raters' priors serve.
    differential_bias = random and len(seen) > 1
    # The crowd model knows nothing of groups, so any weight on it lets one escape its own gold.
    trust = 0.0 if fallback else priors.trust or variant.trust * (not differential_bias)
    few = len(seen) / _ENOUGH_GROUPS
    if random and group is not None and few < 1 and np.isin(group, seen).mean() < _SMALL_SHARE:
        # A few groups among many may be peculiar: let them move their own terms, not the shared.
        shared = ("slope", "noise", "grade", "rater")
        narrow = {name: max(getattr(priors, name) * few, LEAST_SCALE) for name in shared}
        priors, differential_bias = replace(priors, **narrow), True
    return partial(specify, priors=priors, trust=trust, differential_bias=differential_bias)


def _second_stage(
    variant: Variant, request: Request, crowd: Floats | None, grades: Ints, rng: np.random.Generator
) -> _Graded:
    """Sample the true grades given the ``crowd`` model's posterior, unless that is set aside.

    This is a cut posterior: nothing here updates the crowd model or its ``grades``.
    """
    ratings, gold = request.ratings, request.gold
    features = Features(ratings, crowd, variant.consensus, request.metadata)
    model = _truth_model(variant, request.metadata, crowd is None)
    spec = model(features)
    n = max(len(grades), min(_FEWEST_DRAWS, int(_MOST_CELLS / len(gold))))
    groups = {}
    if variant.selection == "random":
        boundaries = None if crowd is None else request.settings.boundaries
        folds = CrossFit(variant, request.metadata, boundaries, rng)
        (sampling, checking), seen = rng.spawn(2), folds.training(spec)
        with ThreadPoolExecutor(1) as beside:
            check = beside.submit(folds.check, model, checking)
            if request.settings.cores == 1:
                check.result()
            chains = ExactStage(features, spec, seen).sample(sampling, least=n)
        variables = chains.pooled(n, len(grades))
        used = ratings.items[np.sort(np.concatenate(folds.used))]
        groups = {
            "truth_monitor": chains.monitor,
            "truth_gold": truth_layout.pack_gold(seen, layout.plain(used)),
            "calibration": layout.pack_calibration(check.result()),
        }
    else:
        variables = ExactStage(features, spec, None).sample(rng, draws=n, chains=1).pooled(n)
    values = {str(name): x.to_numpy() for name, x in variables.items()}
    probabilities, grades = impute(features, spec, values, rng, grades)
    grades[:, gold >= 0] = gold[gold >= 0]
    draws = from_true_grades(ratings, grades, request.prior_counts, rng)
    groups["truth_model"] = truth_layout.pack_truth(spec, variables)
    return _Graded(probabilities, draws, variables, groups, {"terms": [*spec.terms.places]})


def _pack_posterior(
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
        groups = group_draws(draws.true_grade, scale, metadata, bool(request.settings.generalize))
        values["group_mean"] = (("group",), groups.means)
        chains = chains.assign_coords(group=layout.plain(metadata.group_names))
    shape, n = (chains.sizes["chain"], chains.sizes["draw"]), len(draws.true_grade)
    return chains.assign(
        {
            name: (("chain", "draw", *dims), x[:n].reshape(*shape, *x.shape[1:]))
            for name, (dims, x) in values.items()
        }
    )


AUTO = Bayesian(auto_variant, lambda k: 0, grade_by="median")
RANK1 = Bayesian(partial(paper_variant, boundaries.rank1), lambda k: k)
FULL_RANK = Bayesian(partial(paper_variant, boundaries.full_rank), lambda k: k**2)
DAWID_SKENE = Bayesian(partial(paper_variant, lambda ratings: ()), lambda k: 0)


def _loose_from_labels(ratings: Ratings, posterior: Floats) -> bool:
    """A flat prior fits any renaming of the grades as well. Only overlapping labels hold one."""
    return float(np.median(per_item(ratings))) < 2 or labels_switched(ratings, posterior)
