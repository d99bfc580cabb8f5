import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import crowdgrade as cg
from crowdgrade.data.missing import missing_codes


def votes(*labels):
    return "item;worker;label\n" + "".join(f"a;w{i};{x}\n" for i, x in enumerate(labels))


def frame(labels):
    return pd.DataFrame({"item": "a", "worker": range(len(labels)), "label": labels})


def grades(reading):
    return [label.split(" ", 2)[2] for label in reading.labels]


def test_spellings_of_a_grade(read):
    assert grades(read(votes("3", "3.0", " 3 ", "+3", "3,0", "03", 4))) == ["3"] * 6 + ["4"]
    reading = read(votes("Very Good", "very  good", "POOR"), scale=["poor", "Very good"])
    assert grades(reading) == ["Very good", "Very good", "poor"]


@pytest.mark.parametrize(
    ("labels", "scale"),
    [
        ([2, 0, 1], [0, 1, 2]),
        ([1, "−2", -1], [-2, -1, 0, 1]),
        ([2, 1, 2.5], [1.0, 1.5, 2.0, 2.5]),
        ([10, 2, 9, 1], range(1, 11)),
        ([5, 10], range(5, 11)),
        ([0, 25, 100], [0, 25, 50, 75, 100]),
        ([0.1, 0.3, 0.2], [0.1, 0.2, 0.3]),
        (["TRUE", "false"], ["False", "True"]),
    ],
)
def test_the_scale_is_ordered_by_value(read, labels, scale):
    assert read(votes(*labels)).scale == " < ".join(map(str, scale))


def test_a_grade_nobody_used_stays(read):
    reading = read(votes(3, 3, 5, 5))
    assert reading.scale == "3 < 4 < 5"
    assert "nobody used it: '4'" in reading.text
    assert read(votes(3, 3), scale="1..5").scale == "1 < 2 < 3 < 4 < 5"


def test_a_lone_grade_needs_a_scale(refusal):
    assert "scale is unknown" in refusal(votes(3, 3))


def test_words_are_never_sorted(read, refusal):
    assert "with --scale (scale= in Python)" in refusal(votes("good", "poor"))
    assert read(votes("good", "poor"), scale=["poor", "fair", "good"]).scale == "poor < fair < good"


def test_only_an_ordered_categorical_gives_an_order():
    labels = pd.Categorical(["good", "poor"], ["poor", "fair", "good"])
    assert list(cg.read_ratings(frame(labels.as_ordered())).scale) == ["poor", "fair", "good"]
    with pytest.raises(cg.InputError, match="order is unknown"):
        cg.read_ratings(frame(labels))


def test_blank_labels_are_skipped_and_counted(read, refusal):
    reading = read(votes(1, "", "NaN", "N/A", "None", 2))
    assert grades(reading) == ["1", "2"]
    assert "Skipped 4 blank labels, counting 'N/A', 'NaN', 'None' as blank" in reading.text
    assert "Left out 4 workers with no usable label: 'w1'" in reading.text
    assert "only blank labels" in refusal(votes("", "NA"))
    assert "Skipped 2 blank labels." in cg.read_ratings(frame([1, np.nan, None, 2])).notes


def test_none_can_be_a_grade(read, refusal):
    assert grades(read(votes("None", "mild"), scale=["none", "mild"])) == ["none", "mild"]
    assert "'None' is not on the scale" in refusal(votes("None", "mild"), scale=["mild", "bad"])


@pytest.mark.parametrize("stray", ["10", "I cannot say", "1,000"])
def test_labels_off_the_scale(read, refusal, stray):
    text, scale = votes(0, 3, stray), [0, 1, 2, 3]
    message = refusal(text, scale=scale)
    assert f"ratings.csv, row 4: '{stray}' is not on the scale" in message
    assert "--skip-off-scale (skip_off_scale=True in Python)" in message
    reading = read(text, scale=scale, skip_off_scale=True)
    assert grades(reading) == ["0", "3"]
    assert f"Skipped 1 label off the scale: '{stray}'" in reading.text


def test_strays_without_a_declared_scale(read, refusal):
    assert "row 4: 'unsure' is not a number" in refusal(votes(1, 2, "unsure"))
    assert grades(read(votes(1, 2, "unsure"), skip_off_scale=True)) == ["1", "2"]
    assert "row 5: '10' may be a code" in refusal(votes(0, 1, 3, 10))
    assert "row 5: '-99'" in refusal(votes(1, 2, 3, -99))
    assert "no label on the scale" in refusal(votes(7), scale=[1, 2], skip_off_scale=True)


@pytest.mark.parametrize("labels", [[0.73, 0.112, 0.5], [3.2, 1.7, 4.1], range(101), [1, 1e30]])
def test_continuous_scores_are_refused(refusal, labels):
    assert "Bin continuous scores" in refusal(votes(*labels))


@pytest.mark.parametrize(
    ("scale", "expected", "kind"),
    [
        (["1", "2.0", " 3"], [1, 2, 3], int),
        ("1;1,5;2", [1.0, 1.5, 2.0], float),
        ("3..1", [3, 2, 1], int),
        (np.array([1.0, 2.0]), [1, 2], int),
        ([1, 2, "3+"], ["1", "2", "3+"], str),
    ],
)
def test_declared_scales(scale, expected, kind):
    found = cg.read_ratings(frame([1, 2]), scale).scale.tolist()
    assert found == expected
    assert {type(grade) for grade in found} == {kind}


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ([1], "two or more"),
        (["Good", "good"], "twice"),
        ("1,,2", "blank grade"),
        ([1, None], "blank grade"),
        (5, "in order"),
        ({1, 2}, "in order"),
        ("1..999999999", "limit of 50"),
    ],
)
def test_unusable_scales(scale, message):
    with pytest.raises(cg.InputError, match=message):
        cg.read_ratings(frame([1, 2]), scale)


@given(st.lists(st.integers(-12, 12), min_size=2, unique=True), st.sampled_from([1, 2, 4]))
def test_an_inferred_scale_is_even_and_keeps_every_label(steps, per_unit):
    labels = [step / per_unit for step in steps]
    assume(not missing_codes(np.array(labels)))
    ratings = cg.read_ratings(frame(labels))
    assert ratings.to_frame()["label"].tolist() == labels
    assert len(set(np.diff(ratings.scale))) == 1
    assert (ratings.scale[0], ratings.scale[-1]) == (min(labels), max(labels))


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "string"])
def test_a_missing_label_of_a_nullable_type_is_blank(dtype):
    assert "Skipped 1 blank label." in cg.read_ratings(frame(pd.array([1, None, 2], dtype))).notes
