import bz2
import datetime
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import crowdgrade as cg
from crowdgrade import pseudo
from crowdgrade.data import limits
from crowdgrade.io.formats import json_records
from crowdgrade.io.pairs import read_pairs

CSV = "item,worker,label\n007,Zoë,1.5\n007,NA,2\n7,Zoë,2.5\n"
LABELS = ["007 NA 2.0", "007 Zoë 1.5", "7 Zoë 2.5"]
FRAME = pd.DataFrame(
    {"item": ["007", "007", "7"], "worker": ["Zoë", "NA", "Zoë"], "label": [1.5, 2, 2.5]}
)
ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "csv": CSV,
    "tsv": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "spaces": CSV.replace(",", "  "),
    "padded": CSV.replace(",", " , "),
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "pandas index": FRAME.to_csv(),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CSV.encode("utf-16-be"),
    "cp1252": CSV.encode("cp1252"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "title rows": "Essay ratings, spring\nExported by,Ann\n\n" + CSV,
    "blank rows": "\n" + CSV.replace("\n", "\n,,\n\n"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "repeated header": CSV.replace("\n7,", "\nitem,worker,label\n7,"),
    "total row": CSV + "Total,,6\n",
    "long cell": FRAME.assign(text="word\n" * 30_000).to_csv(index=False),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zip": zipped(ratings=CSV),
    "xlsx": xlsx(Sheet=ROWS),
    "xlsx with a title and margins": xlsx(Sheet=[["Ratings"], [], *([None, *r] for r in ROWS)]),
    "xlsx with a cover": xlsx(About=[["Read me"]], Data=ROWS, Empty=[]),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json": FRAME.to_json(orient="records", indent=2),
    "json in a fence": f"```json\n// Ratings\n{FRAME.to_json(orient='records')}\n```\n",
    "json in an envelope": FRAME.to_json(orient="table", index=False),
    "parquet": FRAME.to_parquet(),
    "parquet with an index": FRAME.set_index(["item", "worker"]).to_parquet(),
    "parquet with lists": FRAME.assign(tokens=[[1], [2], []]).to_parquet(),
    "parquet in groups": FRAME.to_parquet(row_group_size=1),
    "parquet delta coded": FRAME.to_parquet(
        use_dictionary=False, column_encoding={"item": "DELTA_BYTE_ARRAY"}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(read, form):
    reading = read(FORMS[form])
    assert reading.labels == LABELS
    assert reading.scale == "1.5 < 2.0 < 2.5"


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("cp1252", "Windows-1252"),
        ("title rows", "2 rows above the header"),
        ("repeated header", "1 repeated header row"),
        ("total row", "summary 'Total' from row 5"),
        ("semicolons and decimal commas", "decimal commas"),
        ("xlsx with a cover", "Read the sheet 'Data', and not 'About'"),
        ("parquet with lists", "'tokens'"),
    ],
)
def test_guesses_and_omissions_are_reported(read, form, note):
    assert note in read(FORMS[form]).text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("item,worker,label\n", "no rows below its header"),
        ("item,worker,label\na,ann,3\nb,ann,3,5\n", "row 3: 4 cells"),
        ('item,worker,label\na,ann,3\n"b,ann,3\nc,ann,4\n', "row 3: a quoted cell"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "Save it as CSV or xlsx"),
        (FORMS["gzip"][:-12], "damaged"),
        (FORMS["xlsx"][:-100], "damaged"),
        (zipped(**{"[Content_Types].xml": "<"}), "cannot be read as an xlsx"),
        (zipped(a=CSV, b=CSV), "Unpack it"),
        (FORMS["parquet"][:-20], "cannot be read as Parquet"),
        ('{"item": "a"}\n{"item": \n', "line 3: this is not valid JSON"),
        ('{"item": "a"}\n\n3\n', "line 3: expected a record"),
        ('{"item": "a", "label": 1, "label": 2}', "two values for 'label'"),
        ("[" * 100_000, "nested too deeply"),
        ('item\tworker\tlabel\n"a\tann\t1\nb"\tann\t2\n', "takes in whole rows"),
        ("[]", "has no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_broken_files_are_refused_by_name(refusal, content, message):
    found = refusal(content)
    assert "ratings.csv" in found
    assert message in found


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["é", "n°1", "ß", "“ÉÀ”", "½€"])
def test_the_shortest_files_are_decoded_exactly(read, name, encoding):
    content = f"item,worker,label\na,{name},1".encode(encoding)
    assert read(content, scale=[1, 2]).labels == [f"a {name} 1"]


def test_the_name_of_a_file_does_not_tell_its_compression(read, write):
    assert read(write(CSV, "ratings.csv.gz")).labels == LABELS


def test_a_short_row_is_reported(read):
    assert "ending in blanks (first at row 5)" in read(CSV + "8,2\n").text


def test_an_item_may_be_called_mean(read):
    assert read("item,worker,label\nkind,1,1\nmean,1,2\n").labels == ["kind 1 1", "mean 1 2"]


def test_a_missing_file_and_an_unreadable_object(refusal, tmp_path):
    assert "There is no file" in refusal(tmp_path / "absent.csv")
    with pytest.raises(cg.InputError, match="type list"):
        cg.read_ratings([("a", "ann", 3)])


def test_rows_are_numbered_as_in_a_spreadsheet(refusal):
    rows = [["Title"], [], ["item", "worker", "label"], ["a", "ann", 1], [], ["b", "ann", 9]]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    assert "row 6: '9'" in refusal(text, scale=[1, 2])
    assert "row 6: '9'" in refusal(xlsx(Sheet=rows), scale=[1, 2])


def test_several_sheets_need_a_name(read, refusal):
    book = xlsx(Spring=ROWS, Autumn=ROWS[:3])
    assert "--sheet (sheet= in Python)" in refusal(book)
    assert read(book, sheet="autumn").labels == LABELS[:2]
    assert "no sheet 'Winter'" in refusal(book, sheet="Winter")
    assert "not a workbook" in refusal(CSV, sheet="Spring")


def test_a_workbook_can_hold_its_own_gold(read, write):
    path = write(xlsx(Ratings=ROWS, Gold=[["item", "label"], [7, 2]]), "book.xlsx")
    assert "Gold for 1 of 2 items" in read(path, gold=path).text


def test_workbook_cells_are_read_as_shown(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [ROWS[0], [7, "ann", 1], [7.0, datetime.datetime(2024, 3, 1), 2]]:
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx").labels == ["007 ann 1", "7 2024-03-01 2"]


def test_a_workbook_that_understates_its_size_is_read_whole(read):
    with zipfile.ZipFile(io.BytesIO(FORMS["xlsx"])) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    assert b'"A1:C4"' in parts[name]
    parts[name] = parts[name].replace(b'"A1:C4"', b'"A1:C2"')
    assert read(zipped(**parts)).labels == LABELS


def test_long_integer_ids_keep_every_digit(read):
    rows = [{"item": 2**62 + i, "worker": "ann", "label": i} for i in (1, 2)]
    rows.append({"item": None, "worker": "ann", "label": None})
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
    for content in (json.dumps(rows), buffer.getvalue()):
        assert read(content).labels == [f"{2**62 + i} ann {i}" for i in (1, 2)]


@pytest.mark.parametrize("group", [None, 1])
def test_parquet_keeps_the_order_of_a_categorical(read, group):
    grades = pd.Categorical(["poor", "good", None], ["poor", "fair", "good"], ordered=True)
    reading = read(FRAME.assign(label=grades).to_parquet(row_group_size=group))
    assert reading.scale == "poor < fair < good"


@pytest.mark.parametrize("form", ["csv", "gzip", "zip", "xlsx", "json", "json lines", "parquet"])
@pytest.mark.parametrize(
    ("limit", "value", "unit"),
    [
        ("MAX_ROWS", 2, "rows"),
        ("MAX_COLUMNS", 2, "columns"),
        ("MAX_CELLS", 5, "cells"),
        ("MAX_BYTES", 40, "bytes"),
    ],
)
def test_limits(refusal, monkeypatch, form, limit, value, unit):
    monkeypatch.setattr(limits, limit, value)
    assert f"past the limit of {value} {unit}" in refusal(FORMS[form])


@pytest.mark.parametrize(
    "reader", [cg.read_ratings, read_pairs, lambda source: pseudo.read_runs({"run": source})]
)
def test_every_reader_refuses_a_very_wide_table(write, reader):
    names = ["query_id", "doc_id", *(f"c{n}" for n in range(limits.MAX_COLUMNS))]
    frame = pd.DataFrame(np.ones((1, len(names)), int), columns=names)
    for source in (frame, write(",".join(names) + "\n" + ",".join("1" * len(names)))):
        with pytest.raises(cg.InputError, match="limit of 20,000 columns"):
            reader(source)


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        (gzip.compress(b"[" + b"[]," * 200), "100 lists"),
        (b"{}\n" * 200, "100 lists"),
        (b'# an odd "\n[' + b"[]," * 200, "100 lists"),
        (b'[{"a": "\\\\"}, ' + b"[]," * 200, "100 lists"),
        (b'{"a": [' + b"1," * 400, "300 values"),
        (zipped(**{"header.json": "{}", "samples/1.json": "[" + "[]," * 200}), "100 lists"),
    ],
)
def test_json_is_counted_before_it_is_parsed(refusal, small_json, content, unit):
    assert f"past the limit of {unit}" in refusal(content)


