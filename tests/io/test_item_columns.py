import pickle

import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.data.ratings import keep_labels
from crowdgrade.io.gold import read_gold
from crowdgrade.io.item_columns import read_covariates, read_groups
from crowdgrade.io.splitting import split_gold, split_ratings

TEXT = """\
item,worker,label,System,length,seconds,half
3,ann,1,m10,1.5,1,x
3,bob,2,,1.5,2,x
1,ann,2,m2,30,3,
2,ann,1,m10,4,4,
"""
SYSTEMS = {3: "m10", 1: "m2", 2: "m10", 99: "other"}
CRITERIA = "item,worker,aspect,label\na,ann,tone,1\nb,ann,tone,2\na,ann,style,3\nb,ann,style,5\n"


@pytest.fixture
def ratings(write):
    return cg.read_ratings(write(TEXT))


def test_groups_come_from_any_source(ratings, write):
    series = pd.Series(SYSTEMS)
    lines = "".join(f"{item},{name}\n" for item, name in SYSTEMS.items())
    file = write("essay,model\n" + lines, "groups.csv")
    frames = [series.to_frame("model"), series.rename_axis("item").reset_index(name="model")]
    files = [file, str(file), (str(file),), write(lines, "bare.csv")]
    for source in ["system", ("System",), SYSTEMS, series, *frames, *files]:
        groups = read_groups(source, ratings)
        assert (groups.codes.tolist(), groups.names.tolist()) == ([0, 1, 1], ["m2", "m10"])
    assert "1 unrated item: '99'" in read_groups(file, ratings).notes[1]


def test_columns_outlive_the_table(ratings):
    for copy in (
        pickle.loads(pickle.dumps(ratings)),
        keep_labels(ratings, ratings.grade_codes > 0),
    ):
        assert read_groups("system", copy).codes.tolist() == [0, 1, 1]


def test_columns_of_other_layouts(write):
    write("item,label,system\nb,1,y\n", "judges/ann.csv")
    folder = write("item,label,system\na,2,x\nb,2,y\n", "judges/bob.csv").parent
    sources = [
        (folder, {}),
        (write("item,system,ann,bob\nb,y,1,2\na,x,2,2\n", "wide.csv"), {}),
        (write("item,system,1,2\nb,y,1,2\na,x,0,2\n", "votes.csv"), {"counts": True}),
        (write('item,system,label\nb,y,"[1, 2]"\na,x,"[2, 2]"\n', "lists.csv"), {}),
        (write("q,system,rater,label\n1,y,a,1\n1,x,a,2\n", "two.csv"), {"item": ["q", "system"]}),
    ]
    for source, options in sources:
        groups = read_groups("system", cg.read_ratings(source, **options))
        assert groups.names[groups.codes].tolist() == ["x", "y"]


def test_dummy_columns_stay_apart_as_covariates(write):
    ratings = cg.read_ratings(write("item,worker,label,is_a,is_b\nx,ann,1,1,0\ny,ann,2,0,1\n"))
    assert read_covariates("is_*", ratings).to_numpy().tolist() == [[1, 0], [0, 1]]


def test_covariates_are_numbers_by_item(ratings, write):
    file = write("item;length\n3;1,5\n2;4\n1;30\n", "lengths.csv")
    series = pd.Series({3: 1.5, 1: 30, 2: 4}, name="length")
    for source in ("length", ["length"], file, series, series.to_frame()):
        table = read_covariates(source, ratings)
        assert table.to_dict() == {"length": {"1": 30.0, "2": 4.0, "3": 1.5}}


@pytest.mark.parametrize(
    ("reader", "source", "message"),
    [
        (read_groups, "seconds", "'seconds' varies within an item: '3' has both '1' and '2'"),
        (read_groups, "half", "no 'half' for 2 items: '1', '2'"),
        (read_groups, "absent", "neither a file nor a column.*'System', 'length'"),
        (read_groups, {1: "a"}, "for 2 items: '2', '3'"),
        (read_groups, {"x": "a"}, "none of the rated items"),
        (read_groups, pd.Series(["a", "b"], [1, 1]), "varies within an item"),
        (read_groups, pd.DataFrame({"a": 1, "b": 2}, [1, 2, 3]), "several columns"),
        (read_covariates, "system", "must be a number, but item '1' has 'm2'"),
        (read_covariates, {1: 1, 2: 2, 3: float("inf")}, "must be a number"),
    ],
)
def test_unusable_columns(ratings, reader, source, message):
    with pytest.raises(cg.InputError, match=message):
        reader(source, ratings)


def test_each_criterion_has_its_own_ratings_and_gold(write):
    parts = split_ratings(write(CRITERIA), "aspect")
    assert {name: list(part.scale) for name, part in parts.items()} == {
        "style": [3, 4, 5],
        "tone": [1, 2],
    }
    gold = split_gold(write("item,Aspect,gold\nb,style,4\n", "gold.csv"), "aspect", parts)
    assert gold["tone"] is None
    assert read_gold(gold["style"], parts["style"]).codes.tolist() == [-1, 1]
    assert split_gold(None, "aspect", parts) == {"style": None, "tone": None}


def test_criteria_in_wide_tables_and_folders(write):
    wide = write("item,aspect,ann,bob\na,tone,1,2\na,style,2,3\n", "wide.csv")
    write("item,aspect,label\na,tone,1\na,style,2\n", "judges/ann.csv")
    folder = write("item,aspect,label\na,tone,2\na,style,3\n", "judges/bob.csv").parent
    for source in (wide, folder):
        style = split_ratings(source, "aspect")["style"].to_frame()
        assert style.to_numpy().tolist() == [["a", "ann", 2], ["a", "bob", 3]]


def test_unusable_criteria(write):
    with pytest.raises(cg.InputError, match="row 6: 'aspect' is blank"):
        split_ratings(write(CRITERIA + "c,ann,,1\n"), "aspect")
    with pytest.raises(cg.InputError, match="no column 'aspect'"):
        split_gold(write("item,gold\na,1\n"), "aspect", ["tone"])
    with pytest.raises(cg.InputError, match="Spell them the same way"):
        split_gold(write("item,aspect,gold\na,Tone,1\n"), "aspect", ["tone"])


@pytest.mark.parametrize("twin", ["gpt-4", "GPT4", "gpt_4", "GPT-4."])
def test_groups_that_look_alike_are_pointed_out(ratings, twin):
    groups = read_groups({1: "GPT-4", 2: twin, 3: "GPT-4.1"}, ratings)
    assert len(groups.names) == 3
    assert groups.notes[1].startswith("Kept apart groups that look alike")
    assert "GPT-4.1" not in groups.notes[1]
