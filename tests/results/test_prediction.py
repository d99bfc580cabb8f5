import warnings

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg


def frame(rows):
    return pd.DataFrame(rows, columns=["item", "worker", "label"])


def test_predicting_the_fitted_items_gives_their_probabilities(crowd, fitted):
    again = fitted.predict(crowd.ratings)
    assert again.columns.equals(fitted.items.columns)
    np.testing.assert_allclose(again.filter(like="p_"), fitted.probabilities, atol=0.02)


def test_new_items_are_graded_as_well_as_fitted_ones(crowd, fitted, quick_fit):
    labels = crowd.ratings.to_frame()
    new = labels["item"].isin(crowd.truth.index[200:])
    grades = quick_fit(labels[~new]).predict(labels[new])["grade"]
    assert (grades == fitted.items["grade"][grades.index]).mean() > 0.9


@pytest.mark.filterwarnings("ignore:The new labels are unlike")
def test_an_expert_counts_for_more_than_a_stranger_and_a_stranger_than_a_spammer(crowd, fitted):
    one = {kind: worker for worker, kind in crowd.kinds.items()} | {"stranger": "new"}
    belief = fitted.predict(frame([(kind, j, "good") for kind, j in one.items()]))["p_good"]
    assert belief["expert"] > belief["stranger"] > belief["spammer"] > belief["adversary"]


def test_a_label_off_the_fits_scale_is_refused(fitted):
    with pytest.raises(cg.InputError, match="superb"):
        fitted.predict(frame([("x", "worker1", "superb"), ("x", "worker2", "good")]))


def warnings_of(fit, labels, **metadata):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit.predict(labels, **metadata)
    return " ".join(str(w.message) for w in caught if w.category is UserWarning)


@pytest.fixture(scope="module")
def study(quick_fit):
    """Gold comes from system A alone, and B is much worse."""
    rng, item = np.random.default_rng(0), np.arange(200).repeat(3)
    truth = np.r_[rng.integers(3, 6, 100), rng.integers(1, 4, 100)]
    label = (truth[item] + rng.normal(0, 0.6, 600)).round().clip(1, 5).astype(int)
    table = frame(zip(item, np.arange(600) % 3, label, strict=True)).assign(
        system=np.where(item < 100, "A", "B"),
        length=rng.uniform(100, 500, 200)[item],
        heat=np.where(item % 2, 0.7, 0.1 * 7),
    )
    metadata = {"groups": "system", "covariates": ["length", "heat"], "gold_selection": "random"}
    return table, quick_fit(table, pd.Series(truth[:50]), **metadata)


def test_an_unseen_group_is_named_with_the_likely_spelling(study):
    table, fit = study
    assert warnings_of(fit, table[:300], groups="system") == ""
    said = warnings_of(fit, table[:300].assign(system="a"), groups="system")
    assert "never seen 1 group: 'a' (did you mean 'A'?)" in said


def test_covariates_that_the_fit_cannot_speak_for_are_named(study):
    table, fit = study

    def said(**values):
        return warnings_of(fit, table[:300].assign(**values), covariates=["length", "heat"])

    assert "Covariates that are constant, and so have no effect: 'heat'." in fit.notes
    assert said(length=550, heat=0.7) == ""
    assert "'length' is 5000 on 100 items, far outside" in said(length=5000)
    assert "'heat' was always 0.7" in said(heat=0.8)


def test_labels_unlike_those_of_the_gold_or_the_fit_are_warned_of(study):
    table, fit = study
    assert "unlike those of the gold items" in warnings_of(fit, table[300:], groups="system")
    assert "unlike those of the fitted" in warnings_of(
        cg.fit(table[:300], scale="1..5", model="mean"), table[300:]
    )
    both = cg.fit(table, groups="system", model="mean")
    assert warnings_of(both, table[300:], groups="system") == ""


def test_new_items_like_the_old_are_seldom_warned_of(study):
    (table, fit), rng = study, np.random.default_rng(0)
    batches = [rng.choice(np.arange(50, 100), n, replace=False) for n in (1, 3, 10, 30) * 5]
    # The odd ones have one label an item, where the fit had three.
    rows = [table[table["item"].isin(b)][:: 1 + 2 * (k % 2)] for k, b in enumerate(batches)]
    assert sum(bool(warnings_of(fit, part)) for part in rows) <= 1
