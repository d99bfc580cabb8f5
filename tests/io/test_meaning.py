"""Values that mean something else than they seem to: codes, ranks, copies and booleans."""

import re

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.io.gold import read_gold
from crowdgrade.io.item_columns import read_groups
from crowdgrade.studies.reference import read_studies


def crowd(low, high, n=150):
    rng = np.random.default_rng(0)
    truth = rng.uniform(low - 0.5, high + 0.5, n).repeat(3)
    label = rng.normal(truth, (high - low) / 8).round().clip(low, high).astype(int)
    return pd.DataFrame({"item": np.arange(n).repeat(3), "worker": [*"abc"] * n, "label": label})


def with_code(table, *codes):
    table = table.copy()
    table.loc[5::14, "label"] = np.resize(codes, len(table[5::14]))
    return table, table.drop(table.index[5::14])


def advice(source, **options):
    """Return the message, and the scales or bins that it offers."""
    with pytest.raises(cg.InputError) as caught:
        cg.read_ratings(source, **options)
    offers = re.findall(r"--(scale|bins) (\S+) \(", str(caught.value))
    return str(caught.value), [{name: value} for name, value in offers]


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        *((1, 10, [code]) for code in (-1, 0, 99, -99, 999, -9)),
        *((1, 5, codes) for codes in ([0], [9], [8, 9], [-1, -2], [-1, 99], [97, 98, 99])),
        (1, 7, [9]),
        (0, 2, [-1]),
        (-2, 2, [-9]),
    ],
)
def test_a_code_for_no_answer_is_refused_until_it_is_settled(low, high, codes):
    table, clean = with_code(crowd(low, high), *codes)
    message, (skipping, keeping) = advice(table)
    assert "may be a code for no answer" in message
    found = cg.read_ratings(table, skip_off_scale=True, **skipping)
    pd.testing.assert_frame_equal(found.to_frame(), cg.read_ratings(clean).to_frame())
    assert len(cg.read_ratings(table, **keeping)) == len(table)


@pytest.mark.parametrize("ends", [(-2, 2), (-1, 1), (-3, 3), (0, 10), (0, 3), (0, 1), (1, 9)])
def test_a_scale_that_reaches_zero_or_below_is_kept_despite_careless_raters(ends):
    table = crowd(*ends)
    lazy = table[::3].assign(worker="lazy", label=ends[0])
    wild = lazy.assign(worker="wild", label=np.resize(range(ends[0], ends[1] + 1), len(lazy)))
    scale = cg.read_ratings(pd.concat([table, lazy, wild])).scale
    assert scale.tolist() == [*range(ends[0], ends[1] + 1)]


@pytest.mark.parametrize("code", [-1, 999])
def test_a_code_among_sliders_is_neither_binned_in_ratings_nor_in_gold(code):
    table, clean = with_code(crowd(0, 100), code)
    _, (skipping, _) = advice(table, bins=4)
    found = cg.read_ratings(table, skip_off_scale=True, **skipping)
    assert found.to_frame().equals(cg.read_ratings(clean, bins=4).to_frame())
    with pytest.raises(cg.InputError, match="may be a code"):
        read_gold({0: code, 1: 60}, cg.read_ratings(clean, bins=4))
    assert read_gold({0: code, 1: 60}, found).codes[:2].tolist() == [-1, 2]


@pytest.mark.parametrize(("top", "code"), [(5, -1), (5, 0), (10, -1), (100, 999)])
def test_a_judges_code_is_not_converted_to_a_grade(top, code):
    people = crowd(1, 5)
    judge, clean = with_code(crowd(1, top).assign(item=people["item"], worker="gpt"), code)
    with pytest.raises(cg.InputError, match=r"may be a code.*--skip-off-scale"):
        read_studies(judge, people)
    found = read_studies(judge, people, skip_off_scale=True)[""].ratings
    assert found.to_frame().equals(read_studies(clean, people)[""].ratings.to_frame())


def test_minus_one_in_qrels_is_unjudged_unless_the_scale_has_it(read, write):
    qrels = write("q1 0 a 1\nq1 0 b -1\nq1 0 c 0\n", "ann.qrels")
    assert read(qrels).labels == ["q1:a ann 1", "q1:c ann 0"]
    assert len(read(qrels, scale="-1..1").labels) == 3
    rated = write("q1 0 a 1\nq1 0 b 1\nq1 0 c 0\n", "bob.qrels")
    assert "Gold for 2 of 3 items" in read(rated, gold=qrels).text


@pytest.mark.parametrize("name", ["rank", "Ranking", "position", "place", "humanRank", "rank_1"])
def test_ranks_are_refused_until_their_direction_is_given(name):
    table = pd.DataFrame({"item": range(12), "worker": "ann", name: [1, 2, 3] * 4})
    message, (falling, rising) = advice(table.assign(system=[*"abc"] * 4), label=name)
    assert "may hold ranks" in message
    for scale, best in [(falling, "a"), (rising, "c")]:
        ratings = cg.read_ratings(table.assign(system=[*"abc"] * 4), label=name, **scale)
        assert cg.fit(ratings, model="mean", groups="system").groups["rank"].idxmin() == best
    with pytest.raises(cg.InputError, match="may hold ranks"):
        read_studies(table, "all", label=name)


