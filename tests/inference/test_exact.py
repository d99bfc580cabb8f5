"""The draws match exact enumeration of the grades, with quadrature over the boundaries."""

from functools import cache
from itertools import product

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy.special import gammaln
from scipy.stats import qmc, vonmises_fisher

import crowdgrade as cg
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.models.crowd.boundaries import vote_table
from crowdgrade.models.crowd.declaration import declare
from tests.inference.tiny import ANCHORED, RATINGS, VARIANTS, concentrations, deviations, tiny_spec

STATES = np.array([z for z in product(range(3), repeat=4) if z[2] == 1])  # the third item is gold
COUNTS = np.zeros((4, 2, 3))
np.add.at(COUNTS, (RATINGS.item_codes, RATINGS.worker_codes, RATINGS.grade_codes), 1)
TOLERANCE = 4.5  # standard errors, for the largest of some fifty means


def log_beta(parameters):
    return (gammaln(parameters).sum(axis=-1) - gammaln(parameters.sum(axis=-1))).sum()


def anchored_nodes(spec, normal):
    first, *sphere = spec.boundaries
    noise = normal[:, : first.value[..., 0].size].reshape(-1, *first.value.shape[:-1], 1)
    weights = first.value + noise / np.sqrt(2 * (spec.penalty + first.anchor_strength))
    if not sphere:
        return weights
    laws = map(vonmises_fisher, sphere[0].value.T, 2 * sphere[0].anchor_strength)
    scores = np.stack([law.rvs(len(normal), random_state=0) for law in laws], axis=-1)
    return weights[:, :, None] * scores[:, None]


def quadrature_nodes(variant):
    """Return equally weighted (node, worker, label, boundary) votes that stand for the prior."""
    spec = tiny_spec(variant)
    normal = qmc.MultivariateNormalQMC(np.zeros(6), seed=0).random(2**16)
    if variant in ANCHORED:
        return anchored_nodes(spec, normal)
    weights = normal / np.sqrt(2 * spec.penalty)
    if variant == "full-rank":
        return weights.reshape(-1, 2, 3, 1).repeat(2, axis=3)
    if variant == "rank1":
        scores = normal[:, 2:5] / np.linalg.norm(normal[:, 2:5], axis=1, keepdims=True)
        return (weights[:, :2, None] * scores[:, None, :])[..., None].repeat(2, axis=3)
    if variant == "pilot":
        return weights[:, :2, None, None] * spec.boundaries[1].value
    return vote_table(spec.boundaries, {}, spec.vote_shape)[None]


@cache
def exact(variant):
    """Return each state's probability, and its mean confusion, votes and squared votes."""
    spec, votes = tiny_spec(variant), quadrature_nodes(variant)
    scores = np.einsum("ijd,njdt->nit", COUNTS, votes)
    alpha = concentrations(spec)["worker_concentration"]
    prior = alpha[:, None, None] * spec.confusion_shape + spec.prior_counts
    rows = []
    for grades in STATES:
        parameters = prior + np.einsum("ijd,ik->jkd", COUNTS, np.eye(3)[grades])
        weight = np.exp(log_beta(parameters))
        if spec.shared_prevalence:
            weight *= np.exp(log_beta(spec.prevalence + np.bincount(grades, minlength=3)))
        slack = 1 - np.where(grades[:, None] > [0, 1], 1, -1) * scores
        hinge = np.exp(-2 * spec.hinge_strength * slack.clip(0).sum(axis=1))
        if variant == "pilot":  # its boundaries share their weights; the others' are independent
            hinge = hinge.prod(axis=1, keepdims=True)
        if spec.boundaries:
            weight *= hinge.mean(axis=0).prod()
        share = (hinge / hinge.sum(axis=0))[:, None, None, :]
        confusion = parameters / parameters.sum(axis=2, keepdims=True)
        rows.append((weight, confusion, (share * votes).sum(0), (share * votes**2).sum(0)))
    weights, *means = map(np.array, zip(*rows, strict=True))
    return weights / weights.sum(), *means


