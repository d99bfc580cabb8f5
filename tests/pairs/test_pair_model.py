"""The terms for pairs against their definition, and the sampler against the declared model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit, ndtr

from crowdgrade.inference.reference.arrays import Arrays, precondition
from crowdgrade.inference.reference.sweep import sweep
from crowdgrade.io.pairs import read_pairs
from crowdgrade.models.pairs.bradley_terry import ELO, elo_ratings
from crowdgrade.models.pairs.spec import specify
from crowdgrade.models.pairs.terms import PairFeatures
from crowdgrade.models.reference.declaration import declare_reference
from crowdgrade.models.reference.priors import ReferencePriors
from tests.inference.tiny import standard_errors
from tests.reference.test_sampler import standard_bounds


@pytest.fixture(scope="module")
def tiny(verdicts):
    people = verdicts([0, 0, 0], 32, raters=5, prompts=2)
    judges = verdicts([0, 0.5, 1], 40, 1, raters=2, prompts=2).eval("worker = worker + 10")
    table = pd.concat([people, judges]).eval("length = prompt - 0.3")
    features = PairFeatures(read_pairs(table, range(5), covariates="length"))
    spec = specify(features, ReferencePriors())
    with pm.Model(coords=spec.terms.coords) as model:
        declare_reference(spec, features)
    return features, Arrays(spec, features), model


def test_the_sampler_works_on_the_declared_likelihood(tiny):
    (_, arrays, model), rng = tiny, np.random.default_rng(0)
    assert {"group_taste", "matchup_effect", "prompt_effect", "judge_slope"} < {*model.named_vars}
    problem, state = arrays.problem, precondition(arrays.problem, arrays.start(rng))
    sweep(rng, problem, state, 5)
    point = {
        name + "_log__" * (scale := name.endswith("_scale")): np.log(x) if scale else x
        for name, x in arrays.variables(state).items()
    }
    chances = np.diff(ndtr(standard_bounds(problem, state)))
    ours = np.log(chances[np.arange(len(chances)), problem.grade]).sum()
    declared = model.compile_logp(model["reference"], mode="FAST_COMPILE")
    assert declared(point) == pytest.approx(ours, rel=1e-8)


def test_alternating_sweeps_with_fresh_verdicts_reproduces_the_declared_prior(tiny):
    (_, arrays, model), rng = tiny, np.random.default_rng(0)
    names = ["shift", "group_effect", "group_taste", "prompt_effect", "matchup_effect", "slope"]

    def features(columns):
        columns = [np.tanh(np.reshape(x, (len(x), -1))) for x in columns]
        return np.column_stack([y for x in columns for y in (x[:, 0], np.abs(x).mean(axis=1))])

    forward = pm.draw([model[name] for name in names], 2000, random_seed=0, mode="FAST_COMPILE")
    problem, chain = arrays.problem._replace(grade=arrays.problem.grade.copy()), []
    state = precondition(problem, arrays.start(rng))
    for step in range(15_000):
        noise = rng.standard_normal((len(problem.grade), 1))
        problem.grade[:] = (standard_bounds(problem, state)[:, 1:] < noise).sum(axis=1)
        sweep(rng, problem, state, 1)
        if step % 10 == 0:
            chain.append(arrays.variables(state))
    forward, chain = features(forward), features([[x[name] for x in chain] for name in names])
    error = np.hypot(standard_errors(forward), standard_errors(chain))
    assert (np.abs(forward.mean(axis=0) - chain.mean(axis=0)) / error).max() < 4.5


def test_a_pair_turned_round_has_the_opposite_terms(tiny):
    features, arrays, _ = tiny
    design = arrays.spec.location.columns(features, features.rated)
    design = np.delete(design, [0, arrays.spec.location.places["covariate_effect"].start], axis=1)
    shown = zip(
        features.study.prompt[features.rated], *features.systems[:, features.rated], strict=True
    )
    rows = dict(zip(shown, design, strict=True))
    sums = [row + rows[p, b, a] for (p, a, b), row in rows.items() if (p, b, a) in rows]
    assert len(sums) > 4
    np.testing.assert_allclose(sums, 0, atol=1e-12)


def test_the_ratings_of_bradley_terry_chances_are_their_strengths():
    odds = np.array([-3.0, 0, 0.5, 2.5])
    found = elo_ratings(expit(odds[:, None] - odds))
    np.testing.assert_allclose(found, 1000 + ELO * odds, atol=0.1)