@pytest.mark.parametrize("name", ["frank", "workplace", "composition"])
def test_other_words_are_no_ranks(name):
    assert len(cg.read_ratings(crowd(1, 3, 4).rename(columns={"label": name}), label=name)) == 12


def test_an_export_that_was_appended_counts_once_and_true_repeats_all_count():
    table = crowd(1, 5, 30)
    again = pd.concat([table, table[::3].assign(label=table["label"][1::3].to_numpy())])
    assert len(cg.read_ratings(again)) == len(again)
    for once, appended in [
        (table, pd.concat([table] * 2)),
        (table, pd.concat([table[:40], table]).sample(frac=1, random_state=0)),
        (again, pd.concat([again] * 3)),
        (table[["item", "label"]], pd.concat([table[["item", "label"]]] * 2)),
    ]:
        assert cg.read_ratings(appended).to_frame().equals(cg.read_ratings(once).to_frame())
    assert len(cg.read_ratings(pd.concat([table.assign(trial=n) for n in (1, 2)]))) == 180
    unanimous = pd.DataFrame({"item": np.arange(30).repeat(2), "label": np.arange(60) // 2 % 3})
    assert len(cg.read_ratings(unanimous)) == 60


@pytest.mark.parametrize(
    ("yes", "no", "scale"),
    [
        (True, False, None),
        ("TRUE", "false", None),
        (True, False, [True, False]),
        (True, False, [0, 1]),
        ("yes", "no", "no,yes"),
        ("pass", "fail", "fail,pass"),
    ],
)
def test_the_mean_of_two_grades_is_the_pass_rate(yes, no, scale, tmp_path):
    table = pd.DataFrame({"item": range(6), "worker": "ann", "label": [yes] * 5 + [no]})
    fit = cg.fit(table.assign(system="s"), model="majority", groups="system", scale=scale)
    fit.save(tmp_path / "fit.nc")
    for one in (fit, cg.load(tmp_path / "fit.nc")):
        assert one.groups["mean"].item() == pytest.approx(5 / 6)


def test_an_id_is_preferred_to_a_signed_url_and_other_tables_may_use_either():
    urls = [f"https://files.example/{n}.png?Signature=s{n}" for n in (1, 1, 2, 2)]
    batch = {"HITId": [*"hhkk"], "WorkerId": [*"abab"], "Input.url": urls, "Answer.q": [1, 2, 3, 3]}
    ratings = cg.read_ratings(pd.DataFrame(batch))
    assert ratings.items.tolist() == ["h", "k"]
    for gold in ({"k": 2}, {urls[2]: 2}, pd.DataFrame({"Input.url": urls[2:3], "gold": [2]})):
        assert read_gold(gold, ratings).codes.tolist() == [-1, 1]
    assert read_groups(dict(zip(urls, "xxyy", strict=True)), ratings).codes.tolist() == [0, 1]
    assert cg.read_ratings(pd.DataFrame(batch), item="Input.url").items[0] == urls[0]


def test_notes_name_files_without_their_folders(write, tmp_path):
    path = write("item,worker,label\na,ann,1\nb,ann,7\nc,ann,2\n", "data/ann.csv")
    for source in (path, path.parent):
        notes = " ".join(cg.read_ratings(source, "1..3", skip_off_scale=True).notes)
        assert "first in ann.csv, row 3" in notes
        assert str(tmp_path) not in notes


def test_the_advised_scale_keeps_the_half_points_that_nobody_used():
    table = pd.DataFrame({"item": range(5), "worker": "gpt", "score": [1, 3, 2.5, -1, 3]})
    assert advice(table)[1][0] == {"scale": "1,1.5,2,2.5,3"}


def test_a_worker_column_that_was_left_empty_means_no_rater_ids(read):
    assert read("item,worker,label\na,,1\nb,,2\nc,,\n").labels == ["a anonymous 1", "b anonymous 2"]


@pytest.mark.parametrize("backwards", ["a", "ab"])
def test_zero_is_a_grade_where_some_raters_reverse_the_scale(backwards):
    table = crowd(0, 4, 600)
    table["label"] = table["label"].mask(table["worker"].isin([*backwards]), 4 - table["label"])
    assert cg.read_ratings(table).scale.tolist() == [0, 1, 2, 3, 4]


def test_a_judge_who_uses_zero_and_then_the_upper_half_is_kept():
    people = crowd(1, 5)
    judge = people.assign(worker="gpt", label=people["label"].map({1: 0, 2: 5, 3: 6, 4: 7, 5: 8}))
    assert len(cg.read_ratings(judge)) == len(judge)
    assert len(read_studies(judge, people)[""].ratings) == 2 * len(judge)


def test_lists_inside_cells_are_bounded_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr("crowdgrade.data.limits.MAX_CONTAINERS", 100)
    table = pd.DataFrame({"item": ["a"], "label": [f"[{'[],' * 200}1]"]})
    with pytest.raises(cg.InputError, match="past the limit of 100 lists"):
        cg.read_ratings(table)
