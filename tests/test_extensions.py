"""A replaced prior is sampled exactly, or refused. The exact answers enumerate the grades, and
integrate the user's variable on a grid."""

from itertools import product
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm

import crowdgrade as cg
from crowdgrade.models.crowd.declaration import declare
from tests.inference.test_exact import COUNTS, STATES, TOLERANCE, exact, grade_features, log_beta
from tests.inference.tiny import CONCENTRATIONS, concentrations, deviations, tiny_spec

GRID = np.linspace(-4, 4, 81)
OF_WORKERS, OF_ITEMS = np.array([1.0, -0.6]), np.array([1.2, -1.0, 0.3, 0.8])
DISTANCE = np.abs(np.subtract.outer(np.arange(3), np.arange(3)))
SEEN = np.array([1.9, 0.2, 1.0, 0.6])
TALLIES = np.einsum("ijd,sik->sjkd", COUNTS, np.eye(3)[STATES])
QUIET = {"chains": 1, "random_seed": 0, "quiet": True, "compute_convergence_checks": False}


@pytest.fixture(autouse=True)
def _uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def logits(name, effect):
    """The log of each replacement, up to a constant, for a number or a tensor."""
    return {
        "confusion": -(1.5 + effect * OF_WORKERS)[:, None, None] * DISTANCE,
        "worker_concentration": 1.5 + effect * OF_WORKERS,
        "item_difficulty": (effect * OF_ITEMS)[:, None] * np.arange(3),
        "prevalence": effect * np.arange(3),
    }[name]


def factor(spec, name, effect=None):
    """By state, the part of the density that a variable brings: as declared, or as replaced."""
    value = None if effect is None else logits(name, effect)
    if name == "item_difficulty":
        return 1.0 if effect is None else softmax(value, axis=1)[np.arange(4), STATES].prod(axis=1)
    if name == "prevalence":
        counts = np.eye(3)[STATES].sum(axis=1)
        if effect is None:
            return np.exp([log_beta(spec.prevalence + n) for n in counts])
        return (softmax(value) ** counts).prod(axis=1)
    if name == "confusion" and effect is not None:
        return (softmax(value, axis=2) ** TALLIES).prod(axis=(1, 2, 3))
    alpha = CONCENTRATIONS["worker_concentration"] if effect is None else np.exp(value)
    prior = alpha[:, None, None] * spec.confusion_shape + spec.prior_counts
    return np.exp([log_beta(prior + counts) - log_beta(prior) for counts in TALLIES])


@pytest.mark.parametrize(
    ("variant", "name", "outcome"),
    [
        ("pilot", "confusion", False),
        ("dawid-skene", "worker_concentration", False),
        ("dawid-skene", "item_difficulty", True),
        ("weighted mean", "prevalence", False),
    ],
)
def test_a_replaced_prior_is_sampled_exactly(variant, name, outcome):
    spec = tiny_spec(variant)
    with declare(spec) as model:
        pm.set_data(concentrations(spec))
        effect = pm.Normal("effect", 0, 1)
        if outcome:
            pm.Normal("seen", model["true_grade"] + effect, observed=SEEN)
    value = logits(name, effect)
    value = pt.exp(value) if name == "worker_concentration" else pm.math.softmax(value, axis=-1)
    with pm.do(model, {name: value}) as extended:
        steps = [*cg.gibbs_steps(), pm.Metropolis([extended["effect"]], scaling=1.5)]
        draws = pm.sample(2000, tune=50, step=steps, **QUIET).posterior
    effects, grades = (draws[x].to_numpy()[0] for x in ("effect", "true_grade"))

    plain = exact(variant)[0]
    joint = np.array([factor(spec, name, x) for x in GRID]) * plain / factor(spec, name)
    joint *= np.exp(-(GRID[:, None] ** 2) / 2)
    if outcome:
        joint *= np.exp(-np.square(STATES + GRID[:, None, None] - SEEN).sum(axis=2) / 2)
    joint /= joint.sum()

    def means(joint):
        features = grade_features(STATES)
        moments = joint.sum(axis=1) @ np.column_stack([GRID, GRID**2])
        return np.r_[joint.sum(axis=0) @ features, GRID @ joint @ features, moments]

    features = grade_features(grades)
    drawn = np.column_stack([features, effects[:, None] * features, effects, effects**2])
    common = [*np.tile(features.std(axis=0) > 0.15, 2), True, True]  # a rare event has no error yet
    assert deviations(drawn[:, common], means(joint)[common]) < TOLERANCE
    ignored = np.outer(joint.sum(axis=1), plain)  # the grades, had they not heard of the effect
    assert deviations(drawn[:, common], means(ignored)[common]) > TOLERANCE


CROWD = cg.simulate(30, 4, labels_per_item=3, scale=3, mix={"ordinary": 1})


def test_a_transformed_model_starts_where_the_declared_one_does():
    model = cg.build_model(CROWD.ratings, "rank1", gold=CROWD.truth[:5])
    changed = pm.do(model, {"worker_concentration": np.full(4, 2.0)})
    start, medians = changed.initial_point(), cg.fit(CROWD.ratings, model="median").grades()
    assert (start["true_grade"] + 1 == np.r_[CROWD.truth[:5], medians[5:]]).all()
    assert (start["worker_weight"] > 0).all()
    assert np.isfinite(changed.compile_logp()(start))


