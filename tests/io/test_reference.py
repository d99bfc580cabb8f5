import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, rankdata

import crowdgrade as cg
from crowdgrade.io.item_columns import read_groups
from crowdgrade.studies.later import read_later_study
from crowdgrade.studies.reference import read_studies

ITEMS = [f"i{n}" for n in range(200)]
QUALITY = np.random.default_rng(0).permutation(np.arange(200) + 0.5) / 200
FIVE = np.ceil(5 * QUALITY).astype(int)
WORDS = ["poor", "fair", "good"]


def table(**raters):
    """Return a row for each label, where each rater rates the first items."""
    rows = [(i, name, x) for name, xs in raters.items() for i, x in zip(ITEMS, xs, strict=False)]
    return pd.DataFrame(rows, columns=["item", "worker", "label"])


def study(source, reference, **options):
    return read_studies(source, reference, **options)[""]


def labels_of(found, worker):
    frame = found.ratings.to_frame()
    return frame.loc[frame["worker"] == worker, "label"].tolist()


def references(found):
    return found.ratings.workers[found.is_reference].tolist()


def converted(found):
    return [name for conversion in found.conversions for name in conversion["workers"]]


def later(found, source, **options):
    conversions = json.loads(json.dumps(found.conversions, allow_nan=False))
    return read_later_study(source, replace(found, conversions=conversions), **options)


@pytest.mark.parametrize("reference", [["ann", "bob"], ("bob", "ann"), "ann, bob"])
@pytest.mark.parametrize("prepare", [lambda rows: rows, cg.read_ratings])
def test_some_raters_are_the_reference(reference, prepare):
    rows = table(ann=FIVE, bob=FIVE[:9], gpt=FIVE)
    found = study(prepare(rows), reference)
    assert references(found) == ["ann", "bob"]
    assert found.fine is None
    assert found.ratings.to_frame().equals(cg.read_ratings(rows).to_frame())
    assert study(prepare(rows), "all").is_reference.all()


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("ann,eve", "no rater 'eve'"),
        ("people.csv", "no rater or file 'people.csv'"),
        ([], "some of the raters: 'ann', 'gpt'"),
        ({}, "holds no ratings"),
        ({"I0": 3}, "it has 'I0', and the judges have 'i0'"),
    ],
)
def test_an_unusable_reference_is_refused(reference, message):
    with pytest.raises(cg.InputError, match=message):
        study(table(ann=FIVE, gpt=FIVE), reference)


@pytest.mark.parametrize(
    "reference",
    [
        {"i0": [1, 3], "i1": 2},
        pd.Series([1, 3, 2], ["i0", "i0", "i1"]),
        pd.Series({"i0": [1, 3], "i1": [2]}),
        pd.DataFrame({"item": ["i0", "i0", "i1"], "label": [1, 3, 2]}),
        "item,human\ni0,1\ni0,3\ni1,2\n",
        "item,gold\ni0,1\ni0,3\ni1,2\n",
        '{"id": "i0", "scores": [1, 3]}\n{"id": "i1", "scores": [2]}\n',
    ],
)
def test_a_reference_without_ids_is_anonymous(reference, write):
    reference = str(write(reference)) if isinstance(reference, str) else reference
    found = study(table(gpt=[1, 2, 3]), reference, repeats="first")
    assert references(found) == ["anonymous"]
    assert labels_of(found, "anonymous") == [1, 3, 2]


@pytest.mark.parametrize(
    "reference",
    [
        {"i0": {"ann": 1, "bob": 3}, "i1": {"ann": 2}},
        table(ann=[1, 2], bob=[3]).set_index(["worker", "item"])["label"],
        pd.DataFrame({"item": ["i0", "i1"], "ann": [1, 2], "bob": [3, None]}),
        cg.read_ratings(table(ann=[1, 2], bob=[3])),
    ],
)
def test_every_layout_gives_the_same_reference(reference):
    found = study(table(gpt=[1, 2, 3]), reference)
    assert references(found) == ["ann", "bob"]
    assert (labels_of(found, "ann"), labels_of(found, "bob")) == ([1, 2], [3])


def test_two_tables_are_joined_by_item(write):
    judges = pd.DataFrame({"essay": [10, 2], "worker": "gpt", "label": [1, 2], "system": "A"})
    people = write("essay,rater,score,system\n2,7,1,A\n3,7,2,B\n")
    found = study(judges, people, item="essay", label="label")
    assert found.ratings.items.tolist() == ["2", "3", "10"]
    assert read_groups("system", found.ratings).codes.tolist() == [0, 1, 0]
    assert "Kept 1 item that only the reference raters rated: '3'." in found.ratings.notes
    matched = study(judges, {"2": 1, "10": 2}, item="essay")
    assert matched.ratings.items.tolist() == [2, 10]


