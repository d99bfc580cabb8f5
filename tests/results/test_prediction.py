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


def test_an_expert_counts_for_more_than_a_stranger_and_a_stranger_than_a_spammer(crowd, fitted):
    one = {kind: worker for worker, kind in crowd.kinds.items()} | {"stranger": "new"}
    belief = fitted.predict(frame([(kind, j, "good") for kind, j in one.items()]))["p_good"]
    assert belief["expert"] > belief["stranger"] > belief["spammer"] > belief["adversary"]


def test_a_label_off_the_fits_scale_is_refused(fitted):
    with pytest.raises(cg.InputError, match="superb"):
        fitted.predict(frame([("x", "worker1", "superb"), ("x", "worker2", "good")]))
