import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.io.gold import read_gold

TEXT = "item,worker,label\n1,ann,1\n2,ann,2\n10,ann,3\n"
TABLE = pd.DataFrame({"item": [10, 1], "label": [2, 3]})


@pytest.fixture(params=[int, str])
def ratings(request):
    items = [request.param(item) for item in (1, 2, 10)]
    return cg.read_ratings(pd.DataFrame({"item": items, "worker": "ann", "label": [1, 2, 3]}))


@pytest.mark.parametrize(
    "source",
    [
        {10: 2, "1": "3.0"},
        pd.Series([2, 3, np.nan], [10.0, 1.0, 2.0]),
        TABLE,
        TABLE.set_index("item"),
        pd.DataFrame({"truth": [2, 3]}, [10, 1]),
        pd.concat([TABLE, TABLE]),
        "task;Truth\n10;2\n1;3\n2;\n",
        "essay,stars\n10,2\n1,3\n",
        "id,essay,grade\n77,10,2\n78,1,3\n",
        "item,worker,label,gold\n10,ann,1,2\n10,bob,3,2\n1,ann,1,3\n",
        TABLE.to_json(orient="records", lines=True),
        TABLE.to_parquet(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_source_gives_the_same_gold(ratings, write, source):
    gold = read_gold(write(source) if isinstance(source, str | bytes) else source, ratings)
    assert gold.codes.tolist() == [2, -1, 1]
    assert gold.codes.dtype == np.int64
    assert gold.notes[0] == "Gold for 2 of 3 items."


def test_no_gold(ratings):
    gold = read_gold(None, ratings)
    assert (gold.codes.tolist(), gold.notes) == ([-1, -1, -1], ())


def test_unknown_items_are_named(read, write):
    text = read(TEXT, gold=write("item,label\n1,1\n01,1\nzebra,9\n", "gold.csv")).text
    assert "Skipped gold for 2 unrated items: '01', 'zebra'." in text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,label\nx,1\n", "none of the rated items: it has 'x'"),
        ("item,label\n1,1\n2,4\n", "row 3: the gold grade '4' of item '2' is not on the scale"),
        ("item,label\n2,4\n", "no rater used, list every grade with --scale"),
        ("item,label\n2,1\n1,1\n2,3\n", "item '2' has conflicting gold grades, '1', '3'"),
        ("item,label\n,1\n", "row 2: the gold grade has no item"),
        ("item,label\n1,\n", "holds no gold grades"),
        ("item,label,score\n1,1,2\n", "one column of gold grades"),
        ("id,essay,label\n1,2,1\n77,10,1\n", "one column of item ids"),
        ("label\n1\n", "one column of item ids"),
    ],
)
def test_unusable_gold_is_refused_by_name(refusal, write, content, message):
    found = refusal(TEXT, gold=write(content, "gold.csv"))
    assert "gold.csv" in found
    assert message in found


def test_a_column_of_gold_is_not_used_unasked(read):
    text = read("item,worker,label,gold\n1,ann,1,2\n2,ann,2,\n").text
    assert "The gold in 'gold' is used only if" in text
    assert "Gold for" not in text


def test_gold_of_another_type_is_refused(ratings):
    with pytest.raises(cg.InputError, match="type list"):
        read_gold([1, 2, 3], ratings)
