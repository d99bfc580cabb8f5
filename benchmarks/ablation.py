"""What each predictor and each switch of the default model earns.

    python benchmarks/ablation.py [--only NAME ...]

Each is taken out in turn or, if the model does without it, put in. The cases are the real sets of
up to 30,000 labels, without gold and with one draw of 100 gold items, four simulated crowds
likewise, and two crowds from the tests. The crowd model's chains are short, and shared by the
changes that leave them alone.
"""

import argparse
import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import draw_gold, held, print_table, score, sets_with_gold
from intervals import FEWEST_LABELS, rater_records

import crowdgrade as cg
from crowdgrade.inference import batches
from crowdgrade.methods import bayesian, cross_fit, variants
from crowdgrade.models import consensus
from crowdgrade.models.truth import default
from crowdgrade.models.truth.predictors import FEATURES, OFFSETS
from crowdgrade.models.truth.terms import Prior, Terms
from crowdgrade.storage import legacy

SHORT = {"draws": 50, "tune": 20, "sweeps": 1, "cores": 1, "progressbar": False}
MOST_LABELS = 30_000
CASES = Path(__file__).parents[1] / "tests/cases/crowds"
SPECIFY, CONSENSUS = default.specify, consensus.fit_consensus


def respecified(change: Callable[..., Any]) -> list[Any]:
    return [patch.object(bayesian, "specify", lambda r, **k: change(SPECIFY(r, **k), r))]


def edited(edit: Callable[[Any, Any], list[Any]]) -> list[Any]:
    """Put the list that ``edit`` returns for each term in its place."""

    def change(spec: Any, features: Any) -> Any:
        def block(name: str) -> Terms:
            return Terms(new for term in getattr(spec, name) for new in edit(term, features))

        return replace(spec, **{field.name: block(field.name) for field in fields(spec)[:3]})

    return respecified(change)


def without(name: str) -> list[Any]:
    return edited(lambda term, _: [term] * (term.name != name))


def pinned(table: str, labels: tuple[str, ...], label: str) -> list[Any]:
    """Hold one coefficient at zero. ``table`` names the model's prior means for these labels."""
    free = np.array(labels) != label

    def edit(term: Any, _: Any) -> list[Any]:
        prior = term.prior
        if term.labels is labels:
            prior = replace(prior, scale=np.where(free, prior.scale, 1e-6))
        return [replace(term, prior=prior)]

    return [patch.object(default, table, getattr(default, table) * free), *edited(edit)]


def with_plain_mean(term: Any, features: Any) -> list[Any]:
    if term.name != "slope":
        return [term]
    only = np.arange(5) == 2
    prior, given = Prior(0.16 * only + 1e-6, 0.1 * only, 3), {"group_means": term.group_means}
    old = legacy.OldSlopes("old", prior, "old_reading", range(5), centres=np.zeros(5), **given)
    return [term, replace(old, centres=old.columns(features, features.items).mean(axis=0))]


def with_votes(term: Any, _: Any) -> list[Any]:
    if term.name != "pull":
        return [term]
    prior = replace(term.prior, mean=np.insert(term.prior.mean, 1, 0))
    return [legacy.OldGradeSlopes(**vars(term) | {"prior": prior, "labels": range(4)})]


def with_rater_slopes(spec: Any, _: Any) -> Any:
    votes = spec.logit_offset["rater_pull"]
    old = legacy.OldRaterSlopes(**vars(votes) | {"name": "old", "prior": Prior(0.15)})
    return replace(spec, location=Terms([*spec.location, old]))


def upright(*given: Any, **options: Any) -> consensus.Consensus:
    found = CONSENSUS(*given, **options)
    return replace(found, reversed=found.reversed & False)


def equal_weights(ratings: cg.Ratings) -> np.ndarray:
    return np.ones(len(ratings.workers))


SECOND_STAGE = {
    "trust": respecified(lambda spec, _: replace(spec, trust=0.0)),
    **{name: pinned("_SLOPES", FEATURES, name) for name in FEATURES[1:3]},
    **{name: pinned("_OFFSETS", OFFSETS, name) for name in OFFSETS},
    **{name: without(name) for name in ("noise_slope", "grade_effect", "rater_pull")},
    "batches": [patch.object(batches, "CORRELATION", 0.0)],
    "+ plain mean": edited(with_plain_mean),
    "+ among the labels": edited(with_votes),
    "+ rater_slope": respecified(with_rater_slopes),
}
FIRST_STAGE = {
    "panel": [patch.object(variants, "find_panel", lambda ratings: None)],
    "reversed": [patch.object(variants, "fit_consensus", upright)],
    "duplicates": [
        patch.object(m, "duplicate_weights", equal_weights) for m in (consensus, cross_fit)
    ],
}


