"""Files that are easy to misread. Each message's advice must lead to the right reading."""

import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.io.gold import read_gold

VOTES = "item,1,2,3\na,3,1,0\nb,0,4,0\nc,0,1,3\nd,2,2,0\ne,0,0,4\n"
SLIDERS = "item,worker,label\na,ann,0\na,bob,50\nb,ann,50.5\nb,bob,100\n"


def workbook(rows, merge=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merge:
        book.active.merge_cells(merge)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def edited(data, *changes):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name)
            for before, after in changes:
                part = part.replace(before, after)
            new.writestr(name, part)
    return out.getvalue()


def test_one_message_names_every_missing_column(refusal):
    message = refusal("essay,who,stars\na,ann,1\n")
    assert all(f"no {role} column" in message for role in ("item", "worker", "label"))


def test_an_unusual_rater_column_is_not_dropped_unasked(read, refusal):
    text = "item,who,label\na,ann,1\na,bob,2\n"
    assert "'who' could be one" in refusal(text)
    assert read(text, worker="anonymous").labels == ["a anonymous 1", "a anonymous 2"]
    assert "no rater ids" in refusal(text, worker="anonymous", repeats="last")
    assert len(read(text.replace("bob", "ann")).labels) == 2  # it describes the item


def test_counts_are_not_taken_for_raters_or_ignored(read, refusal):
    assert "--counts" in refusal(VOTES)
    assert "--counts" in read(VOTES, wide="workers").text
    assert "--counts" in refusal("item,1,2\na,300,1\nb,20,75\nc,9,0\n")
    assert "--counts" in refusal("item,label,count\na,1,3\na,2,1\n")
    assert "--counts" not in read("item,1,2,3\na,1,1,2\nb,3,3,3\nc,2,2,1\n").text


def test_counts_of_words_and_of_unused_grades(read, refusal):
    text = "item,n_good,n_poor\na,1,2\n"
    assert "order is unknown: 'good', 'poor'" in refusal(text, counts=True)
    assert read(text, counts=True, scale="poor,good").labels[1:] == [
        "a anonymous poor",
        "a anonymous good",
    ]
    assert read("item,1,2,3\na,1,2,0\n", counts=True).scale == "1 < 2 < 3"


@pytest.mark.parametrize(
    ("cell", "message"),
    [("0.5", "column '2': '0.5' is not a number of votes"), ("-1", "'-1'"), ("1e30", "limit")],
)
def test_unusable_counts(refusal, cell, message):
    assert message in refusal(f"item,1,2\na,1,{cell}\n", counts=True)


def test_bins_cut_the_ratings_and_the_gold(read, write):
    assert [x[-1] for x in read(SLIDERS, bins=2).labels] == ["1", "1", "2", "2"]
    assert read(SLIDERS, bins="0,10,60,100", scale="lo,mid,hi").labels[1] == "a bob mid"
    ratings = cg.read_ratings(write(SLIDERS), bins=4)
    assert read_gold({"a": -3, "b": 74.9}, ratings).codes.tolist() == [0, 2]
    assert "looks like grades already" in " ".join(read_gold({"a": 1, "b": 4}, ratings).notes)
    later = pd.DataFrame({"item": ["c"], "ann": [60], "bob": [180]})
    with pytest.warns(UserWarning, match="180 is far beyond the scores"):
        again = cg.read_ratings(later, ratings.scale, bins=ratings.bins)
    assert again.grade_codes.tolist() == [2, 3]


def test_scores_outside_the_bins_are_off_the_scale(read, refusal):
    text = SLIDERS + "c,ann,-1\n"
    assert "row 6: 'score -1, outside the bins'" in refusal(text, bins="0,50,100")
    assert len(read(text, bins="0,50,100", skip_off_scale=True).labels) == 4
    assert "--bins" in refusal(SLIDERS)
    assert "needs 2 grades" in refusal(SLIDERS, bins=2, scale="1..3")


@pytest.mark.parametrize("bins", ["1", "51", "0,100", "3,2,1", "a", "0,nan,1", 2.5])
def test_unusable_bins(refusal, bins):
    assert "edges in rising order" in refusal(SLIDERS, bins=bins)


def test_a_lone_negative_grade_in_a_raters_column_is_refused(read, refusal):
    text = "item,ann,bob\na,-1,1\nb,2,3\n"
    assert "--scale 1..3" in refusal(text)
    assert len(read(text, scale="1..3", skip_off_scale=True).labels) == 3
    assert read("item,ann,bob\na,-1,0\nb,1,1\n").scale == "-1 < 0 < 1"


def test_lists_that_do_not_match_are_refused(refusal):
    for raters in (["a", "b", "c"], ["a", "b"]):
        labels = [1, 2] if len(raters) == 3 else [1]
        rows = [{"item": 1, "raters": raters, "labels": labels}]
        rows.append({"item": 2, "raters": ["a", "b"], "labels": [1, 2]})
        assert "differ in length" in refusal(json.dumps(rows))


