import numpy as np
import pandas as pd

import crowdgrade as cg
from crowdgrade.inference import panel
from crowdgrade.inference.panel import find_panel


def experts_among_a_crowd(rng, n_items=600):
    """Three of nine experts see each item, and so do three of sixty people who mostly guess."""
    truth, rows = rng.integers(4, size=n_items), []
    for item, grade in enumerate(truth):
        for j in rng.choice(9, 3, replace=False):
            rows.append((item, f"expert{j}", np.rint(rng.normal(grade, 0.5)).clip(0, 3)))
        for j in rng.choice(60, 3, replace=False):
            rows.append((item, f"crowd{j}", np.rint(rng.normal(grade, 3)).clip(0, 3)))
    return cg.read_ratings(pd.DataFrame(rows, columns=["item", "worker", "label"])), truth


def test_a_panel_is_found_and_used(quick_fit):
    ratings, truth = experts_among_a_crowd(np.random.default_rng(0))
    weights, expert = find_panel(ratings), ratings.workers.str.startswith("expert")
    assert weights[expert].min() > 3 * weights[~expert].max()
    fit = quick_fit(ratings)
    assert fit.settings["kind"] == "panel"
    assert (fit.items["grade"] == truth).mean() > 0.85


def test_an_even_crowd_has_no_panel():
    crowd = cg.simulate(600, 30, labels_per_item=6, scale=4, mix={"ordinary": 1})
    assert find_panel(crowd.ratings) is None


def test_a_large_pilot_gives_up_early_only_where_there_is_no_panel(monkeypatch):
    ratings, _ = experts_among_a_crowd(np.random.default_rng(0))
    whole = find_panel(ratings)
    monkeypatch.setattr(panel, "_MANY_LABELS", 0)
    np.testing.assert_array_equal(find_panel(ratings), whole)
    monkeypatch.setattr(panel, "_PILOT_SWEEPS", 10**9)
    assert find_panel(cg.simulate(600, 30, labels_per_item=6, mix={"ordinary": 1}).ratings) is None


def test_a_sample_of_a_huge_crowd_decides_whether_to_look_further(monkeypatch):
    ratings, _ = experts_among_a_crowd(np.random.default_rng(0), 1500)
    whole, pilot, sizes = find_panel(ratings), panel._pilot, []
    monkeypatch.setattr(panel, "_SCREENED_LABELS", 3600)
    np.testing.assert_array_equal(find_panel(ratings), whole)
    monkeypatch.setattr(panel, "_pilot", lambda r, s: sizes.append(len(r)) or pilot(r, s))
    assert find_panel(cg.simulate(1500, 30, labels_per_item=6, mix={"ordinary": 1}).ratings) is None
    assert sizes == [3600]


def test_raters_who_saw_everything_are_no_panel():
    assert find_panel(cg.simulate(200, 6, labels_per_item=6, scale=4).ratings) is None
