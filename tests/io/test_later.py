"""An update or a prediction reads its table as the fit read its own."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main
from crowdgrade.data.joining import join_studies
from crowdgrade.studies.later import read_later_reference, read_later_study
from crowdgrade.studies.reference import read_studies

pytestmark = pytest.mark.filterwarnings("ignore::crowdgrade.errors.InputWarning")


def plain(week, seed=0):
    label = np.random.default_rng([week, seed]).integers(1, 6, 36)
    item = [f"w{week}-{n}" for n in np.arange(12).repeat(3)]
    return pd.DataFrame({"item": item, "worker": ["ann", "bob", "cat"] * 12, "label": label})


def other(table):
    return table.assign(label=table["label"] % 5 + 1)


def two(table, name, first, second):
    return pd.concat([table.assign(**{name: first}), other(table).assign(**{name: second})])


def wide(table):
    return table.pivot(index="item", columns="worker", values="label")


LAYOUTS = {
    "label": (
        lambda t: t.rename(columns={"label": "tone"}).assign(score=other(t)["label"]),
        {"label": "tone"},
    ),
    "where": (lambda t: two(t, "kind", "real", "trial"), {"where": "kind=real"}),
    "ids": (
        lambda t: t.set_axis(["essay", "who", "label"], axis=1).assign(task="t", judge="j"),
        {"item": "essay", "worker": "who"},
    ),
    "wide": (lambda t: wide(t).T.rename_axis("who").reset_index(), {"wide": "items"}),
    "some columns": (lambda t: wide(t).assign(age=3), {"label": ["ann", "bob", "cat"]}),
    "repeats": (lambda t: pd.concat([other(t), t]), {"repeats": "last"}),
    "skip": (lambda t: pd.concat([t, t[:1].assign(label=99)]), {"skip_off_scale": True}),
    "nested": (
        lambda t: t.assign(label=[{"tone": n, "score": 1} for n in t["label"]]).rename(
            columns={"label": "marks"}
        ),
        {"label": "tone"},
    ),
}


def fitted(source, scale="1..5", **options):
    return cg.fit(cg.read_ratings(source, scale, **options), model="mean")


def holds(ratings, *tables):
    return ratings.to_frame().equals(cg.read_ratings(pd.concat(tables), "1..5").to_frame())


@pytest.mark.parametrize("name", LAYOUTS)
def test_options_outlast_updates_plain_files_and_saving(name, tmp_path):
    shape, options = LAYOUTS[name]
    fit = fitted(shape(plain(1)), **options).update(shape(plain(2))).update(plain(3))
    fit.save(tmp_path / "fit.nc")
    fit = cg.load(tmp_path / "fit.nc")
    assert holds(fit.update(shape(plain(4))).ratings, *map(plain, range(1, 5)))
    pd.testing.assert_frame_equal(fit.predict(shape(plain(4))), fit.predict(plain(4)))


@pytest.mark.parametrize("name", ["label", "where", "ids", "repeats"])
def test_a_fit_that_stored_only_notes_is_updated_by_them(name):
    shape, options = LAYOUTS[name]
    old = replace(cg.read_ratings(shape(plain(1)), **options), reading={})
    fit = cg.fit(old, model="mean").update(shape(plain(2))).update(shape(plain(3)))
    assert holds(fit.ratings, *map(plain, (1, 2, 3)))


def test_a_fit_that_does_not_know_its_criterion_asks():
    fit, both = fitted(plain(1)), two(plain(2), "aspect", "tone", "style")
    with pytest.raises(cg.InputError, match=r"'aspect' divides the labels.*--where"):
        fit.update(both)
    assert holds(fit.update(both, where="aspect=tone").ratings, plain(1), plain(2))


def test_each_criterion_takes_its_own_rows_and_gold():
    first, second = (two(plain(week), "aspect", "tone", "style") for week in (1, 2))
    fits = cg.fit(first, per="aspect", model="mean", scale="1..5")
    gold = second.query("worker == 'ann'").drop(columns="worker")
    for name, change in {"tone": lambda table: table, "style": other}.items():
        later = fits[name].update(second, gold).update(change(plain(3)))
        assert holds(later.ratings, *(change(plain(week)) for week in (1, 2, 3)))
        known = later.items.query("gold")["grade"]
        assert known.tolist() == change(plain(2))["label"][::3].tolist()
    with pytest.raises(cg.InputError, match="The fit is of 'tone'"):
        fits["tone"].update(second.query("aspect == 'style'"))


def test_an_option_that_is_given_again_holds_for_that_table_and_its_gold():
    weeks = pd.concat([plain(week).assign(week=week) for week in (1, 2)])
    gold = weeks[::3].drop(columns="worker")
    later = fitted(weeks, where="week=1").update(weeks, gold, where="week=2")
    assert holds(later.ratings, plain(1), plain(2))
    assert later.items.query("gold").index.str.startswith("w2").sum() == 12


def test_a_guessed_column_stays_the_one_that_is_read():
    def shape(week):
        return plain(week).rename(columns={"label": "score"}).assign(value=1)

    fit = fitted(shape(1))
    assert holds(fit.update(shape(2).assign(rating=2)).ratings, plain(1), plain(2))
    with pytest.raises(cg.InputError, match=r"ignored 'value'.*--label"):
        fit.update(shape(2).drop(columns="score"))


def test_a_table_that_lacks_what_the_fit_read_is_refused():
    (shape, options), rows = LAYOUTS["label"], two(plain(1), "kind", "real", "trial")
    with pytest.raises(cg.InputError, match="no column 'tone'"):
        fitted(shape(plain(1)), **options).update(shape(plain(2)).drop(columns="tone"))
    fit, renamed = fitted(rows, where="kind=real"), two(plain(2), "type", "real", "trial")
    with pytest.raises(cg.InputError, match=r"by their 'kind'.*--where"):
        fit.update(renamed)
    assert holds(fit.update(renamed, where="type=real").ratings, plain(1), plain(2))


def test_counts_and_bins_are_kept():
    votes = pd.DataFrame({"item": ["a", "b"], "1": [2, 0], "2": [1, 3]})
    fit = fitted(votes, None, counts=True).update(votes.assign(item=["c", "d"]))
    assert fit.ratings.to_frame()["label"].tolist() == [1, 1, 2, 2, 2, 2] * 2
    first, second = (plain(week).eval("label = 20 * label - 7") for week in (1, 2))
    fit = fitted(first, None, bins=[0, 20, 40, 60, 80, 100]).update(second)
    assert holds(fit.ratings, plain(1), plain(2))


def test_the_commands_keep_the_sheet_and_the_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shape, options = LAYOUTS["label"]
    for week in (1, 2):
        with pd.ExcelWriter(f"{week}.xlsx") as book:
            shape(plain(week, 1)).to_excel(book, sheet_name="pilot", index=False)
            shape(plain(week)).to_excel(book, sheet_name="main", index=False)
    fitted("1.xlsx", sheet="main", **options).save("fit.nc")
    plain(2).to_csv("2.csv", index=False)
    for line in ["predict fit.nc 2.xlsx --out a", "predict fit.nc 2.csv --out b"]:
        assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code == 0
    assert pd.read_csv("a/items.csv").equals(pd.read_csv("b/items.csv"))


def test_labels_without_rater_ids_count_once_and_new_ones_are_added():
    first, more = (plain(1, seed)[["item", "label"]] for seed in (0, 1))
    fit = fitted(first)
    assert holds(fit.update(first).update(first[::-1]).ratings, first)
    assert holds(fit.update(pd.concat([first, more[:9]])).ratings, first, more[:9])
    both = fit.update(more)
    assert holds(both.ratings, first, more)
    with pytest.raises(cg.InputError, match=r"no rater ids.*--repeats all"):
        both.update(more)
    assert holds(fit.update(first, repeats="all").ratings, first, first[::-1])


def test_one_new_system_is_no_constant_column():
    fit = cg.fit(plain(1).assign(system=[*"aaabbb"] * 6), model="mean", groups="system")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert len(fit.update(plain(2).assign(system="c")).groups) == 3
        cg.fit(plain(1).assign(system="c"), model="mean", groups="system")
    assert sum("the same for every item" in str(x.message) for x in caught) == 1  # the second's


def test_later_labels_of_a_study_are_read_as_its_own_table_and_its_reference_were():
    shape, options = LAYOUTS["label"]
    judges = plain(1).assign(worker=lambda t: "gpt-" + t["worker"])
    people = shape(plain(1, 1)).rename(columns={"worker": "user"})
    study = read_studies(shape(judges), people[:18], scale="1..5", **options)[""]
    reading = json.loads(json.dumps(study.ratings.reading))
    study = replace(study, ratings=replace(study.ratings, reading=reading))
    assert holds(read_later_study(shape(plain(2)), study).ratings, plain(2))
    assert holds(read_later_reference(people[18:], study).ratings, plain(1, 1)[18:])


@pytest.mark.parametrize("raters", [["eve"] * 6, ["eve", ""] * 3, [""] * 6])
def test_an_experts_sheet_is_gold_or_reference_however_it_is_signed(raters, tmp_path):
    sheet, path = other(plain(1))[:18:3].assign(worker=raters), tmp_path / "for-expert.csv"
    pd.concat([sheet, plain(1)[-1:].assign(worker="", label="")]).to_csv(path, index=False)
    signed, (shape, options) = sheet.replace("", "anonymous"), LAYOUTS["ids"]
    later = fitted(shape(plain(1)), **options).update(gold=path)
    assert later.items.query("gold")["grade"].tolist() == sheet["label"].tolist()
    assert holds(read_studies(plain(1), path, scale="1..5")[""].ratings, plain(1), signed)
    study = read_studies(shape(plain(1)), ["ann"], **options)[""]
    for _ in range(2):
        study = join_studies(study, read_later_reference(path, study))
        assert holds(study.ratings, plain(1), signed)


def test_an_experts_sheet_names_joint_criteria_in_its_items():
    table = two(plain(1), "aspect", "tone", "style")
    study = read_studies(table, "all", "aspect", jointly=True)[""]
    sheet = pd.DataFrame({"item": ["w1-3:tone", "w1-4:style"], "worker": "", "label": [2, 5]})
    assert holds(read_later_reference(sheet, study).ratings, sheet.assign(worker="anonymous"))


def test_an_unsigned_reference_label_is_not_taken_for_an_anonymous_judges():
    study = read_studies(plain(1)[["item", "label"]], plain(1, 1)[:9])[""]
    joined = join_studies(study, read_later_reference({"w1-8": 2}, study))
    assert joined.is_reference[joined.ratings.worker_codes].sum() == 10