def test_decimal_commas_are_not_lists(read):
    assert read("item;label\na;1,5\nb;2\n").labels == ["a anonymous 1.5", "b anonymous 2.0"]
    assert len(read("item;label\na;1,5\nb;2,3,4\n").labels) == 5


def test_positions_in_a_list_can_be_raters(read):
    text = '{"id": "a", "scores": [1, 2]}\n{"id": "b", "scores": [3]}'
    assert read(text, wide="workers").labels == ["a 1 1", "a 2 2", "b 1 3"]


def test_unsubmitted_responses_are_skipped(read):
    states = ["submitted", "discarded", "submitted"]
    answers = [{"user_id": i, "value": i, "status": state} for i, state in enumerate(states)]
    reading = read(json.dumps({"id": "a", "rating": answers}))
    assert reading.labels == ["a 0 0", "a 2 2"]
    assert "Skipped 1 unsubmitted response" in reading.text


def test_two_ticks_are_not_a_grade_and_binary_raters_are_not_ticks(read, refusal):
    text = "item,worker,q_1,q_2\na,x,1,0\nb,x,0,1\nc,x,0,1\nd,x,1,1\n"
    assert "row 5: '1 and 2'" in refusal(text, label="q")
    assert read(text, label="q_1").labels[:2] == ["a x 1", "b x 0"]
    assert len(read("item,rater_1,rater_2\na,True,False\nb,False,True\n").labels) == 4


def test_a_first_row_of_data_is_kept(read, refusal, write):
    assert len(read("a,2,1\nb,2,1\nc,1,1\n", wide="workers").labels) == 6
    assert len(read("2,2\n2,2\n2,1\n", wide="workers").labels) == 6
    assert len(read("a,1,2\nb,2,1\n", wide="workers", item=1).labels) == 4
    assert "--item 1" in refusal("a,ann,1\nb,ann,2\n")
    assert "Gold for 2 of 2" in read(SLIDERS, bins=2, gold=write("a,9\nb,90\n", "gold.csv")).text


def test_repeated_headings_are_numbered(read):
    assert read("item,ann,ann.1,ann\na,1,2,3\n").labels == ["a ann 1", "a ann.1 2", "a ann.2 3"]
    assert read("item,worker,label,label\na,x,1,2\nb,x,1,3\n", label="label.1").scale == "2 < 3"


def test_label_studio_task_data_is_not_taken_for_the_answer(read, refusal):
    text = "id,annotator,annotation_id,label,tone\n1,ann,1,1,2\n2,ann,2,1,3\n"
    assert "'label', 'tone'. Choose one with --label" in refusal(text)
    assert read(text, label="tone").labels == ["1 ann 2", "2 ann 3"]


def test_label_studio_skips_and_history(read):
    text = "id,annotator,lead_time,history,skipped,tone\n1,a,1,x,,1\n1,b,1,y,,2\n1,c,1,z,true,3\n"
    assert read(text).labels == ["1 a 1", "1 b 2"]
    result = [{"from_name": "q", "value": {"rating": 1}}]
    done = [{"completed_by": i, "skipped": i > 1, "result": result} for i in (1, 2)]
    assert read(json.dumps([{"id": 1, "annotations": done}]), scale="1..2").labels == ["1 1 1"]


def test_a_qualtrics_multiple_choice_is_no_item(read):
    ids = [{"ImportId": "_recordId"}, {"ImportId": "QID1"}, {"ImportId": "QID2", "choiceId": "1"}]
    rows = [["Response ID", "How good?", "Why?"], [*map(json.dumps, ids)], ["R_1", 2, 1]]
    reading = read(
        pd.DataFrame(rows, columns=["ResponseId", "Q1", "Q2_1"]).to_csv(index=False), scale="1..3"
    )
    assert reading.labels == ["Q1 R_1 2"]
    assert "'Q2_1'" in reading.text


def test_formulas_that_never_ran(read, refusal):
    header = ["item", "ann", "bob", "mean"]
    blank = workbook([header, ["a", 1, "=B2+1", None], ["b", 0, 2, None]])
    zero = edited(blank, (b"<v />", b"<v>0</v>"), (b"<v></v>", b"<v>0</v>"), (b"<v/>", b"<v>0</v>"))
    for data in (blank, zero, workbook([header, ['="a"', 1, 2]])):
        assert "has no stored value" in refusal(data)
    assert "a bob 0" in read(edited(zero, (b'fullCalcOnLoad="1"', b""))).labels
    summaries = [header, ["a", 1, 2, "=AVERAGE(B2:C2)"], ["Mean", "=B2", "=C2"]]
    assert read(workbook(summaries)).labels == ["a ann 1", "a bob 2"]


def test_merged_item_cells(read):
    rows = [["item", "worker", "label"], ["a", "ann", 1], [None, "bob", 2]]
    assert read(workbook(rows, "A2:A3")).labels == ["a ann 1", "a bob 2"]


def test_what_programs_leave_in_a_folder_is_passed_over(read, write):
    for name in ("desktop.ini", "Thumbs.db", "_SUCCESS"):
        write(b"\0", f"judges/{name}")
    folder = write('{"a": 1, "b": 2}', "judges/ann.json").parent
    assert read(folder).labels == ["a ann 1", "b ann 2"]


