import json

import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.io.gold import read_gold
from crowdgrade.io.item_columns import read_covariates, read_groups
from crowdgrade.io.pairs import read_pairs
from crowdgrade.studies.reference import read_studies

LOG = """\
item,worker,kind,round,label
,ann,welcome,1,Hello
a,ann,rating,1,1
b,ann,rating,2,2
c,ann,control,1,3
"""


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("kind=rating", "ab"),
        ("Kind = RATING", "ab"),
        (["kind=rating", "kind=control"], "abc"),
        (["kind=rating", "round=1.0"], "a"),
        (["kind=rating", "worker=ann"], "ab"),
    ],
)
def test_rows_are_kept_and_counted(read, where, items):
    reading = read(LOG, where=where, scale="1..3")
    assert [label[:5] for label in reading.labels] == [f"{item} ann" for item in items]
    assert "of 4 whose 'kind' is" in reading.text


def test_a_mapping_takes_one_value_or_several(write):
    table = pd.read_csv(write(LOG))
    ratings = cg.read_ratings(table, where={"kind": ["rating", "control"], "round": 1})
    assert list(ratings.items) == ["a", "c"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("kind", "--where kind=rating"),
        ("sort=x", "no column 'sort'"),
        ("kind=x", "one of 'welcome', 'rating', 'control'"),
    ],
)
def test_unusable_conditions(refusal, where, message):
    assert message in refusal(LOG, where=where)


def test_the_column_is_no_rater_in_a_wide_table(read):
    text = "item,round,ann,bob\na,1,1,2\nb,2,3,3\nc,3,1,1\n"
    assert read(text, where="round=1").labels == ["a ann 1", "a bob 2"]
    assert len(read(text, where=["round=1", "round=2"]).labels) == 4


def test_a_condition_on_nested_records(read):
    answers = [{"user": "ann", "value": n, "name": name} for n, name in enumerate("xy")]
    text = json.dumps([{"id": "a", "responses": answers}])
    assert read(text, where="name=y", scale="0..1").labels == ["a ann 1"]


def test_a_file_with_no_such_row_is_named(read, write):
    write("item,kind,label\na,trial,1\n", "judges/ann.csv")
    reading = read(write(LOG, "judges/bob.csv").parent, where="kind=rating")
    assert "No row was kept of 'ann.csv'" in reading.text
    assert len(reading.labels) == 2


def test_a_choice_of_raters_leaves_the_reference_whole(write):
    people = pd.DataFrame({"item": ["a", "b"], "worker": "bob", "label": [1, 2]})
    study = read_studies(write(LOG), people, where=["kind=rating", "worker=ann"])[""]
    assert list(study.ratings.workers) == ["ann", "bob"]


def test_other_tables_are_cut_alike_if_they_have_the_column(write):
    ratings = cg.read_ratings(write(LOG), where="kind=rating")
    both = pd.DataFrame(
        {"item": [*"abab"], "kind": ["rating"] * 2 + ["x"] * 2, "label": [1, 2] * 2}
    )
    both.loc[2:, "label"] = [2, 1]
    for table in (both, both[:2].drop(columns="kind")):
        assert read_gold(table, ratings).codes.tolist() == [0, 1]
        assert read_groups(table, ratings).codes.tolist() == [0, 1]
        assert read_covariates(table, ratings)["label"].tolist() == [1, 2]
        assert len(read_studies(ratings, table)[""].ratings) == 4
    with pytest.raises(cg.InputError, match="no row whose 'kind' is 'rating'"):
        read_gold(both[2:], ratings)
    pairs = both.rename(columns={"item": "prompt"}).assign(first="x", second="y")
    assert len(read_pairs(pairs, where={"kind": "x"}).ratings) == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_words_among_the_grades_lead_to_where():
    log = pd.DataFrame({"item": [*"aabb"], "kind": ["intro", "rating"] * 2, "worker": "ann"})
    log["label"] = ["space", "1", "space", "2"]
    with pytest.raises(cg.InputError, match=r"'space' is not a number.*--where"):
        cg.read_ratings(log)
    assert len(cg.read_ratings(log, where={"kind": "rating"})) == 2
