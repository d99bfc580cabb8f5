from pathlib import Path

import ir_measures
import pandas as pd
import pytest
from click.testing import CliRunner

from crowdgrade import pseudo
from crowdgrade.cli import main, retrieval
from crowdgrade.pseudo.api import METHODS
from crowdgrade.pseudo.transforms import TRANSFORMS


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    for name, run in pseudo.simulate_runs(4, 3, depth=10).runs.items():
        lines = [f"{topic} Q0 ={doc} 0 {score} tag\n" for topic, doc, score in run.to_numpy()]
        Path("runs", name).write_text("".join(lines))


def crowdgrade(command):
    return CliRunner().invoke(main, command.split())


def test_rank_writes_every_file_and_warns_of_consensus():
    result = crowdgrade("rank runs --out out --measure ndcg@10")
    assert result.exit_code == 0, result.output
    assert "underrate an original system" in result.stderr
    assert "underrate an original system" in Path("out/notes.txt").read_text()
    systems = pd.read_csv("out/systems.csv")
    assert systems.columns[:3].tolist() == ["system", "score", "rank"]
    assert systems["rank"].tolist() == [1, 2, 3, 4]
    assert systems["system"][0] in result.stdout.splitlines()[1]
    assert pd.read_csv("out/judgments.csv")["doc_id"].str.startswith("'=").all()
    for plot in ("ranking", "convergence"):
        assert Path(f"out/{plot}.png").read_bytes().startswith(b"\x89PNG")

    qrels = ir_measures.read_trec_qrels("out/pseudo.qrels")
    run = ir_measures.read_trec_run(f"runs/{systems['system'][0]}")
    assert (
        ir_measures.pytrec_eval.calc_aggregate([ir_measures.AP], qrels, run)[ir_measures.AP] > 0.5
    )


def test_suggestions_come_back_as_judgments():
    assert crowdgrade("suggest runs --per-topic 4 --out one.csv").exit_code == 0
    first = pd.read_csv("one.csv")
    assert (first.columns.tolist(), len(first)) == (["query_id", "doc_id"], 12)
    first.assign(relevance=[2, 0] * 6).to_csv("one.csv", index=False)

    assert crowdgrade("suggest runs --per-topic 4 --qrels one.csv --out two.csv").exit_code == 0
    second = pd.read_csv("two.csv")
    assert (len(second), len(second.merge(first))) == (12, 0)
    second.assign(relevance=[1] * 11 + [None]).to_csv("two.csv", index=False)

    result = crowdgrade("rank runs --qrels one.csv --qrels two.csv --relevant-from 2 --out out")
    assert "two.csv, row 13: blank relevance" in result.stderr
    assert "consensus" not in result.stderr
    judged = pd.read_csv("out/judgments.csv").query("judged")
    assert (len(judged), judged["relevance"].sum()) == (23, 6)


def test_noisy_qrels_are_weighed_and_each_round_says_how_settled_it_is():
    Path("judges").mkdir()
    qrels = pseudo.simulate_runs(4, 3, depth=10).qrels
    lines = [f"{topic} 0 ={doc} {grade}\n" for topic, doc, grade in qrels.to_numpy()]
    Path("judges/=model.txt").write_text("".join(lines))
    Path("human").write_text("".join(lines[::3]))
    given = "runs --qrels human --noisy-qrels judges --measure P@3"

    result = crowdgrade(f"rank {given} --out out")
    assert result.exit_code == 0, result.output
    trust, outlook = (pd.read_csv(f"out/{name}.csv").iloc[0] for name in ("trust", "outlook"))
    assert trust["source"] == "'=model"
    assert f"'=model' is right on about {trust['agreement']:.0%}" in result.stdout
    assert [len(pd.read_csv(f"out/{name}.csv")) for name in ("favour", "differences")] == [4, 6]
    settled = f"fully judged ranking: {outlook['expected_tau']:.2f}"
    assert settled in result.stdout
    assert settled in crowdgrade(f"suggest {given} --out next.csv").stdout

    assert crowdgrade("rank runs --qrels human --method judged --out out").exit_code == 0
    assert all(pd.read_csv(f"out/{name}.csv").empty for name in ("trust", "favour", "outlook"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rank runs bad --out out", "bad, line 2: expected 6 fields"),
        ("suggest runs --qrels bad --out out/next.csv", "bad, line 1: expected 4 fields"),
        ("rank runs --noisy-qrels bad --out out", "bad, line 1: expected 4 fields"),
        ("suggest runs --noisy-qrels bad --out bad", "would be overwritten"),
        ("rank absent --out out", "There is no file absent"),
        ("rank runs --measure F1 --out out", "Unknown measure"),
        ("rank spaced --out out", "'a b' holds a space"),
        ("rank runs --out runs", "among the inputs"),
        ("suggest runs --qrels bad --out bad", "would be overwritten"),
        ("suggest runs --per-topic 0 --out out", "--per-topic"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, message):
    Path("bad").write_text("q1 Q0 a 1 2 tag\nq1 Q0 b\n")
    Path("spaced").write_text("query_id,doc_id,score\nq1,a b,1\n")
    before = {path: path.stat().st_size for path in Path().rglob("*")}
    result = crowdgrade(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert {path: path.stat().st_size for path in Path().rglob("*")} == before


def test_the_options_offer_every_method_and_transform():
    types = {parameter.name: parameter.type for parameter in retrieval.rank.params}
    assert tuple(types["method"].choices) == METHODS
    assert tuple(types["transform"].choices) == tuple(TRANSFORMS)