def test_a_name_in_both_tables():
    rows = table(w1=FIVE, w2=FIVE)
    same = study(rows, table(w1=FIVE[:50]))
    assert (references(same), len(same.ratings)) == (["w1"], 400)
    other = study(rows, table(w1=6 - FIVE[:50]))
    assert (references(other), len(other.ratings)) == (["w1 (reference)"], 450)
    nameless = study(rows.drop(columns="worker"), {"i0": [1, 5]})
    assert (references(nameless), len(nameless.ratings.workers)) == (["anonymous"], 2)
    assert not later(nameless, rows.drop(columns="worker")).is_reference.any()


@pytest.mark.parametrize("layout", ["apart", "long", "wide"])
@pytest.mark.parametrize(
    ("people", "scale"),
    [(FIVE, None), (np.array(WORDS)[(3 * QUALITY**2).astype(int)], WORDS)],
    ids=["numbers", "words"],
)
def test_metrics_take_the_peoples_grades_by_quantile(people, scale, layout):
    metrics = {"mqm": 25 * QUALITY**3 - 25, "tiny": QUALITY * 1e-9}
    sources = {
        "apart": (table(**metrics), table(ann=people)),
        "long": (table(**metrics, ann=people), "ann"),
        "wide": (pd.DataFrame({"item": ITEMS, **metrics, "ann": people}), "ann"),
    }
    found = study(*sources[layout], scale=scale)
    assert labels_of(found, "mqm") == labels_of(found, "tiny") == people.tolist()
    fine = found.fine.reshape(200, 3)
    assert np.isnan(fine[:, 0]).all()
    np.testing.assert_allclose(fine[:, 1], norm.ppf(QUALITY))
    assert "by matching quantiles: 'mqm' (-25 to" in repr(found.ratings)


