"""Each conditional's log-ratio equals the difference in the declared model's own logp."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from crowdgrade.inference import conditionals
from crowdgrade.inference.boundary_updates import BoundaryOptimizer
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.inference.hinge_kernels import circle_log_density, line_log_density
from crowdgrade.models.crowd.declaration import declare
from tests.inference.tiny import ANCHORED, VARIANTS, concentrations, tiny_spec

FREE = ("rank1", "full-rank", "pilot")


def build(variant):
    spec, rng = tiny_spec(variant), np.random.default_rng(1)
    model = declare(spec)
    pm.set_data(concentrations(spec), model=model)
    compiled = model.compile_logp(mode="FAST_COMPILE")
    point = {"true_grade": np.array([0, 2, 1, 1]), **concentrations(spec)}
    point |= {f.variable: rng.normal(size=f.value.shape) for f in spec.free_factors}
    blocks = Conditionals(spec)
    dirichlets = {"confusion": blocks.confusion_parameters}
    if spec.shared_prevalence:
        dirichlets["prevalence"] = blocks.prevalence_parameters
    else:
        dirichlets["item_difficulty"] = blocks.difficulty_parameters
    for name, parameters in dirichlets.items():
        point[name] = rng.dirichlet(np.ones(3), parameters(point).shape[:-1])

    def logp(**changes):
        return compiled({x.name: (point | changes)[x.name] for x in model.value_vars})

    return SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def case(request):
    return build(request.param)


def variants(*names):
    return pytest.mark.parametrize("case", names, indirect=True)


def dirichlet_logpdf(value, parameters):
    rows = zip(value.reshape(-1, 3), parameters.reshape(-1, 3), strict=True)
    return sum(stats.dirichlet.logpdf(x, a) for x, a in rows)


def regraded(case, item, grade):
    grades = case.point["true_grade"].copy()
    grades[item] = grade
    return grades


@variants(*VARIANTS)
def test_dirichlet_blocks(case):
    for name, parameters in case.dirichlets.items():
        old, given = case.point[name], parameters(case.point)
        new = case.rng.dirichlet(np.ones(3), old.shape[:-1])
        ratio = dirichlet_logpdf(new, given) - dirichlet_logpdf(old, given)
        assert ratio == pytest.approx(case.logp(**{name: new}) - case.logp())


@variants(*VARIANTS)
def test_true_grades(case):
    probabilities, _ = case.blocks.grade_probabilities(case.point)
    for item, now in enumerate(case.point["true_grade"]):
        changes = [case.logp(true_grade=regraded(case, item, k)) - case.logp() for k in range(3)]
        ratios = probabilities[item] / probabilities[item, now]
        np.testing.assert_allclose(ratios, np.exp(changes), rtol=1e-9)


@variants(*VARIANTS)
def test_item_log_density_has_the_grade_summed_out(case):
    probabilities, log_density = case.blocks.grade_probabilities(case.point)
    joint = log_density + np.log(probabilities[np.arange(4), case.point["true_grade"]])
    chances = "prevalence" if case.spec.shared_prevalence else "item_difficulty"
    priors = [x for x in case.model.free_RVs if x.name != "true_grade"]
    priors += [x for x in case.model.potentials if x.name == "anchor"]
    assert chances in [x.name for x in priors]
    prior = case.model.compile_logp(priors, mode="FAST_COMPILE")
    point = {x.name: case.point[x.name] for x in case.model.value_vars}
    assert joint.sum() == pytest.approx(case.logp() - prior(point))


@variants(*VARIANTS)
def test_collapsed_grades(case, monkeypatch):
    """p(z) = p(z, A, ω) / p(A, ω | z) at any A and ω, which integrates them out exactly."""
    kernel, seen = conditionals.redraw_grades, []
    monkeypatch.setattr(conditionals, "redraw_grades", lambda *a: seen.append(kernel(*a)))
    new = case.blocks.sweep(np.random.default_rng(0), case.point)

    marginal = []
    for grade in range(3):
        point = case.point | new | {"true_grade": np.r_[new["true_grade"][:3], grade]}
        given = sum(dirichlet_logpdf(point[n], f(point)) for n, f in case.dirichlets.items())
        marginal.append(case.logp(**point) - given)
    np.testing.assert_allclose(np.diff(np.log(seen[0])), np.diff(marginal), atol=1e-9)


@variants(*FREE, *ANCHORED)
def test_each_weight(case):
    update, name = case.blocks.draw_boundaries, case.spec.free_factors[0].variable
    margins, weights = update.margins(case.point).ravel(), case.point[name]
    centres, penalties = case.spec.free_factors[0].normal(case.spec.penalty)
    for index in np.ndindex(weights.shape):
        settings = (centres[index], penalties[index], case.spec.hinge_strength)
        unit = np.zeros(weights.shape)
        unit[index] = 1.0
        slopes, now = update.margins(case.point | {name: unit}).ravel(), weights[index]
        before, after = (
            line_log_density(x, now, margins, slopes, *settings) for x in (now, now + 0.9)
        )
        change = case.logp(**{name: weights + 0.9 * unit}) - case.logp()
        assert after - before == pytest.approx(change)


@variants("rank1", "anchored rank1")
def test_label_scores_along_a_great_circle(case):
    update, raw = case.blocks.draw_boundaries, case.point["label_score_raw"]
    tangent = np.cross(raw, np.ones(raw.shape), axis=0)
    tangent *= np.linalg.norm(raw, axis=0) / np.linalg.norm(tangent, axis=0)
    margins, sideways = (
        update.margins(case.point | {"label_score_raw": x}).ravel() for x in (raw, tangent)
    )
    factor = case.spec.boundaries[1]
    log_prior = np.array(
        [factor.log_prior(x / np.linalg.norm(x, axis=0)).sum() for x in (raw, tangent)]
    )
    given = (margins, sideways, log_prior, case.spec.hinge_strength)
    change = case.logp(label_score_raw=np.cos(1.1) * raw + np.sin(1.1) * tangent) - case.logp()
    assert circle_log_density(1.1, *given) - circle_log_density(0.0, *given) == pytest.approx(
        change
    )


@variants(*FREE, *ANCHORED)
def test_optimised_boundaries_sit_at_the_mode_given_gamma(case):
    """Eq. 4 and 7 zero the gradient of the augmented density, written here from its definition."""
    spec, factors = case.spec, case.spec.free_factors
    optimizer = BoundaryOptimizer(spec, case.blocks.evidence)
    gamma = case.rng.uniform(0.3, 2.0, (4, 2))
    values = {f.variable: f.at(case.point) for f in factors}

    def augmented(name, value):
        given = values | {name: value}
        if "label_score_raw" in given:
            votes = given["worker_weight"][:, None] * given["label_score_raw"]
        else:
            votes = given.get("vote_weight")
        if votes is None:
            votes = value[:, None, None] * spec.boundaries[1].value
            size = np.square(value).sum()
        else:
            size = np.square(votes).sum()
        cost, factor = spec.penalty * size, next(f for f in factors if f.variable == name)
        if factor.anchor_strength is not None:
            cost = ((spec.penalty + factor.anchor_strength) * np.square(value - factor.value)).sum()
        scores = np.zeros((4, 2))
        ratings = spec.ratings
        np.add.at(scores, ratings.item_codes, votes[ratings.worker_codes, ratings.grade_codes])
        slack = 1 - np.where(case.point["true_grade"][:, None] > [0, 1], 1, -1) * scores
        fit = np.square(gamma + spec.hinge_strength * slack) / (2 * gamma)
        return -cost - fit.sum()

    for factor in factors:
        best = optimizer.mean(factor, case.point, 1 / gamma).reshape(factor.value.shape)
        for step in case.rng.normal(size=(3, *best.shape)):
            up, down = (augmented(factor.variable, best + s) for s in (step, -step))
            assert up == pytest.approx(down, rel=1e-4)
            assert up < augmented(factor.variable, best)