def cases() -> Iterator[tuple[str, cg.Ratings, pd.Series, pd.Series]]:
    crowds = {name: (data.ratings, data.gold) for name, data in sets_with_gold().items()}
    for name, crowd in {
        "independent": cg.simulate(600, 20),
        "shared": cg.simulate(600, 20, shared_error=0.6, shared_bias=0.3),
        "sparse": cg.simulate(600, 100, labels_per_item=3),
    }.items():
        crowds[name] = crowd.ratings, crowd.truth
    panel = cg.simulate(600, 5, mix={"ordinary": 1})
    labels = panel.ratings.to_frame()
    copies = (labels.query("worker == 'worker1'").assign(worker=f"copy{n}") for n in range(3))
    crowds["a rater copied"] = cg.read_ratings(pd.concat([labels, *copies])), panel.truth
    for name, (ratings, truth) in crowds.items():
        for n in (0, 100)[: (1 + (len(truth) > 300)) * (len(ratings) <= MOST_LABELS)]:
            yield f"{name}, {n} gold", ratings, truth, draw_gold(truth, n, name, 0)
    ratings = cg.read_ratings(CASES / "rare-grades.csv")
    commonest = ratings.to_frame().groupby("item")["label"].agg(lambda x: x.mode().iloc[0])
    yield "rare grades, 0 gold", ratings, commonest.astype(int), commonest[:0]
    ratings = cg.read_ratings(CASES / "reversed-majority.csv")
    truth = pd.Series(ratings.items.astype(int) % 5, ratings.items)
    yield "reversed majority, 50 gold", ratings, truth, truth[:50]


def measure(ratings: cg.Ratings, gold: pd.Series, patches: list[Any]) -> cg.Fit:
    with ExitStack() as stack:
        for change in patches:
            stack.enter_context(change)
        return cg.fit(ratings, gold if len(gold) else None, gold_selection="random", **SHORT)


def figures(fit: cg.Fit, truth: pd.Series, gold: pd.Series) -> pd.Series:
    row = score(fit.probabilities, truth.drop(gold.index), "median")[["l1", "Brier"]]
    if len(truth) >= 0.99 * len(fit.ratings.items):
        shares = truth.value_counts(normalize=True).reindex(fit.ratings.scale, fill_value=0)
        row["shares"] = held(shares, fit.shares["lower"], fit.shares["upper"])
        if len(workers := fit.workers.query(f"labels >= {FEWEST_LABELS}")):
            actual = rater_records(fit.ratings, truth).loc[workers.index]
            for name in ("accuracy", "bias"):
                row[name] = held(actual[name], workers[f"{name}_lower"], workers[f"{name}_upper"])
    return row


def once(module: Any, name: str) -> Any:
    """Patch a step of a fit to give its first result ever after, and to leave the seed alone."""
    step, results = getattr(module, name), []

    def again(*given: Any) -> Any:
        if not results:
            results.append(step(*map(_own_generator, given)))
        return results[0]

    return patch.object(module, name, again)


def _own_generator(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, np.random.Generator) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[*SECOND_STAGE, *FIRST_STAGE])
    only, rows = parser.parse_args().only, {}
    unchecked = patch.object(cross_fit.CrossFit, "check", lambda *_: None)
    for case, ratings, truth, gold in cases():
        steps = [(bayesian, "sample_crowd"), (bayesian, "CrossFit"), (variants, "find_panel")]
        shared = [unchecked, *(once(*step) for step in steps)]
        whole = measure(ratings, gold, shared)
        base = figures(whole, truth, gold)
        fires = {
            "panel": whole.settings["kind"] == "panel",
            "reversed": whole.idata["consensus"]["reversed"].any(),
            "duplicates": (consensus.duplicate_weights(ratings) < 1).any(),
            "batches": (batches.find_batches(ratings) >= 0).any(),
        }
        for name in only:
            first = [unchecked, *FIRST_STAGE.get(name, [])]
            patches = first if name in FIRST_STAGE else shared + SECOND_STAGE[name]
            fit = measure(ratings, gold, patches) if fires.get(name, True) else whole
            loss = figures(fit, truth, gold) - base
            loss[loss.index.isin(["shares", "accuracy", "bias"])] *= -1
            rows[name, case] = -loss if name.startswith("+") else loss
    earned = pd.DataFrame(rows).T.astype(float)
    table = earned.groupby(level=0, sort=False).mean()
    brier, raters = earned["Brier"].unstack(), earned["accuracy"].unstack()
    table = table.assign(most=brier.max(axis=1), where=brier.idxmax(axis=1))
    table["most coverage"], table["on"] = raters.max(axis=1), raters.idxmax(axis=1)
    print_table("The fall in error and the rise in coverage that each brings", table)


if __name__ == "__main__":
    main()
