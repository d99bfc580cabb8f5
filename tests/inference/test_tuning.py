from dataclasses import replace

import numpy as np
import pymc as pm
import pytest

import crowdgrade as cg
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.inference.tuning import ascend, concentration_gradient, tune_concentrations
from crowdgrade.models.crowd.declaration import declare
from crowdgrade.models.crowd.extension import origin_of
from tests.inference.tiny import CONCENTRATIONS, tiny_spec


@pytest.mark.parametrize("owner", ["worker", "item"])
def test_gradient_matches_finite_differences_of_the_declared_density(owner):
    spec, rng = tiny_spec("dawid-skene"), np.random.default_rng(0)
    model, name = declare(spec), f"{owner}_concentration"
    logp = model.compile_logp(mode="FAST_COMPILE")
    point = {
        "confusion": rng.dirichlet(np.ones(3), (2, 3)),
        "item_difficulty": rng.dirichlet(np.ones(3), 4),
        "true_grade": np.array([0, 2, 1, 1]),
    }

    def at(value):
        pm.set_data({name: value}, model=model)
        return logp(point)

    value = CONCENTRATIONS[name]
    numeric = [(at(value + step) - at(value - step)) / 2e-6 for step in 1e-6 * np.eye(len(value))]
    arguments = {
        "worker": (spec.confusion_shape, spec.prior_counts, np.log(point["confusion"])),
        "item": (np.ones((1, 3)), 0.0, np.log(point["item_difficulty"])[:, None]),
    }
    np.testing.assert_allclose(concentration_gradient(value, *arguments[owner]), numeric, rtol=1e-5)


def test_steps_go_uphill_and_stay_bounded():
    value = np.ones(2)
    for _ in range(1000):
        value = ascend(value, np.array([1e9, -1e9]))
    assert value.tolist() == [100.0, 0.05]


def paper_spec(ratings):
    return origin_of(cg.build_model(ratings, "rank1")).spec


def test_sharp_workers_get_a_lower_concentration_than_spammers():
    crowd = cg.simulate(600, 12, labels_per_item=6, scale=range(4), random_seed=0)
    blocks = Conditionals(replace(paper_spec(crowd.ratings), boundaries=()))
    paths = tune_concentrations(blocks, np.random.default_rng(0), 300)["worker_concentration"]
    final = paths.isel(sweep=-1).to_series().groupby(crowd.kinds)
    assert (paths.sel(sweep=0) == 1).all()
    assert final.max()["expert"] < final.min()["spammer"]


@pytest.mark.parametrize("boundaries", ["sample", "optimize"])
def test_long_chains_keep_the_boundaries_at_one_scale(boundaries):
    crowd = cg.simulate(60, 6, scale=range(4), random_seed=0)
    spec, rng = paper_spec(crowd.ratings), np.random.default_rng(0)
    blocks, point = Conditionals(spec, boundaries), spec.start() | spec.concentrations()
    point |= blocks.sweep(rng, point, 3000 if boundaries == "sample" else 200)
    weights, scores = (factor.at(point) for factor in spec.boundaries)
    assert 0.5 < np.linalg.norm(weights, axis=0).min() <= np.linalg.norm(weights, axis=0).max() < 10
    assert (scores[-1] > scores[0]).all()
