"""The sampler of the model of the true grade, against its declaration and against exact sums."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytensor
import pytest
from arviz_stats.base import array_stats
from scipy.optimize import approx_fprime

import crowdgrade as cg
from crowdgrade.data.metadata import Grouping, ItemMetadata
from crowdgrade.inference import batches
from crowdgrade.inference.imputation import impute
from crowdgrade.inference.truth_sampler import TruthSampler
from crowdgrade.methods.exact_gold import ExactStage
from crowdgrade.models.consensus import fit_consensus
from crowdgrade.models.truth.default import specify
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.priors import TruthPriors
from crowdgrade.models.truth.spec import TRUST_LEVELS, TRUST_STEPS, Gold, regression
from crowdgrade.models.truth.terms import Prior, Scale, Terms

CROWD = cg.simulate(12, 3, labels_per_item=2, scale=3, groups=3)
METADATA = ItemMetadata(
    {"group": Grouping(np.arange(12) % 3, pd.Index(CROWD.groups.drop_duplicates()))},
    covariates=CROWD.truth.to_frame("length") * 1.0,
)
FEATURES = Features(
    CROWD.ratings,
    np.random.default_rng(0).dirichlet(np.ones(3), 12),
    fit_consensus(CROWD.ratings, np.full(12, -1), np.zeros((3, 3, 3))),
    METADATA,
)
SPEC = specify(
    FEATURES, TruthPriors(0.8, 0.3, 0.35, 0.45, 0.6, 0.25), trust=0.4, differential_bias=True
)
# A second learned scale, which is of a normal prior and has a mean.
SPEC = replace(
    SPEC,
    logit_offset=Terms(
        replace(term, prior=Prior(Scale("rater_scale", 0.5), 0.2)) if term.dim == "rater" else term
        for term in SPEC.logit_offset
    ),
)
GOLD = np.array([2, 0, 1, 2, 0, 2, 2, 0])
DESIGN = SPEC.design(FEATURES, np.arange(8))


def sampler(chains=1, spec=SPEC):
    return TruthSampler(spec, Gold(DESIGN, GOLD), chains, np.random.default_rng(0))


def chances(design, at):
    """Return P(grade) by (grade, item, draw)."""
    q = regression(design, at.coefficients)[0]
    return at.trust * design.crowd.T[..., None] + (1 - at.trust) * q


@pytest.mark.parametrize("trust", [0.4, 0.0])
def test_the_density_and_the_priors_are_the_declared_ones(trust):
    spec = replace(SPEC, trust=trust)
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        declared = ExactStage(FEATURES, spec, Gold(DESIGN, GOLD)).declare().compile_logp()
    at, density, gaps = spec.draw_prior(12, np.random.default_rng(1)), sampler().log_density, []
    named, steps = spec.name(at), np.rint(at.trust * TRUST_STEPS).astype(int)
    for s in range(12):
        point = {term.name: named[term.name][s] for term in spec.terms}
        point |= {"trust_steps": steps[s]} if trust else {}
        ours = density(*(x[s] for x in at))[0] + np.log(spec.trust_prior[steps[s]])
        for scale, value in zip(spec.terms.scales, at.scales[s], strict=True):
            point[f"{scale.name}_log__"] = np.log(value)
            ours += scale.log_prior(value)
        gaps.append(ours - declared(point))
    assert len(set(steps)) > 3 if trust else not steps.any()
    assert np.ptp(gaps) < 1e-4


def test_the_gradient_matches_finite_differences():
    at, density = SPEC.draw_prior(1, np.random.default_rng(2)), sampler().log_density
    numeric = approx_fprime(at.coefficients[0], lambda x: density(x, 0.3, at.scales[0])[0])
    np.testing.assert_allclose(
        density(at.coefficients[0], 0.3, at.scales[0])[1], numeric, atol=1e-4
    )


@pytest.mark.parametrize("trust", [0.4, 0.0])
def test_the_chains_match_importance_sampling_with_trust_summed_exactly(trust):
    spec, terms = replace(SPEC, trust=trust), SPEC.terms
    prior = spec.draw_prior(100_000, np.random.default_rng(3))
    q = regression(DESIGN, prior.coefficients)[0][GOLD, np.arange(8)] + 1e-30
    crowd = DESIGN.crowd[np.arange(8), GOLD][:, None]
    joint = np.array([(t * crowd + (1 - t) * q).prod(axis=0) for t in TRUST_LEVELS])
    joint *= spec.trust_prior[:, None]
    weights = joint.sum(axis=0) / joint.sum()

    def figures(coefficients, scales, trusts):
        """Bounded ones, since Student's t has no fourth moment."""
        standard = np.tanh((coefficients - terms.mean) / terms.sd)
        return np.dstack([standard, standard**2, np.log(scales), *[trusts] * (trust > 0)])

    expected = TRUST_LEVELS @ joint / joint.sum(axis=0)
    values = figures(prior.coefficients[None], prior.scales[None], expected[None])[0]
    exact = weights @ values
    exact_error = np.sqrt(weights**2 @ (values - exact) ** 2)
    draws = sampler(4, spec).sample(2000)
    scales = np.dstack([draws[scale.name] for scale in terms.scales])
    drawn = figures(terms.gather(draws), scales, draws["trust"])
    error = drawn.std(axis=(0, 1)) / np.sqrt(array_stats.ess(drawn, chain_axis=0, draw_axis=1))
    scale = np.hypot(error, exact_error)
    assert np.abs((drawn.mean(axis=(0, 1)) - exact) / scale).max() < 4
    assert np.abs((values.mean(axis=0) - exact) / scale).max() > 10  # the prior would not pass


def test_imputed_grades_follow_the_enumerated_joint_distribution(monkeypatch):
    monkeypatch.setattr(batches, "CORRELATION", 0.0)  # the copula has tests of its own
    rng, items, n = np.random.default_rng(4), np.array([8, 9, 10]), 20_000
    at = SPEC.draw_prior(n, rng)
    crowd = (rng.random((n, 12, 1)) > FEATURES.crowd.cumsum(axis=1)[:, :-1]).sum(axis=2)
    probabilities, grades = impute(FEATURES, SPEC, SPEC.name(at), rng, crowd.astype(np.int8), items)
    each = chances(SPEC.design(FEATURES, items), at)
    np.testing.assert_allclose(probabilities, each.mean(axis=2).T, atol=1e-4)
    for outcome in product(range(3), repeat=3):
        exact = each[outcome, range(3)].prod(axis=0).mean()
        seen = (grades == outcome).all(axis=1).mean()
        assert seen == pytest.approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / n))