def test_brackets_and_commas_in_text_do_not_count(read, small_json):
    content = FRAME.assign(note='say "[{," \\' * 200).to_json(orient="records")
    assert read(content).labels == LABELS


@pytest.fixture
def small_json(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONTAINERS", 100)
    monkeypatch.setattr(limits, "MAX_VALUES", 300)
    monkeypatch.setattr(json_records, "_BLOCK", 37)


def test_a_workbook_with_a_vast_row_is_refused_before_it_is_parsed(refusal):
    with zipfile.ZipFile(io.BytesIO(FORMS["xlsx"])) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b"</row>", b"<c/>" * 2_000_001 + b"</row>", 1)
    assert "XML elements in a row" in refusal(zipped(**parts))


def test_the_size_limit_counts_decompressed_bytes(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    text = "a" * 30_000
    for content in [
        gzip.compress(text.encode()),
        zipped(ratings=text),
        xlsx(Sheet=[[text]]),
        FRAME.assign(text=text).to_parquet(compression="zstd", write_statistics=False),
    ]:
        assert len(content) < limits.MAX_BYTES
        assert "bytes, uncompressed" in refusal(content)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([f for f in FORMS if f != "long cell"]), st.floats(0, 1), st.binary(max_size=3)
)
def test_damage_gives_ratings_or_an_input_error(write, form, where, patch):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    cut = int(where * len(content))
    path = write(content[:cut] + patch + content[cut + 2 :])
    try:
        outcome = cg.read_ratings(path)
    except cg.InputError as error:
        outcome = str(error)
    assert path.name in outcome if isinstance(outcome, str) else 0 < len(outcome) <= 3
