"""Shares are for the items at hand, or with ``generalize`` for new ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import crowdgrade as cg
from crowdgrade.methods.draws import further_shares

TRUTH = pd.Series(np.repeat([1, 2, 3], [18, 22, 5]))
LABELS = pd.concat(pd.DataFrame({"item": TRUTH.index, "worker": j, "label": TRUTH}) for j in "abc")


@pytest.mark.parametrize("model", ["auto", "dawid-skene"])
def test_known_grades_give_a_point_or_the_multinomials_interval(quick_fit, model, tmp_path):
    settings = {"model": model, "scale": [1, 2, 3, 4], "draws": 400, "sweeps": 1, "adapt": 1}
    at_hand = quick_fit(LABELS, TRUTH, **settings).shares
    np.testing.assert_allclose(at_hand["lower"], at_hand["upper"])
    assert not at_hand["new_items"].any()

    quick_fit(LABELS, TRUTH, generalize=True, **settings).save(tmp_path / "fit.nc")
    new, counts = cg.load(tmp_path / "fit.nc").shares, np.array([[18], [22], [5], [0]]) + 0.5
    assert new["new_items"].all()
    np.testing.assert_allclose(new["share"], at_hand["share"])
    exact = beta.ppf([0.05, 0.95], counts, counts.sum() - counts)
    np.testing.assert_allclose(new[["lower", "upper"]], exact, atol=0.02)


def test_copies_of_an_item_under_one_prompt_add_nothing():
    grades = np.tile(np.arange(200) % 2, (2000, 1))
    copied = further_shares(grades.repeat(4, axis=1), 2, np.arange(200).repeat(4))
    assert copied[:, 0].std() == pytest.approx(0.5 / 200**0.5, rel=0.07)


def test_the_report_and_an_update_keep_to_new_items(quick_fit, tmp_path):
    fit = quick_fit(LABELS, generalize=True, reference="all", sweeps=1)
    fit.report(tmp_path / "report.html")
    assert "intervals are for new items like these" in (tmp_path / "report.html").read_text("utf-8")
    more = LABELS.assign(item=LABELS["item"] + 100)
    again = fit.update(more, sweeps=1, **quick_fit.keywords).shares
    widths = [(x["upper"] - x["lower"]).mean() for x in (fit.shares, again)]
    assert 0.08 < widths[1] < widths[0]