def test_half_a_surrogate_pair_in_a_key(read):
    text = r'{"id": "a", "label": [1, 2], "\ud800": 1, "more": [{"\ud800": 1}]}'
    assert len(read(text).labels) == 2


def test_rows_with_no_header_are_counted_without_the_blank_lines(read):
    assert read("\n2,2\n\n2,1\n", wide="workers").labels[2:] == ["2 1 2", "2 2 1"]


def test_the_records_among_other_lists_are_found(read):
    rows = [{"id": i, "scores": [1, 2]} for i in "ab"]
    reading = read(json.dumps({"name": "x", "metrics": [{"name": "tone"}], "instances": rows}))
    assert len(reading.labels) == 4
    assert "records under 'instances'" in reading.text
    splits = {
        key: [{"item": key[1], "worker": "w", "label": len(key)}] for key in ("test", "train")
    }
    assert read(json.dumps(splits)).labels == ["e w 4", "r w 5"]


def test_a_judges_criteria_are_not_raters(refusal, read, write):
    folder = write('{"id": "a", "scores": {"tone": 1, "style": 2}}', "judges/ann.jsonl").parent
    assert "--label" in refusal(folder)
    assert read(folder, label="tone", scale="1..2").labels == ["a ann 1"]


def test_rows_that_share_an_item_are_pointed_out(read):
    text = 'id,system,scores\na,x,"1, 2"\na,y,"2, 2"\n'
    assert "Pooled the rows that share an item, such as 'a'" in read(text).text
    assert "Pooled" not in read(text, item=["id", "system"]).text


def test_counts_by_position_and_among_other_numbers(read):
    assert read("a,1,0,1\nb,0,0,1\n", counts=True).labels[:2] == ["a anonymous 1", "a anonymous 3"]
    text = "item,year,votes_very_good,votes_good\na,2020,1,0\n"
    assert read(text, counts=True, scale="good,very good").labels == ["a anonymous very good"]


def test_a_score_on_an_edge_of_many_digits_takes_the_lower_grade():
    table = pd.DataFrame({"item": range(3), "worker": "ann", "label": [1 / 3, 2 / 3, 5 / 3]})
    assert cg.read_ratings(table, bins=[1 / 3, 2 / 3, 5 / 3]).grade_codes.tolist() == [0, 0, 1]


def test_merged_cells_are_those_of_the_sheet_that_is_read(read):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    page = book.create_sheet("R&D")
    for row in [["item", "worker", "label"], ["a", "ann", 1], [None, "bob", 2]]:
        page.append(row)
    page.merge_cells("A2:A3")
    book.save(buffer := io.BytesIO())
    assert read(buffer.getvalue()).labels == ["a ann 1", "a bob 2"]


@pytest.mark.parametrize(
    "names",
    ["n_-1,n_0,n_1", "n-1,n0,n1", "n--1,n-0,n-1", "n (−1),n (0),n (+1)", "minus1,0,plus1"],
)
def test_counts_of_a_negative_grade(read, names):
    assert read(f"item,{names}\na,1,0,2\n", counts=True).scale == "-1 < 0 < 1"
    assert read("item,n-1,n-2\na,1,2\n", counts=True).scale == "1 < 2"


@pytest.mark.parametrize(("above", "below"), [(" ", "\t"), (",", "\t"), ("\t", " "), (" ", ",")])
def test_a_header_with_other_separators_than_its_rows(read, above, below):
    rows = "a ann 1\nb ann 2\n".replace(" ", below)
    names = {"item": "seg", "worker": "who", "label": "mark"}
    for header, options in (("item worker label", {}), ("seg who mark", names)):
        text = f"{header.replace(' ', above)}\n{rows}"
        assert read(text, **options).labels == ["a ann 1", "b ann 2"]


def test_a_field_beside_the_records_and_the_list_that_is_meant(read):
    paper = {"about": {"id": 7}, "authors": [{"name": n} for n in "abc"]}
    text = json.dumps(paper | {"reviews": [{"mark": 1}, {"mark": 2}]})
    reading = read(text, item="id", label="reviews.mark")
    assert reading.labels == ["7 anonymous 1", "7 anonymous 2"]
    assert "under 'reviews', and not 'authors'" in reading.text


def test_an_item_of_several_words_is_no_list(read):
    text = json.dumps([{"item": "New York", "label": [1, 2]}])
    assert read(text).labels == ["New York anonymous 1", "New York anonymous 2"]


def test_a_title_with_a_word_for_each_column_is_no_header(read):
    text = "Task one ratings\nessay,ann,bob\na,1,2\n"
    assert read(text, wide="workers").labels == ["a ann 1", "a bob 2"]


def test_json_lines_are_numbered_whatever_ends_them(read):
    assert read('{"label": [1, 2]}\r{"label": [2]}').labels[-1] == "2 anonymous 2"


def test_a_repeated_heading_of_counts_is_no_decimal(refusal):
    assert "twice under 'n 1'" in refusal("item,n 1,n 0,n 1\na,1,2,3\n", counts=True)
