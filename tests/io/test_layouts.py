"""Any ratings, written in each layout, read back the same."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg

GRADES = [1, 2, 3, 4, 5]
WORDS = {1: "1 - Poor", 2: "2: Weak, sadly", 3: "3 stars", 4: "Good (4)", 5: "5 (top 5%)"}


def crowd(seed):
    rng = np.random.default_rng(seed)
    n_items, n_workers = rng.integers(3, 12), rng.integers(2, 6)
    rows = [
        (f"i{item}", f"w{worker}", int(rng.integers(1, 6)))
        for item in range(n_items)
        for worker in range(n_workers)
        if item == 0 or worker == 0 or rng.random() < 0.7
    ]
    return pd.DataFrame(rows, columns=["item", "worker", "label"]).sample(frac=1, random_state=seed)


def csv(table, **settings):
    return table.to_csv(**{"index": False} | settings)


def lists(long):
    return long.groupby("item", as_index=False).agg(raters=("worker", list), label=("label", list))


def mapping(long, outer, inner, wrap=lambda grade: grade):
    return {
        k: dict(zip(g[inner], map(wrap, g["label"]), strict=True)) for k, g in long.groupby(outer)
    }


def records(long, key, worker, label):
    renamed = long.rename(columns={"worker": worker, "label": label})
    return [
        {"id": item, "text": "Some, text", key: rows[[worker, label]].to_dict("records")}
        for item, rows in renamed.groupby("item")
    ]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def ticks(long, name, kind=bool):
    marks = {name.format(grade): (long["label"] == grade).astype(kind) for grade in GRADES}
    return long.drop(columns="label").assign(**marks)


def mturk(table):
    return csv(table.rename(columns={"item": "Input.clip", "worker": "WorkerId"}), quoting=1)


def packed(long):
    answers = [json.dumps([{"q": {g: g == x for g in GRADES}}]) for x in long["label"]]
    return mturk(long.drop(columns="label").assign(**{"Answer.taskAnswers": answers}))


def slots(long, by, **names):
    table = long.assign(slot=long.groupby(by).cumcount() + 1).pivot(index=by, columns="slot")
    return table.set_axis([names[role].format(n) for role, n in table], axis=1).reset_index()


def votes(long, name):
    table = pd.crosstab(long["item"], long["label"]).reindex(columns=GRADES, fill_value=0)
    return table.rename(columns=name.format).reset_index()


def parquet(rows):
    pd.DataFrame(rows).to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


NAMED = {
    "user and value": (lambda t: csv(t.set_axis(["item", "user_id", "value"], axis=1)), {}),
    "no header": (lambda t: csv(t, header=False), {"item": 1, "worker": 2, "label": 3}),
    "numbered words": (lambda t: csv(t.assign(label=t["label"].map(WORDS))), {}),
    "wide numbered words": (
        lambda t: t.pivot(index="item", columns="worker", values="label").map(WORDS.get).to_csv(),
        {},
    ),
    "lists of one": (lambda t: csv(t.assign(label=[[x] for x in t["label"]])), {}),
    "parallel lists": (lambda t: lists(t).to_json(orient="records"), {}),
    "parallel lists in a csv": (lambda t: csv(lists(t)), {}),
    "parallel text": (lambda t: csv(t.astype(str).groupby("item").agg("|".join), index=True), {}),
    "parallel lists in parquet": (lambda t: parquet(lists(t)), {}),
    "responses": (lambda t: lines(records(t, "rating", "user_id", "value")), {}),
    "responses by name": (
        lambda t: lines(records(t, "tone", "user_id", "value")),
        {"label": "tone"},
    ),
    "annotations": (lambda t: json.dumps(records(t, "annotations", "annotator", "label")), {}),
    "annotators": (lambda t: lines(records(t, "annotators", "id", "label")), {}),
    "records in a csv": (lambda t: csv(pd.DataFrame(records(t, "all", "rater", "score"))), {}),
    "records in parquet": (lambda t: parquet(records(t, "all", "rater", "score")), {}),
    "records beside their summary": (
        lambda t: lines(r | {"label": 1} for r in records(t, "all", "rater", "label")),
        {},
    ),
    "records by item": (
        lambda t: json.dumps({r["id"]: r["x"] for r in records(t, "x", "rater", "score")}),
        {},
    ),
    "records by rater": (
        lambda t: json.dumps(
            {k: g[["item", "label"]].to_dict("records") for k, g in t.groupby("worker")}
        ),
        {},
    ),
    "scores by rater": (
        lambda t: lines(
            {"id": k, "length": 3, "scores": v} for k, v in mapping(t, "item", "worker").items()
        ),
        {},
    ),
    "scores by rater in a cell": (
        lambda t: csv(
            pd.DataFrame(mapping(t, "item", "worker").items(), columns=["item", "ratings"])
        ),
        {},
    ),
    "rater, item": (lambda t: json.dumps(mapping(t, "worker", "item")), {"wide": "items"}),
    "item, rater": (lambda t: json.dumps(mapping(t, "item", "worker")), {"wide": "workers"}),
    "rater, item, record": (
        lambda t: json.dumps(mapping(t, "worker", "item", lambda x: {"score": x, "why": "So"})),
        {"wide": "items"},
    ),
    "json columns": (lambda t: t.to_json(), {}),
    "json lists": (lambda t: json.dumps(t.to_dict("list")), {}),
    "json split": (lambda t: t.to_json(orient="split"), {}),
    "json index": (lambda t: t.to_json(orient="index"), {}),
    "json rows": (lambda t: json.dumps([list(t), *t.to_numpy().tolist()]), {}),
    "dummies": (lambda t: csv(ticks(t, "label_{}", int)), {}),
    "ticks by grade": (lambda t: csv(ticks(t, "{}")), {}),
    "mturk ticks": (lambda t: mturk(ticks(t, "Answer.q.{}")), {}),
    "mturk ticks by name": (lambda t: mturk(ticks(t, "Answer.q.{}")), {"label": "Answer.q"}),
    "mturk ticks by pattern": (lambda t: mturk(ticks(t, "Answer.q.{}")), {"label": "Answer.q.*"}),
    "mturk radio buttons": (lambda t: mturk(ticks(t, "Answer.{}.on")), {}),
    "mturk packed": (packed, {}),
    "mturk packed by name": (packed, {"label": "Answer.taskAnswers"}),
    "items in a row": (
        lambda t: mturk(slots(t, "worker", item="Input.clip{}", label="Answer.q{}_grade")),
        {},
    ),
    "raters in a row": (lambda t: csv(slots(t, "item", worker="rater_{}", label="score_{}")), {}),
}
ANONYMOUS = {
    "two columns": (lambda t: csv(t[["item", "label"]]), {}),
    "said so": (lambda t: csv(t), {"worker": "anonymous"}),
    "lists": (lambda t: lists(t).drop(columns="raters").to_json(orient="records"), {}),
    "lists by item": (lambda t: lists(t).set_index("item")["label"].to_json(), {}),
    "numpy lists": (lambda t: t.groupby("item")["label"].apply(np.array).to_csv(), {}),
    "text": (lambda t: t.astype(str).groupby("item")["label"].agg(", ".join).to_csv(), {}),
    "counts": (lambda t: csv(votes(t, "{}")), {"counts": True}),
    "named counts": (lambda t: csv(votes(t, "n_{}").assign(total=9, year=2020)), {"counts": True}),
    "stars": (lambda t: csv(votes(t, "{} stars").iloc[:, [0, 5, 4, 3, 2, 1]]), {"counts": True}),
    "counts in a list": (
        lambda t: lines({"id": item, "dist": n} for item, *n in votes(t, "{}").to_numpy()),
        {"counts": True, "label": "dist"},
    ),
    "counts by grade": (
        lambda t: votes(t, "{}").set_index("item").to_json(orient="index"),
        {"counts": True},
    ),
    "a row for each count": (
        lambda t: t.value_counts(["item", "label"]).to_csv(),
        {"counts": True},
    ),
}


@pytest.mark.parametrize("layout", [*NAMED, *ANONYMOUS])
def test_ratings_read_back(read, write, layout):
    lay_out, options = (NAMED | ANONYMOUS)[layout]
    for seed in range(4):
        long = crowd(seed)
        expected = cg.read_ratings(long.assign(worker="anonymous") if layout in ANONYMOUS else long)
        found = cg.read_ratings(path := write(lay_out(long)), **options)
        assert found.to_frame().astype(str).equals(expected.to_frame().astype(str))
        assert found.anonymous == (layout in ANONYMOUS)
    assert len(read(path, **options).labels) == len(long)


def test_nested_values_in_a_dataframe():
    long = crowd(0)
    for table in (lists(long), pd.DataFrame(records(long, "responses", "user", "value"))):
        assert cg.read_ratings(table).to_frame().equals(cg.read_ratings(long).to_frame())
