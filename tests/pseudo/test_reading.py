import bz2
import gzip
import io
import lzma

import ir_measures
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgrade import InputError, pseudo
from crowdgrade.data import limits
from crowdgrade.pseudo import runs as runs_module

RUN = "01 Q0 007 1 2.5 t\n01 Q0 7 2 2.5 t\n01 Q0 d#é 3 -1e-3 t\n1 Q0 NA 1 3 t\n"
ORDER = [["01", "7"], ["01", "007"], ["01", "d#é"], ["1", "NA"]]
QRELS = "01 0 007 2\n01 4.5 d#é -2\n1 Q0 NA 1\n"
SHEET = "query_id,doc_id,relevance\n01,007,2\n01,d#é,-2\n1,NA,1\n"
GRADES = {"007": 2, "d#é": -2, "NA": 1}


@pytest.fixture
def write(tmp_path):
    def write(content, name="file"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def in_order(runs):
    return runs.identify(runs.results[0].candidate).to_numpy().tolist()


def human_grades(ranking):
    judged = ranking.pseudo_qrels[ranking.judgments["judged"]]
    return dict(zip(judged["doc_id"], judged["relevance"], strict=True))


@pytest.mark.parametrize(
    "content",
    [
        RUN,
        RUN.rstrip(),
        RUN.replace(" ", "\t"),
        RUN.replace(" ", " \t "),
        RUN.replace("\n", " \r\n\r\n"),
        RUN.replace("\n", "\r"),
        RUN.replace("Q0", "AF").replace(" 1 2.5", " 0 2.5"),
        "".join(reversed(RUN.splitlines(keepends=True))),
        "TOPIC_ID INTERACTION PID RANK SCORE RUN_ID\n" + RUN,
        "# a comment of five 2 words\n" + RUN,
        "# a b c 2 d\n" + RUN,
        "qid,Q0,docno,rank,score,tag\n" + RUN.replace(" ", ","),
        RUN.replace(" ", ","),
        '"' + RUN.rstrip().replace(" ", '"\t"').replace("\n", '"\n"') + '"',
        gzip.compress(RUN.encode(), mtime=0),
        *(RUN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_runs_read_alike_and_in_trec_evals_order(write, content):
    runs = pseudo.read_runs(write(content))
    assert in_order(runs) == ORDER
    assert all("Windows-1252" in note for note in runs.notes)


LIST = pd.DataFrame([("1", "b", 1, 7.5), ("1", "c", 2, 3), ("1", "a", 3, -1), ("2", "a", 1, 9)])
LIST.columns = ["qid", "docno", "rank", "score"]


def bare(*names, table=LIST, sep="\t"):
    return table[["qid", *names]].to_csv(sep=sep, header=False, index=False)


@pytest.mark.parametrize(
    "content",
    [
        bare("docno", "rank"),
        bare("docno", "rank", table=LIST[::-1].iloc[[1, 3, 2, 0]]),
        bare("docno", "rank", table=LIST.assign(rank=LIST["rank"] - 1), sep=","),
        bare("docno", "score", sep=" "),
        bare("docno", "score", table=LIST.assign(score=[3, 2, 1, 1])),
        bare("docno", "rank", "score"),
        bare("docno", "score", "rank"),
        bare("q", "docno", "score", table=LIST.assign(q="Q0")),
        "#made by hand\n#\n" + bare("docno", "rank"),
        LIST.drop(columns="score").to_csv(index=False),
        LIST.to_json(orient="records", lines=True),
        LIST.to_json(),
        '{"1": {"a": -1, "b": 7.5, "c": 3}, "2": {"a": 9}, "3": {}}',
        LIST.to_parquet(),
        bz2.compress(bare("docno", "rank").encode(), 1),
        lzma.compress(bare("docno", "rank").encode()),
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_shorter_and_other_formats_of_runs(write, content):
    runs = pseudo.read_runs(write(content, "run.xz"))
    assert list(runs.systems) == ["run"]
    assert in_order(runs) == LIST[["qid", "docno"]].to_numpy().tolist()


def test_tabs_alone_part_three_fields(write):
    assert in_order(pseudo.read_runs(write("1\tNew York\t1\n"))) == [["1", "New York"]]


def test_a_pattern_that_no_shell_expanded(write, tmp_path):
    write(RUN, "a.run"), write(RUN, "b.run"), write(QRELS, "qrels")
    assert list(pseudo.read_runs(tmp_path / "*.run").systems) == ["a.run", "b.run"]


def test_python_objects_read_like_files(write):
    tuples = list(ir_measures.read_trec_run(RUN))
    frame = pd.DataFrame(tuples)
    nested = {"01": {"007": 2.5, 7: 2.5, "d#é": -1e-3}, 1: {"NA": 3}}
    categorical = frame.astype({"query_id": "category"}).assign(system="s")
    for runs in ({"s": tuples}, {"s": frame}, {"s": nested}, {"s": write(RUN)}, categorical):
        assert in_order(pseudo.read_runs(runs)) == ORDER


@pytest.mark.parametrize(
    "content",
    [
        QRELS,
        "topic iteration docno rel\n" + QRELS,
        SHEET,
        SHEET + SHEET,
        "01\t007\t2\n01\td#é\t-2\n1\tNA\t1\n",
        '{"01": {"007": 2, "d#é": -2}, "1": {"NA": 1, "x": null}}',
        pd.read_csv(io.StringIO(SHEET), dtype=str, keep_default_na=False).to_parquet(),
        SHEET + "01,7,NA\n",
        SHEET.replace(",", "\t"),
        SHEET.replace(",", ";").replace(";2", ";2,0"),
        SHEET.replace(",", ", ").encode("utf-16"),
        "Round 1,,\n\n" + SHEET + ",,\n01,7,\n",
        'Grade,Note,"Doc ID",Topic\n2,"good, long\nnote",007,01\n-2,,d#é,01\n1,,NA,1\n',
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_qrels_read_alike(rank, write, content):
    assert human_grades(rank(write(RUN, "run"), write(content))) == GRADES


@pytest.mark.parametrize("name", ["docno", "doc_id"])
@pytest.mark.parametrize("form", ["frame", ",", " ", "json"])
def test_pyterriers_internal_docid_is_passed_over(rank, write, name, form):
    def given(table, file):
        table.insert(1, "docid", range(len(table)))
        table = table.rename(columns={"docno": name}).assign(query="words")
        if form == "json":
            return write(table.to_json(orient="records"), file)
        return table if form == "frame" else write(table.to_csv(sep=form, index=False), file)

    qrels = pd.DataFrame({"qid": ["1", "2"], "docno": ["c", "a"], "label": 1})
    ranking = rank({"run": given(LIST.copy(), "run")}, given(qrels, "qrels"), method="judged")
    assert ranking.topic_scores.loc["run"].tolist() == [0.5, 1]


def test_minus_one_is_pooled_but_unjudged(rank, collection):
    runs, qrels = collection
    pooled = qrels.assign(relevance=qrels["relevance"].where(qrels.index % 5 == 0, -1))
    ranking, expected = rank(runs, pooled), rank(runs, qrels[qrels.index % 5 == 0])
    assert "row 2: relevance -1" in ranking.notes[0]
    assert ranking.topic_scores.equals(expected.topic_scores)
    assert ranking.outlook()["expected_tau"] < 1
    assert len(ranking.suggest(5)) == 30
    assert rank(runs, [qrels, pooled]).judgments["judged"].all()  # it undoes no judgment


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RUN + "\n1 Q0 x 2 0.5\n", "line 6: expected 6 fields"),
        (RUN + "1 Q0 x y 2 0.5 t\n", "line 5: expected 6 fields"),
        (RUN + "1  x 2 0.5 t\n", "line 5: expected 6 fields"),
        (RUN + "1 Q0 x 2 nan t\n", "line 5: the score 'nan' is not a number"),
        ("1 Q0 x 1 high t\n" + RUN, "line 1: the score 'high'"),
        (QRELS, "line 1: expected 6 fields"),
        (gzip.compress(RUN.encode(), mtime=0)[:-9], "damaged"),
        (b"PK\x03\x04\x00", "damaged"),
        ("", "Give run files"),
        ("[[null, {}]]", "has no query_id"),
    ],
    ids=lambda value: ascii(value[-12:]),
)
def test_a_bad_run_is_named_by_file_and_line(write, content, message):
    with pytest.raises(InputError, match=f"bad.run.*{message}"):
        pseudo.read_runs(write(content, "bad.run"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RUN, "line 1: expected 4 fields"),
        ("item,grade,expected\nd1,1,0.9\n", "row 1: the relevance 'expected'"),
        (QRELS + "1 0 x 0.5\n", "line 4: the relevance 0.5 is not a grade"),
        (SHEET + "1,x,yes\n", "row 5: the relevance 'yes'"),
        (SHEET + "1,,1\n", "row 5: the doc_id is blank"),
        (SHEET + "1,x,y,1\n", "row 5: 4 cells"),
        (SHEET + '1,"x,1\n1,y,1\n', "Close the quote"),
        ("query_id,doc_id\n1,x\n", "has no relevance column"),
        ("q1 0 NA 1\n", r"\('q1'\) is in the runs \('01', '1'\)"),
    ],
    ids=lambda value: ascii(value[-12:]),
)
def test_bad_qrels_are_named_by_file_and_line(rank, write, content, message):
    with pytest.raises(InputError, match=f"bad.qrels.*{message}"):
        rank(write(RUN), write(content, "bad.qrels"))


@given(st.lists(st.sampled_from([*'1d.-,;"#\t\n\n   ', "qid", "docno", "score", RUN])))
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_text("".join(pieces), encoding="utf-8")
    try:
        outcome = pseudo.read_runs(path).systems[0]
    except InputError as error:
        outcome = str(error)
    assert "fuzzed" in outcome


def test_a_folder_is_read_and_its_oddities_reported(rank, write, tmp_path):
    write(RUN, "plain")
    write(gzip.compress((RUN + "01 Q0 7 4 -9 t\n").encode()), "twin.txt.gz")
    write("01 Q0 7 1 0 t\n01 Q0 007 2 0 t\n", "flat")
    write("", "empty")
    write(b"\0", ".DS_Store")
    (tmp_path / "old").mkdir()
    ranking = rank(tmp_path)
    assert ranking.systems["rank"].to_dict() == {"plain": 1, "twin.txt": 1, "flat": 3, "empty": 4}
    assert ranking.topic_scores.loc["flat", "1"] == ranking.weights["empty"] == 0
    for finding in (
        "not read: 'old'",
        "twin.txt.gz, line 5: duplicate document",
        "score 0: 'empty'",
        "set the order: 'flat'",
        "missing ones: 'flat' ('1')",
        "'plain' = 'twin.txt'",
    ):
        assert finding in " ".join(ranking.notes)


def test_oddities_of_qrels_are_reported_and_the_last_grade_counts(rank, write):
    later = write("qid,docno,rel\n01,007,0\n1,NA,1\n1,unseen,1\n9,x,1\n01,7,\n", "later.csv")
    ranking = rank(write(RUN, "run"), [write(QRELS), later])
    assert human_grades(ranking) == GRADES | {"007": 0, "unseen": 1}
    blank, same, conflicting, topics, documents, *_ = ranking.notes
    assert "later.csv, row 6: blank relevance" in blank
    assert "later.csv, row 3: duplicate judgment with the same grade" in same
    assert "later.csv, row 2: duplicate judgment with a conflicting grade" in conflicting
    assert "left out: '9'" in topics
    assert "in no run: 'unseen'" in documents


@pytest.mark.parametrize("content", ["", "query_id,doc_id,relevance\n"])
def test_empty_qrels_are_reported(rank, write, content):
    path = write(content, "new.qrels")
    assert "There are no judgments in new.qrels." in rank(write(RUN), path).notes


def test_unusable_sets_of_runs_are_refused(write, tmp_path):
    (tmp_path / "none").mkdir()
    cases = {
        "Two runs are named 'a'": [write(RUN, "a"), write(RUN, "a.gz")],
        "no file .*absent": tmp_path / "absent",
        "holds no run files": tmp_path / "none",
        "'system' column": pd.DataFrame({"query_id": [1]}),
        "Name three of them": {"s": pd.DataFrame({"x": [1]})},
        "run 's', row 2: the score": {"s": {"1": {"a": 1, "b": None}}},
        "goes to run_em": [[1, 2]],
    }
    for message, runs in cases.items():
        with pytest.raises(InputError, match=message):
            pseudo.read_runs(runs)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (limits, "MAX_BYTES", "1 bytes, uncompressed"),
        (limits, "MAX_ROWS", "limit of 1 rows"),
        (runs_module, "MAX_SYSTEMS", "at most 1"),
        (runs_module, "MAX_RESULTS", "pass 1 results"),
        (runs_module, "MAX_SYSTEM_TOPIC_PAIRS", "2 runs × 2 topics"),
    ],
)
def test_size_limits_apply_after_decompression(write, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=message):
        pseudo.read_runs([write(gzip.compress(RUN.encode(), mtime=0), name) for name in "ab"])


@pytest.mark.parametrize("tag", ["BM25 + RM3", "2024 best run", "k1=0.9, b=0.4"])
@pytest.mark.parametrize("separator", [" ", "\t", ";"])
def test_a_tag_may_hold_spaces(write, tag, separator):
    content = RUN.replace(" ", separator).replace("t\n", f"{tag}\n")
    assert in_order(pseudo.read_runs(write(content))) == ORDER
