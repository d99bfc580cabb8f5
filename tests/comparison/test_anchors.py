"""The anchor of a comparison is the weakest at which both models converge."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdgrade as cg
from crowdgrade.comparison import jobs
from crowdgrade.comparison.anchors import ANCHORS
from crowdgrade.models.crowd.extension import origin_of

SHORT = {"draws": 30, "tune": 10, "chains": 2, "sweeps": 1, "cores": 1, "progressbar": False}
CROWD = cg.simulate(80, 8, scale=4, random_seed=2)
WEAK = [("full-rank", 0.25), ("full-rank", 0.125)]


def said(result):
    return " ".join(repr(result).split())


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.fixture
def compare_if(monkeypatch, made):
    """Compare short fits, of which just those with a (model, anchor) in ``failing`` fail."""
    fit_whole = jobs.fit_whole

    def compare(failing, gold=None, **options):
        def judged(ratings, settings):
            key = settings["model"], settings["priors"].anchor
            if key not in made:
                made[key] = fit_whole(ratings, settings)
            return made[key]._replace(converged=key not in failing)

        monkeypatch.setattr(jobs, "fit_whole", judged)
        return cg.compare(CROWD.ratings, gold=gold, **options, **SHORT)

    return compare


@pytest.mark.parametrize(
    ("failing", "chosen", "words"),
    [
        ([], 0.125, "at which both converged is 0.125. The models"),
        ([("full-rank", 0.25), ("full-rank", 0.125)], 0.5, "At 0.25, 0.125, full-rank did not."),
        ([("rank1", 0.25), ("full-rank", 0.125)], 0.5, "At 0.25, rank1 did not. At 0.125, full"),
        ([("rank1", 2)], 0.125, "is 0.125. At 2, rank1 did not."),
        ([("rank1", x) for x in ANCHORS], 2, "At no anchor did rank1 and full-rank both converge"),
    ],
)
def test_it_takes_the_weakest_anchor_at_which_both_converge(compare_if, failing, chosen, words):
    result = compare_if(failing)
    assert result.path.index.unique("anchor").tolist() == [2, 0.5, 0.25, 0.125]
    assert [fit.priors.anchor for fit in result.fits.values()] == [chosen, chosen]
    assert_frame_equal(result.path.loc[chosen], result.table[result.path.columns])
    assert words in said(result)
    assert result.plot("path")._repr_png_().startswith(b"\x89PNG")


def test_the_refits_have_the_chosen_priors(compare_if, monkeypatch):
    refit, seen = jobs.refit, []
    monkeypatch.setattr(jobs, "refit", lambda *given: seen.append(given[-1]) or refit(*given))
    result = compare_if(WEAK, models=["full-rank", "rank1"])
    assert [(x["model"], x["priors"].anchor) for x in seen] == [("full-rank", 0.5), ("rank1", 0.5)]
    assert [fit.settings["model"] for fit in result.fits.values()] == ["full-rank", "rank1"]
    assert "Priors('ordinal', anchor=0.5)" in said(result)


def test_gold_scores_the_path_and_has_no_say_in_it(compare_if):
    right, wrong = (compare_if(WEAK, g[:20]) for g in (CROWD.truth, 5 - CROWD.truth))
    assert (right.path["l1"] < wrong.path["l1"]).all()
    assert_frame_equal(right.path.loc[:, "loo":], wrong.path.loc[:, "loo":])
    assert right.table["anchor"].tolist() == wrong.table["anchor"].tolist() == [0.5, 0.5]


def test_the_error_at_the_firmest_anchor_is_quoted_only_from_converged_fits(compare_if):
    result = compare_if(WEAK, CROWD.truth[:20])
    quoted = "at 2, l1 is {:.3f} for rank1 and {:.3f} for full-rank."
    assert quoted.format(*result.path.loc[2, "l1"]) in said(result)
    assert "at 2, l1 is" not in said(compare_if([("rank1", 2)], CROWD.truth[:20]))


def test_the_other_anchors_do_not_change_the_figures():
    alone, among = (
        cg.compare(CROWD.ratings, gold=CROWD.truth[:20], anchors=x, **SHORT).path.loc[0.5]
        for x in ([0.5], [2, 0.5])
    )
    assert_frame_equal(alone.drop(columns="seconds"), among.drop(columns="seconds"))


def test_the_distance_is_that_of_the_items_scores_from_the_anchors(compare_if):
    result = compare_if([])
    fit, ratings = result.fits["full-rank"], CROWD.ratings
    [centre] = origin_of(cg.build_model(ratings, "full-rank", priors=fit.priors)).spec.boundaries
    moves = fit.idata["crowd_posterior"]["vote_weight"].mean(["chain", "draw"]) - centre.value
    by_label = pd.DataFrame(moves.to_numpy()[ratings.worker_codes, ratings.grade_codes])
    expected = np.sqrt((by_label.groupby(ratings.item_codes).sum() ** 2).to_numpy().mean())
    assert result.table.at["full-rank", "distance"] == pytest.approx(expected, rel=1e-4)
    assert (result.path.loc[0.125, "distance"] > 2 * result.path.loc[2, "distance"]).all()


def test_a_tie_is_called_forced_only_under_a_firm_anchor(compare_if):
    assert "forced by the prior" not in said(compare_if([]))
    given = compare_if([], priors=cg.Priors("ordinal", anchor=20))
    assert given.path is None
    assert "forced by the prior" in said(given)


def test_real_fits_converge_and_find_raters_who_need_their_own_scores():
    crowd = cg.simulate(500, 24, labels_per_item=3, mix={"biased": 2, "expert": 1})
    result = cg.compare(crowd.ratings, gold=crowd.truth, anchors=[1], cores=1, progressbar=False)
    assert result.table["converged"].all()
    assert "By l1, full-rank is better than rank1" in said(result)
    assert "By brier, full-rank is better than rank1" in said(result)
    assert "learned from gold, at 50 labels a rater" in said(result)