def grade_features(grades):
    """Each item's grade and, to test the joint distribution, whether each pair agrees."""
    grades = np.asarray(grades)
    marginals = np.eye(3)[grades].reshape(len(grades), -1)
    return np.column_stack([marginals, grades[:, [0, 0, 1]] == grades[:, [1, 3, 3]]])


@pytest.mark.parametrize("variant", VARIANTS)
def test_sweeps(variant):
    spec, rng = tiny_spec(variant), np.random.default_rng(0)
    blocks, point = Conditionals(spec), spec.start() | concentrations(spec)
    draws = []
    for _ in range(6000):
        point |= blocks.sweep(rng, point)
        point |= blocks.draw_confusion(rng, point)
        votes = vote_table(spec.boundaries, point, spec.vote_shape)
        draws.append((point["true_grade"], point["confusion"], votes, votes**2))
    grades, *others = map(np.array, zip(*draws[100:], strict=True))

    chances, *means = exact(variant)
    assert deviations(grade_features(grades), chances @ grade_features(STATES)) < TOLERANCE
    for values, mean in zip(others, means, strict=True):
        assert deviations(values, np.tensordot(chances, mean, axes=1)) < TOLERANCE

    wrong, *_ = exact("rank1" if variant == "dawid-skene" else "dawid-skene")
    assert deviations(grade_features(grades), wrong @ grade_features(STATES)) > 2 * TOLERANCE


def sample(variant, extend=lambda model: None, draws=3000):
    spec = tiny_spec(variant)
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), declare(spec) as model:
        pm.set_data(concentrations(spec))
        extend(model)
        trace = pm.sample(
            draws,
            tune=100,
            chains=1,
            step=cg.gibbs_steps(model),
            random_seed=0,
            quiet=True,
            compute_convergence_checks=False,
        )
    return {name: values.to_numpy()[0] for name, values in trace.posterior.data_vars.items()}


def test_through_pymc():
    draws, (chances, _, votes, _) = sample("rank1"), exact("rank1")
    features = grade_features(draws["true_grade"])
    assert deviations(features, chances @ grade_features(STATES)) < TOLERANCE
    drawn_votes = draws["worker_weight"][:, :, None] * draws["label_score"][:, None]
    assert deviations(drawn_votes, np.tensordot(chances, votes, axes=1)) < TOLERANCE

    beta = concentrations(tiny_spec("rank1"))["item_concentration"][:, None]
    difficulty = (beta + np.tensordot(chances, np.eye(3)[STATES], axes=1)) / (3 * beta + 1)
    assert deviations(draws["item_difficulty"], difficulty) < TOLERANCE


@pytest.mark.parametrize("variant", ["weighted mean", "rank1"])
def test_a_users_observation_of_the_grades_counts(variant):
    seen = np.array([1.9, 0.2, 1.0, 0.6])
    draws = sample(variant, lambda model: pm.Normal("seen", model["true_grade"], observed=seen))
    chances = exact(variant)[0]
    tilted = chances * np.exp(-np.square(STATES - seen).sum(axis=1) / 2)
    features = grade_features(draws["true_grade"])
    assert deviations(features, tilted @ grade_features(STATES) / tilted.sum()) < TOLERANCE
    assert deviations(features, chances @ grade_features(STATES)) > 2 * TOLERANCE


def test_a_users_observation_of_a_confusion_matrix_counts():
    def extend(model):
        pm.Bernoulli("passed", model["confusion"][1, 0, 0], observed=1)

    chances, confusion, *_ = exact("dawid-skene")
    tilted = chances * confusion[:, 1, 0, 0]
    features = grade_features(sample("dawid-skene", extend)["true_grade"])
    assert deviations(features, tilted @ grade_features(STATES) / tilted.sum()) < TOLERANCE