@pytest.mark.parametrize(
    ("people", "judge", "is_converted"),
    [
        (np.ceil(10 * QUALITY), FIVE, True),
        (np.ceil(7 * QUALITY), FIVE, True),
        (np.round(100 * QUALITY), FIVE, True),
        (np.round(100 * QUALITY), QUALITY, True),
        (FIVE - 1, FIVE // 3, True),
        (FIVE, FIVE > 2, True),
        (FIVE, np.ceil(10 * QUALITY), True),
        (FIVE, FIVE - 1, True),
        (FIVE, FIVE.clip(3, 5), False),
        (FIVE, FIVE.clip(1, 4), False),
        (FIVE, [1, 2], False),
        (np.round(100 * QUALITY), 100 * QUALITY, False),
    ],
)
def test_a_judge_is_kept_only_on_the_peoples_own_scale(people, judge, is_converted):
    found = study(table(gpt=judge), table(ann=people))
    assert converted(found) == ["gpt"] * is_converted
    if is_converted:
        mid_rank = (rankdata(judge) - 0.5) / 200
        np.testing.assert_allclose(found.fine[1::2], norm.ppf(mid_rank))
        assert np.mean(labels_of(found, "gpt")) == pytest.approx(
            people.mean(), abs=0.06 * np.ptp(people)
        )


def test_each_table_keeps_the_order_of_its_own_words():
    marks = ["no", "maybe", "yes"]
    judges = cg.read_ratings(table(gpt=np.array(marks)[FIVE // 2]), marks)
    found = study(judges, cg.read_ratings(table(ann=np.array(WORDS)[FIVE // 2]), WORDS))
    assert found.ratings.scale.tolist() == WORDS
    assert labels_of(found, "gpt") == labels_of(found, "ann")
    assert labels_of(later(found, table(gpt=["yes", "no"])), "gpt") == ["good", "poor"]


def test_a_crowd_on_another_scale_shares_one_conversion():
    crowd = table(x=FIVE).assign(worker=np.arange(200) // 4)
    found = study(crowd, table(ann=np.ceil(10 * QUALITY)))
    assert len(found.conversions) == 1
    fitted = found.ratings.to_frame().query("worker != 'ann'")["label"].tolist()
    assert labels_of(later(found, table(new=FIVE)), "new") == fitted


def test_what_is_no_score_is_refused_or_skipped():
    rows = table(ann=FIVE, bleu=["error", None, *QUALITY[2:]], gpt=[-1, *FIVE[1:]])
    with pytest.raises(cg.InputError, match="'error' is not a score"):
        study(rows, "ann")
    found = study(rows, "ann", skip_off_scale=True)
    assert (converted(found), len(found.ratings)) == (["bleu"], 597)
    with pytest.raises(cg.InputError, match="'-1' may be a code"):
        study(rows[rows["worker"] != "bleu"], "ann")
    with pytest.raises(cg.InputError, match="'yes' is not on the scale"):
        study(table(ann=FIVE, gpt=["yes", "no"]), "ann")


@pytest.mark.parametrize(
    "scores",
    [
        np.round(100 * QUALITY**0.2),
        np.round(100 * QUALITY),
        np.round(30 * QUALITY),
        np.round(40 * QUALITY) / 4,
        1 + 6 * QUALITY**2,
        norm.ppf(QUALITY) / 100,
        np.round(3 + 12 * QUALITY) / 3,
    ],
)
def test_a_slider_is_rounded_in_its_own_units(scores):
    found = study(table(ann=scores), "all")
    grades = np.array(labels_of(found, "ann"))
    assert 11 <= len(found.ratings.scale) == len(found.ratings.bins) - 1 <= 21
    assert abs(grades - scores).max() <= np.ptp(scores) / 19
    assert abs(grades.mean() - scores.mean()) < 0.03 * scores.std()
    assert labels_of(later(found, table(ann=scores)), "ann") == grades.tolist()


def test_any_range_of_scores_has_round_grades():
    rng = np.random.default_rng(0)
    for low, span in zip(rng.normal(0, 9, 60), 10 ** rng.uniform(-2, 4, 60), strict=True):
        assert 11 <= len(study(table(ann=low + span * QUALITY[:30]), "all").ratings.scale) <= 21


def test_a_code_for_no_answer_does_not_stretch_the_scale():
    slider = table(ann=[999, *np.round(100 * QUALITY[1:])])
    with pytest.raises(cg.InputError, match=r"'999' may be a code.*--scale 0..100 "):
        study(slider, "all")
    found = study(slider, "all", scale="0..100", skip_off_scale=True)
    assert (found.ratings.scale.tolist(), len(found.ratings)) == ([*range(0, 101, 5)], 199)
    with pytest.raises(cg.InputError, match="'99' may be a code"):
        study(table(ann=[99, *FIVE[1:]]), "all")


def test_reference_raters_on_two_scales_are_pointed_out():
    with pytest.warns(UserWarning, match="'bob' stay in the lowest quarter"):
        study(table(ann=100 * QUALITY, bob=FIVE), "all")
    with pytest.raises(cg.InputError, match="'-1' may be a code"):
        study(table(ann=[-1, *100 * QUALITY]), "all")


def test_a_judge_with_only_blanks_is_left_out():
    found = study(table(bleu=QUALITY, failed=[None, None]), table(ann=FIVE))
    assert found.ratings.workers.tolist() == ["ann", "bleu"]


def test_scale_and_bins_are_the_peoples():
    people = table(ann=np.round(100 * QUALITY))
    found = study(table(gpt=FIVE), people, bins=[0, 20, 40, 60, 80, 100])
    assert (converted(found), found.ratings.bins) == (["gpt"], (0, 20, 40, 60, 80, 100))
    assert labels_of(found, "gpt") == FIVE.tolist()
    cut = cg.read_ratings(people, bins=5)
    assert study(cut, "all").ratings.bins == cut.bins


@pytest.mark.parametrize(
    ("people", "judge", "scale"),
    [
        (FIVE.clip(3, 5), FIVE, [1, 2, 3, 4, 5]),
        ([1, 2, 2, 3, 3, 4], FIVE, [1, 2, 3, 4, 5]),
        ([1, 2, 3, 4, 5], np.ceil(10 * QUALITY), [1, 2, 3, 4, 5]),
        ([1, 2, 3, 4, 5], FIVE // 3, [1, 2, 3, 4, 5]),
    ],
)
def test_a_judge_shows_the_grades_that_few_people_missed(people, judge, scale):
    assert study(table(gpt=judge), table(ann=people)).ratings.scale.tolist() == scale


def test_later_labels_are_converted_as_the_fits_were():
    rows = table(ann=FIVE, bleu=np.minimum(QUALITY**2, 0.7), ok=FIVE > 2, gpt=FIVE)
    found = study(rows, "ann")
    again = later(found, rows)
    assert again.ratings.to_frame().equals(found.ratings.to_frame())
    np.testing.assert_allclose(again.fine, found.fine, atol=0.05)
    best = later(found, table(bleu=[0.7, 0.8], eve=[2], ann=[1]))
    assert (labels_of(best, "bleu"), references(best)) == ([5, 5], ["ann"])
    assert later(study(table(ann=FIVE), "all"), table(eve=[2])).is_reference.all()
    with pytest.raises(cg.InputError, match="far beyond the scores that the fit saw from 'bleu'"):
        later(found, table(bleu=100 * QUALITY))
    with pytest.raises(cg.InputError, match=r"new to the fit must use .* 'BLEU'"):
        later(found, table(BLEU=QUALITY))


def test_each_criterion_has_its_own_reference():
    judges = pd.concat([table(bleu=QUALITY).assign(aspect=name) for name in ("tone", "style")])
    people = pd.concat(
        [table(ann=FIVE).assign(aspect="tone"), table(ann=FIVE // 3).assign(aspect="style")]
    )
    for reference in (people, people.set_index(["item", "aspect"])["label"]):
        found = read_studies(judges, reference, per="aspect")
        assert labels_of(found["tone"], "bleu") == FIVE.tolist()
        assert labels_of(found["style"], "bleu") == (FIVE // 3).tolist()
    with pytest.raises(cg.InputError, match="none for 'style'"):
        read_studies(judges, people[:200], per="aspect")
