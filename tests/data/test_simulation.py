import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdgrade as cg


def true_and_given(**settings):
    crowd = cg.simulate(600, 10, **settings)
    return crowd.truth.to_numpy()[crowd.ratings.item_codes], crowd.ratings.grade_codes + 1


@given(st.integers(1, 20), st.integers(1, 6), st.integers(2, 7), st.integers(0, 10**6))
def test_each_item_gets_its_labels_from_different_workers(n_items, per_item, n_grades, seed):
    crowd = cg.simulate(n_items, 6, labels_per_item=per_item, scale=n_grades, random_seed=seed)
    table = crowd.ratings.to_frame()
    assert len(table) == n_items * per_item
    assert table.groupby("item")["worker"].nunique().eq(per_item).all()
    assert set(crowd.kinds.index) == set(table["worker"])
    assert crowd.truth.isin(crowd.ratings.scale).all()


def test_the_seed_decides_the_crowd():
    first, again, other = (cg.simulate(20, random_seed=s).ratings.to_frame() for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("kind", "low", "high"), [("expert", 0.9, 1), ("spammer", -0.1, 0.1), ("adversary", -1, -0.85)]
)
def test_kinds_of_worker_follow_or_defy_the_truth(kind, low, high):
    assert low < np.corrcoef(*true_and_given(mix={kind: 1}))[0, 1] < high


def test_a_shared_bias_moves_every_label():
    truth, labels = true_and_given(mix={"expert": 1}, shared_bias=1.0)
    assert (labels - truth)[truth < 4].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_items": 0},
        {"labels_per_item": 21},
        {"scale": 1},
        {"scale": [1, 1]},
        {"mix": {"seer": 1}},
    ],
)
def test_impossible_crowds_are_refused(settings):
    with pytest.raises(cg.InputError):
        cg.simulate(**settings)
