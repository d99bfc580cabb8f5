import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdgrade as cg

LABELS = ["a ann 1", "a bob 2", "b bob 3"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item,ann,bob\na,1,2\nb,,3\n", {}),
        ("Rater,a,b\nann,1,\nbob,2,3\n", {}),
        ("Spring marks\nBy,Cy\n\nitem,ann,bob\na,1,2\nb,NA,3\nMean,1,2.5\n", {}),
        ("item,text,ann,bob,mean,gold\na,One,1,2,1.5,1\nb,Two,,3,3,3\n", {}),
        ("item,ann,bob\na,1,2\nb,,3\nAvg,1,2.5\nMax,1,3\nCount,1,2\n", {}),
        ("item,EssayId,ann,bob,Mean score,n_ratings\na,1,1,2,1.5,2\nb,2,,3,3,1\n", {}),
        ("essay,ann,bob\na,1,2\nb,,3\n", {"item": "essay"}),
        ("essay,ann,bob\na,1,2\nb,,3\n", {"wide": "workers"}),
        (",a,b\nann,1,\nbob,2,3\n", {"wide": "items"}),
        ("id,a,b\nann,1,\nbob,2,3\n", {"wide": "items"}),
        ("item,year,ann,bob\na,2020,1,2\nb,2021,,3\n", {"label": ["ann", "b*"]}),
    ],
)
def test_wide_sheets(read, text, options):
    assert read(text, **options).labels == LABELS


def test_empty_raters_and_items_are_reported(read):
    reading = read("item,ann,bob,cy,comments\na,1,2,,hard\nb,,3,,\nc,,,,\n")
    assert reading.labels == LABELS
    assert "Left out 1 worker with no usable label: 'cy'" in reading.text
    assert "Left out 1 item with no usable label: 'c'" in reading.text
    assert "not grades: 'comments'" in reading.text


def test_numbered_columns_tell_the_direction(read):
    assert read("id,rater1,rater2\na,1,2\n").labels == ["a rater1 1", "a rater2 2"]
    assert read("id,item_1,item_2\nann,1,2\n").labels == ["item_1 ann 1", "item_2 ann 2"]
    assert read("Rater 1,Rater 2\n1,2\n").labels == ["2 Rater 1 1", "2 Rater 2 2"]


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y\na,1,2\nb,2,3\n",
        "essay,ann,bob\na,1,2\nb,2,3\n",
        "item,who,stars\na,1,2\na,2,3\n",
        "item,user_id,stars\na,1,2\nb,2,3\n",
        "item,who,stars,effort\na,ann,1,2\nb,ann,2,3\n",
        "item,worker_1,mark_1,worker_2,mark_2\na,ann,1,bob,2\n",
    ],
)
def test_an_ambiguous_layout_is_not_guessed(refusal, text):
    assert "--wide workers (wide='workers' in Python)" in refusal(text)


def test_word_grades(read, refusal):
    text = "item,title,ann,bob\na,One,good,Poor\nb,Two,,good\n"
    assert "order is unknown" in refusal(text)
    assert read(text, scale=["poor", "good"]).labels == ["a ann good", "a bob poor", "b bob good"]


def test_an_error_names_the_cell(refusal):
    assert "row 3, column 'bob': '9'" in refusal("item,ann,bob\na,1,2\nb,1,9\n", scale=[1, 2])


def test_other_numbers_are_not_taken_for_grades(refusal):
    assert "under 'age' are far larger" in refusal("rater,age,a,b\nann,31,1,2\nbob,24,2,3\n")


def test_a_column_named_unlike_the_raters_is_not_taken_for_one(read, refusal):
    text = "item,rater1,rater2,batch\na,1,2,1\n"
    assert "named as workers, except 'batch'" in refusal(text)
    assert read(text, label="rater*").labels == ["a rater1 1", "a rater2 2"]
    assert len(read(text, label="*").labels) == 3


def test_names_that_resemble_summaries_are_kept(read):
    reading = read("rater,Mean Girls,Total Recall\nDavid,1,2\nMax,2,3\nMean,1.5,2.5\n")
    assert reading.text.startswith("4 labels on 2 items from 2 workers")


def test_a_first_column_of_numbers_may_be_ids_or_grades(read, refusal):
    text = "x,y\n1,2\n2,3\n"
    assert "could hold grades or item ids" in refusal(text, wide="workers")
    assert read(text, wide="workers", item="x").labels == ["1 y 2", "2 y 3"]
    assert len(read(text, wide="workers", label="*").labels) == 4


def test_a_missing_header_does_not_cost_a_row(read, refusal):
    text = "a,1,2\nb,2,1\n"
    assert "Add a header row" in refusal(text, wide="workers")
    assert read(text, wide="workers", item="a").labels == ["b 1 2", "b 2 1"]


def test_contradictions_are_refused(refusal):
    assert "Leave out --worker" in refusal("item,x,y\na,1,2\n", wide="workers", worker="x")
    assert "no columns of grades" in refusal("item\na\n", wide="workers")
    long = "item,worker,label\na,ann,1\na,bob,2\n"
    assert "a row for each label" in refusal(long, wide="workers")


def test_a_dataframe_is_read_by_its_index():
    kind = pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)
    table = pd.DataFrame({10: ["good", None], 2: ["poor", "good"]}, ["a", "b"]).astype(kind)
    ratings = cg.read_ratings(table, wide="workers")
    assert ratings.to_frame().to_numpy().tolist() == [
        ["a", 2, "poor"],
        ["a", 10, "good"],
        ["b", 2, "good"],
    ]
    assert list(ratings.scale) == list(kind.categories)


def test_every_level_of_an_index_is_part_of_the_id():
    index = pd.MultiIndex.from_tuples([("q", 1), ("r", 2)], names=["task", "doc"])
    table = pd.DataFrame({"ann": [1, 2], "bob": [2, 3]}, index)
    ratings = cg.read_ratings(table, wide="workers")
    assert (list(ratings.items), list(ratings.workers)) == (["q:1", "r:2"], ["ann", "bob"])
    with pytest.raises(cg.InputError, match="--wide workers"):
        cg.read_ratings(table)


@given(st.integers(0, 10**6), st.sampled_from([("item", "worker"), ("worker", "item")]))
def test_a_pivoted_crowd_reads_back(seed, axes):
    long = cg.simulate(8, 4, labels_per_item=2, random_seed=seed).ratings.to_frame()
    table = long.astype({"label": int}).pivot(index=axes[0], columns=axes[1], values="label")
    assert cg.read_ratings(table, range(1, 6)).to_frame().equals(long)


@pytest.mark.parametrize("header", ["essay_id,set,r1,r2", "set,essay_id,r1,r2"])
def test_named_grades_leave_the_column_of_ids(read, header):
    table = pd.DataFrame({"essay_id": [7, 9], "set": 1, "r1": [1, 2], "r2": [2, 2]})
    reading = read(table[header.split(",")].to_csv(index=False), wide="workers", label="r*")
    assert reading.labels == ["7 r1 1", "7 r2 2", "9 r1 2", "9 r2 2"]


@pytest.mark.parametrize("name", ["", "study", "id"])
def test_a_title_on_every_row_names_no_rater(read, name):
    reading = read(f"{name},a,b\nTest,1,2\nTest,2,3\n", wide="items")
    assert reading.labels == ["a 2 1", "a 3 2", "b 2 2", "b 3 3"]
