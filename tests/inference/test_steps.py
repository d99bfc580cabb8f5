"""The model and its steps in a user's own ``pm.sample``."""

import numpy as np
import pymc as pm
import pytensor
import pytest

import crowdgrade as cg

QUIET = {"chains": 1, "random_seed": 0, "quiet": True, "compute_convergence_checks": False}


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("auto", {"prevalence"}),
        ("rank1", {"item_difficulty", "worker_weight", "label_score_raw"}),
        ("full-rank", {"item_difficulty", "vote_weight"}),
        ("dawid-skene", {"item_difficulty"}),
    ],
)
def test_the_model_is_plain_pymc_with_the_users_names(crowd, name, variables):
    model = cg.build_model(crowd.ratings, name)
    assert isinstance(model, pm.Model)
    assert {x.name for x in model.free_RVs} == {"confusion", "true_grade", *variables}
    assert model.coords["grade"] == ("bad", "poor", "fair", "good")
    assert model.coords["worker"] == tuple(crowd.ratings.workers)
    assert [x.name for x in model.potentials] == ([] if name == "dawid-skene" else ["hinge"])


@pytensor.config.change_flags(mode="FAST_COMPILE", cxx="")
def test_added_variables_fall_to_pymc_and_learn_from_the_grades(crowd):
    position = crowd.ratings.scale.get_indexer(crowd.truth)
    outcome = 2.0 * position + np.random.default_rng(0).normal(size=len(position))
    with cg.build_model(crowd.ratings, "rank1") as model:
        slope = pm.Normal("slope", 0, 5)
        pm.Normal("outcome", slope * model["true_grade"], observed=outcome)
        trace = pm.sample(100, tune=100, step=cg.gibbs_steps(), **QUIET)
    assert "diverging" in trace.sample_stats
    assert float(trace.posterior["slope"].mean()) == pytest.approx(2.0, abs=0.12)
    assert float((trace.posterior["true_grade"] == position).mean()) > 0.9


def test_other_models_are_refused():
    with pm.Model(), pytest.raises(cg.InputError, match="build_model"):
        cg.gibbs_steps()


def test_a_transformed_dirichlet_is_refused_and_does_not_freeze(crowd):
    model = cg.build_model(crowd.ratings)
    model.rvs_to_transforms[model["confusion"]] = pm.distributions.transforms.simplex
    with pytest.raises(cg.InputError, match="transform"):
        cg.gibbs_steps(model)


def test_a_baseline_has_no_pymc_model(crowd):
    with pytest.raises(cg.InputError, match="one of auto, rank1"):
        cg.build_model(crowd.ratings, "majority")
