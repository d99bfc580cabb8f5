import numpy as np
import pymc as pm
import pytensor
import pytest

import crowdgrade as cg

CROWD = cg.simulate(30, 5, labels_per_item=2, scale=["low", "mid", "high"], mix={"ordinary": 1})
TRUTH = CROWD.ratings.scale.get_indexer(CROWD.truth)


def sample(model, step=lambda: [], **options):
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), model:
        steps = [*cg.gibbs_steps(model), *step()]
        quick = {"tune": 30, "chains": 2, "cores": 1, "random_seed": 0, "quiet": True}
        return pm.sample(40, step=steps, compute_convergence_checks=False, **quick, **options)


@pytest.fixture(scope="module")
def extended():
    """Each item also has a measurement that nearly gives its grade away."""
    with cg.build_model(CROWD.ratings, "dawid-skene", priors="ordinal") as model:
        offset = pm.Normal("offset", 0, 0.1)
        pm.Normal("measured", offset + model["true_grade"], 0.2, observed=TRUTH)
    return model, sample(model, lambda: [pm.Metropolis([offset])])


def test_the_added_terms_reach_the_tables(extended, quick_fit):
    fit = cg.from_trace(*extended)
    plain = quick_fit(CROWD.ratings, model="dawid-skene", priors="ordinal")
    assert (plain.items["grade"] == CROWD.truth).mean() < 0.85
    assert (fit.items["grade"] == CROWD.truth).mean() > 0.95
    assert fit.probabilities.to_numpy()[np.arange(30), TRUTH].mean() > 0.9


def test_the_added_variables_are_kept_diagnosed_and_saved(extended, tmp_path):
    fit, trace = cg.from_trace(*extended), extended[1]
    assert "offset" in fit.diagnose().summary.index
    assert "extended the model with offset and measured" in fit.methods()
    fit.report(tmp_path / "report.html")
    fit.save(tmp_path / "fit.nc")
    saved = cg.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(saved.idata["posterior"]["offset"], trace.posterior["offset"])
    assert saved.workers.equals(fit.workers)


@pytest.mark.parametrize("name", ["auto", "rank1"])
def test_a_plain_trace_gives_what_a_fit_does(name, quick_fit):
    settings = {"gold": CROWD.truth[:6], "priors": "ordinal"}
    model = cg.build_model(CROWD.ratings, name, **settings)
    fit, usual = (
        cg.from_trace(model, sample(model)),
        quick_fit(CROWD.ratings, model=name, **settings),
    )
    assert (fit.model_probabilities - usual.model_probabilities).abs().mean(axis=None) < 0.05
    assert list(fit.items) == list(usual.items)
    assert len(fit.predict(CROWD.ratings)) == 30


def test_the_wrong_trace_is_refused(extended):
    model, trace = extended
    other = cg.build_model(cg.simulate(20, 5, scale=3).ratings, "dawid-skene")
    for arguments, message in [
        ((other, trace), "not from this model"),
        ((cg.build_model(CROWD.ratings, "rank1"), trace), "lacks 'worker_weight'"),
        ((pm.Model(), trace), "build_model"),
        ((model, {}), "no posterior"),
    ]:
        with pytest.raises(cg.InputError, match=message):
            cg.from_trace(*arguments)