def test_a_replaced_prior_reaches_the_fit(tmp_path):
    """Raters who are known to be perfect make every item's labels certain where they agree."""
    model = cg.build_model(CROWD.ratings, "dawid-skene", priors="ordinal")
    good = np.tile(0.94 * np.eye(3) + 0.02, (4, 1, 1))
    with pm.do(model, {"confusion": good}, prune_vars=True) as known:
        fit = cg.from_trace(known, pm.sample(40, tune=10, step=cg.gibbs_steps(), **QUIET))
    fit.save(tmp_path / "fit.nc")
    fit = cg.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(fit.workers["accuracy"], 0.96, atol=0.01)
    assert "We replaced confusion with our own" in fit.methods()
    assert "Each row of a rater's" not in fit.methods()
    with pytest.raises(cg.InputError, match="extended"):
        fit.update(gold=CROWD.truth[:5])


@pytest.mark.filterwarnings("ignore:Intervention expression references")
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("worker_weight", lambda m: np.ones((4, 2)), "need 'worker_weight'"),
        ("label_score", lambda m: m["own"] * np.ones((3, 2)), "need 'label_score'"),
        ("rating", lambda m: np.zeros(90, int), "need 'rating'"),
        ("true_grade", lambda m: np.zeros(30, int), "leave its true_grade"),
        ("worker_concentration", lambda m: m["grade_share"][0] + np.ones(4), "depends on"),
        ("confusion", lambda m: m["confusion"][::-1], "depends on"),
        ("item_difficulty", lambda m: pytensor.shared(np.full((29, 3), 1 / 3)), "shape"),
    ],
)
def test_what_would_be_sampled_wrongly_is_refused(name, value, message):
    with cg.build_model(CROWD.ratings, "rank1") as model:
        pm.HalfNormal("own")
    with pytest.raises(cg.InputError, match=message):
        cg.gibbs_steps(pm.do(model, {name: value(model)}))


def test_other_labels_are_refused():
    model = pm.observe(cg.build_model(CROWD.ratings), {"rating": np.zeros(90, int)})
    with pytest.raises(cg.InputError, match="labels that build_model"):
        cg.gibbs_steps(model)


def values_of(fit, model):
    """Yield each stored draw of the second stage as a point of its declared model."""
    stored = fit.idata["truth_model"]
    draws = {name: x.to_numpy() for name, x in stored.data_vars.items()}
    draws["trust_steps"] = np.rint(20 * draws["trust"])
    for s in range(len(draws["trust"])):
        yield {x.name: np.asarray(draws[x.name][s], x.dtype) for x in model.free_RVs}


@pytest.mark.parametrize("n_gold", [0, 12])
def test_an_outcome_is_regressed_on_the_second_stages_grades(quick_fit, n_gold):
    """The weights average to the fit's own, and the mixture sums over every joint grading."""
    fit = quick_fit(CROWD.ratings, CROWD.truth[:n_gold] if n_gold else None)
    items = CROWD.truth.index[[20, 3, 29, 14]]
    model = fit.truth_model(items)
    weights = pytensor.function(
        model.free_RVs, model["grade_probabilities"], on_unused_input="ignore"
    )
    points = list(values_of(fit, model))
    each = np.array([weights(**point) for point in points])
    np.testing.assert_allclose(each.mean(axis=0), fit.probabilities.loc[items], atol=1e-3)
    assert each[:, 0].std(axis=0).max() > 0.03  # the doubt about the stage's variables is kept

    with model:
        means = pm.Normal("gain") * np.arange(3)
        seen = pm.NormalMixture("seen", model["grade_probabilities"], means, 0.7, observed=SEEN)
    point = points[5] | {"gain": 0.8}
    declared = pm.logp(seen, SEEN).sum().eval(point, on_unused_input="ignore")
    states = np.array([*product(range(3), repeat=4)])
    joint = np.log(each[5][np.arange(4), states]) + norm.logpdf(SEEN, 0.8 * states, 0.7)
    assert declared == pytest.approx(logsumexp(joint.sum(axis=1)))


def test_a_released_fit_gives_its_items_probabilities():
    fit = cg.load(Path(__file__).parent / "fixtures/format-2/auto.nc")
    model = fit.truth_model(fit.items.index)
    weights = pytensor.function(
        model.free_RVs, model["grade_probabilities"], on_unused_input="ignore"
    )
    each = [weights(**point) for point in values_of(fit, model)]
    np.testing.assert_allclose(np.mean(each, axis=0), fit.probabilities, atol=1e-3)


def test_items_need_a_model_of_exact_grades_that_knows_them(quick_fit):
    fit = quick_fit(CROWD.ratings)
    for items, message in [(["item1", "nobody"], "has no 'nobody'"), ([], "gave none")]:
        with pytest.raises(cg.InputError, match=message):
            fit.truth_model(items)
    with pytest.raises(cg.InputError, match="no probabilities of grades"):
        quick_fit(CROWD.ratings, reference="all", sweeps=1).truth_model(["item1"])
