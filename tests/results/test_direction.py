"""A scale whose numbers fall towards the top gives what the same labels give as words."""

import re

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.models.decisions import grade_values
from tests.findings import said

CROWD = cg.simulate(240, 6, scale=5, groups=["a", "b", "c"], favour=0.5, random_seed=3)


@pytest.fixture(scope="module")
def fits(quick_fit):
    labels = CROWD.ratings.to_frame().astype({"label": int})

    def fit(scale):
        names = dict(enumerate(scale, 1))
        table, gold = labels.assign(label=labels["label"].map(names)), CROWD.truth[:45].map(names)
        return quick_fit(table, gold, scale=scale, groups=CROWD.groups, gold_selection="random")

    return fit(["awful", "poor", "fair", "good", "best"]), fit([5, 4, 3, 2, 1])


def test_ranks_favour_contrasts_and_raters_are_as_with_words(fits):
    words, falling = fits
    same = words.groups.filter(regex="^(rank|favour)")
    pd.testing.assert_frame_equal(falling.groups[same.columns], same)
    pd.testing.assert_frame_equal(falling.contrasts, words.contrasts)
    pd.testing.assert_frame_equal(falling.workers, words.workers)
    pd.testing.assert_frame_equal(falling.plan(20).gold, words.plan(20).gold)
    assert falling.groups["rank"].idxmin() == falling.groups["mean"].idxmin()
    assert said(falling, "leader").split(".")[0] == said(words, "leader").split(".")[0]


def test_means_stay_in_the_users_numbers_with_lower_below_upper(fits):
    words, falling = fits
    for names in (["lower", "mean", "upper"], ["design_lower", "design_mean", "design_upper"]):
        assert falling.groups[names].notna().all(axis=None)
        np.testing.assert_allclose(falling.groups[names], 6 - words.groups[names[::-1]])
    np.testing.assert_allclose(falling.items["expected"], 6 - words.items["expected"])
    assert falling.items["lower"].tolist() == (5 - words.items["upper"].cat.codes).tolist()
    assert falling.items.eval("lower <= grade <= upper").all()


def test_the_report_puts_the_better_group_first_and_to_the_right(fits, tmp_path):
    pages = []
    for fit in fits:
        fit.report(tmp_path / "report.html")
        pages.append((tmp_path / "report.html").read_text(encoding="utf-8"))
    words, falling = (re.findall(r'<b style="left: [\d.]+%|"name"><b>\w', page) for page in pages)
    assert len(words) == 9
    assert falling == words
    assert ["a lower mean is better" in page for page in pages] == [False, True]


def test_numbers_out_of_order_count_as_words_do():
    assert grade_values(pd.Index([3, 1, 2])).tolist() == [1, 2, 3]
