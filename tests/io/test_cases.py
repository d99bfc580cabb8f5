"""Made-up files in the shapes of public ones. Each folder's case.json says what is expected."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from crowdgrade import pseudo
from crowdgrade.cli import main

CASES = {p.parent.name: p for p in sorted(Path(__file__).parents[1].glob("cases/*/case.json"))}


def rows(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return sorted(table.itertuples(index=False, name=None))


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("rank-")])
def test_ratings(name, tmp_path, monkeypatch):
    case, out = json.loads(CASES[name].read_text()), tmp_path / "tidy.csv"
    monkeypatch.chdir(CASES[name].parent)
    arguments = ["check", case["input"], *case["args"], "--out", str(out)]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    if "says" in case:
        assert re.search(case["says"], result.output), result.output
    else:
        assert result.exit_code == 0, result.output
        assert rows(out) == rows("expected.csv")


@pytest.mark.parametrize("name", ["rank-json-runs", "rank-three-columns"])
def test_runs(name):
    runs = pseudo.read_runs(CASES[name].with_name("runs"))
    found = [
        (f"{topic}:{document}", system, str(rank))
        for system, run in zip(runs.systems, runs.results, strict=True)
        for (topic, document), rank in zip(
            runs.identify(run.candidate).to_numpy(), run.rank, strict=True
        )
    ]
    assert sorted(found) == rows(CASES[name].with_name("expected.csv"))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_json_qrels():
    folder = CASES["rank-json-qrels"].parent
    ranking = pseudo.rank_systems(folder / "runs", folder / "qrels.json")
    judged = ranking.pseudo_qrels[ranking.judgments["judged"]].to_numpy()
    found = [(f"{topic}:{document}", "qrels", str(grade)) for topic, document, grade in judged]
    assert sorted(found) == rows(folder / "expected.csv")
