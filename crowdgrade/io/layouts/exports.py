"""What rating platforms export. Each reader drops what is no rating and names the columns."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Bools
from crowdgrade.data.ids import distinct, is_blank
from crowdgrade.data.scale import grade_key
from crowdgrade.data.wording import option, some
from crowdgrade.io import columns
from crowdgrade.io.numbers import is_number
from crowdgrade.io.table import ReadOptions, Table

_SCORER = re.compile(r"scores\.(.+)\.value")
_WRAPPED = re.compile(r"(.+)\.(rating|choices|number)")
_LABEL_STUDIO_FIELDS = re.compile(
    r"id|annotator|annotationid|(created|updated)at|updatedby|leadtime|agreement|wascancelled"
    r"|skipped|history.*"
)
_QUALTRICS_FIELDS = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|responseid"
    r"|recipient\w+|externalreference|location(latitude|longitude)|distributionchannel|userlanguage"
)
_QUALTRICS_TRIALS = r".*\b(preview|test|spam)\b.*|(1|2|8|9|12|17|40)(\.0)?"  # as text or codes
_QUALTRICS_QUESTION = re.compile(r'"ImportId"\s*:\s*"(\d+_)?QID[\d_#x]+"')


def recognise(table: Table, request: ReadOptions) -> Table:
    """Prepare an export for reading, and leave any other table as it is."""
    toloka = "assignmentworkerid", "assignmentuserid"
    readers: dict[str, Callable[[Table, ReadOptions], Table | None]] = {
        "an MTurk batch": partial(_assignments, ids=["workerid"], start="answer."),
        "a Toloka export": partial(_assignments, ids=toloka, start="output:"),
        "an Appen report": _appen,
        "a Label Studio export": _label_studio,
        "a Prodigy export": _prodigy,
        "an inspect_ai log": _inspect,
    }
    for kind, reader in readers.items():
        if found := reader(table, request):
            return replace(found, notes=(f"Read as {kind}.", *found.notes))
    return table


def judged_only(table: Table, scale: pd.Index | None) -> Table:
    """Skip the documents that qrels mark with −1, as trec_eval does, unless that is a grade."""
    is_qrels = any(note.startswith("Read as qrels") for note in table.notes)
    if not is_qrels or (scale is not None and -1 in scale.tolist()):
        return table
    return table.without(_marked(table, "label", r"-1(\.0*)?"), "unjudged document")


def input_columns(table: Table) -> list[Hashable]:
    """Return the columns that identify an item in an MTurk or Toloka export, if it is one."""
    given = sorted(filter(columns.is_input, table.columns), key=columns.plain)
    inputs = [name for name in given if not columns.is_gold(name)]
    task = _spelled(table, "hitid", "assignmenttaskid")
    if len(inputs) < 2:
        return inputs or task
    n_items = len(table.cells[inputs].astype(str).drop_duplicates())
    ids_first = sorted(inputs, key=lambda name: columns.is_free_text(columns.column(table, name)))
    ids_first.sort(key=lambda name: not columns.plain(name).endswith("id"))
    for name in [*ids_first, *task]:
        cells = columns.column(table, name)
        if len(distinct(cells)[1]) == n_items and not is_blank(cells).any():
            return [name]
    return inputs


def _assignments(
    table: Table, request: ReadOptions, ids: Sequence[str], start: str
) -> Table | None:
    """Read MTurk's or Toloka's rows: a worker under one of ``ids``, and answers that so start."""
    workers = [name for spelling in ids for name in _spelled(table, spelling)][:1]
    answers = [name for name in table.columns if str(name).casefold().startswith(start)]
    if not workers or not answers:
        return None
    if not table.wanted(request, "label"):
        table = table.following("label", _questions(table, answers, request.wide == "items"))
    table = table.assuming(request, item=input_columns(table), worker=workers)
    return table.without(_marked(table, "assignmentstatus", "rejected"), "rejected row")


def _appen(table: Table, request: ReadOptions) -> Table | None:
    if not {"_unit_id", "_worker_id"} <= {*table.columns}:
        return None
    table = table.assuming(request, item=["_unit_id"], worker=["_worker_id"])
    return table.without(_marked(table, "tainted", "true"), "tainted judgment")


def _label_studio(table: Table, request: ReadOptions) -> Table | None:
    task, annotator = _spelled(table, "id"), _spelled(table, "annotator")
    if not task or not annotator:
        return None
    wrapped = {
        name: found[1]
        for name in table.unpacked
        if (found := _WRAPPED.fullmatch(str(name))) and found[1] not in table.columns
    }
    if len(set(wrapped.values())) == len(wrapped):
        table = replace(table, cells=table.cells.rename(columns=wrapped))
    fields = [n for n in table.columns if not _LABEL_STUDIO_FIELDS.fullmatch(columns.plain(n))]
    fields = [n for n in fields if str(n).rpartition(".")[0] not in wrapped.values()]
    has_parts = columns.PART in fields and table.unit != "row" and "annotation_id" in table.columns
    fields = [n for n in fields if n != columns.PART or not has_parts]
    coded = [name for name in fields if name in wrapped or name in wrapped.values()]
    bare = len(table.columns) == 3 and not columns.usual(fields, "label")
    if not coded and not bare and not _spelled(table, "annotationid", "leadtime"):
        return None
    table = table.without(_marked(table, "wascancelled", "true|1"), "cancelled annotation")
    table = table.without(_marked(table, "skipped", "true|1"), "skipped annotation")
    if not table.wanted(request, "label") and len(table.cells):
        # The task's own data is the same in all of its rows, so what varies is an answer.
        tasks, _ = distinct(columns.column(table, task[0]))
        spread = table.cells[fields].astype(str).groupby(tasks).nunique().max()
        asked = [n for n in fields if n in coded or (spread[n] > 1 and not columns.is_remark(n))]
        table = table.following("label", _questions(table, asked or _like_grades(table, fields)))
    if has_parts:
        table, task = _rated_parts(table, request, task)
    return table.assuming(request, item=task, worker=annotator)


def _rated_parts(
    table: Table, request: ReadOptions, task: list[Hashable]
) -> tuple[Table, list[Any]]:
    """Keep the rows about parts or those about whole tasks, whichever the question was asked of."""
    cells = table.cells[columns.chosen(table, request, "label")]
    answered = ~cells.apply(is_blank).all(axis="columns").to_numpy()
    is_part = ~is_blank(columns.column(table, columns.PART))
    table = replace(table, cells=table.cells[answered | (is_part == is_part[answered].any())])
    several = table.cells.groupby(task)[columns.PART].nunique().max() > 1
    return table, [*task, columns.PART] if several else task


def accepted(table: Table, dropped: str = "ignore|reject") -> Table:
    """Skip what the annotators ignored or rejected, if the table is Prodigy's."""
    if not _is_prodigy(table):
        return table
    return table.without(_marked(table, "answer", dropped), "ignored or rejected answer")


def _is_prodigy(table: Table) -> bool:
    if "answer" not in table.columns or not _marked(table, "answer", "accept|reject|ignore").any():
        return False
    own = {"_input_hash", "_task_hash", "_view_id", "_annotator_id", "_session_id", "accept"}
    return not own.isdisjoint(table.columns) or bool(_marked(table, "answer", "ignore").any())


def _prodigy(table: Table, request: ReadOptions) -> Table | None:
    if not _is_prodigy(table):
        return None
    rest = [name for name in table.columns if name != "answer"]
    is_binary = request.grades is not None and "accept" in map(grade_key, request.grades)
    label = [] if is_binary else _spelled(table, "accept") or columns.likely(rest, "label")
    table = table.assuming(
        request,
        item=[] if columns.likely(rest, "item") else _spelled(table, "inputhash", "taskhash"),
        worker=[] if columns.likely(rest, "worker") else _spelled(table, "sessionid"),
        label=label or ["answer"],
    )
    is_label = columns.chosen(table, request, "label") == ["answer"]
    return accepted(table, "ignore") if is_label else accepted(table)


def _inspect(table: Table, request: ReadOptions) -> Table | None:
    scorers = {n: found[1] for n in table.columns if (found := _SCORER.fullmatch(str(n)))}
    if not scorers or not {"id", "epoch"} <= {*table.columns}:
        return None
    item: list[Hashable] = ["id"]
    if not request.item and columns.repeats(columns.column(table, "id")):
        item.append("epoch")
        table = table.noting(f"Each epoch is an item. To pool them, pass {option('item', 'id')}.")
    chosen = columns.chosen(table, request, "label") or [*scorers]
    chosen = [name for name in chosen if name in scorers] or chosen
    if chosen[1:] and not request.worker:
        names = [f"scores.{scorers[name]}" if name in scorers else name for name in chosen]
        cells = table.cells.rename(columns=dict(zip(chosen, names, strict=True)))
        table, chosen = replace(table, cells=cells, wide="workers"), names
    elif chosen[0] in scorers and not columns.likely(table.columns, "worker"):
        table = table.with_column("grader", [scorers[chosen[0]]] * len(table.cells))
    return table.assuming(request, item=item).following("label", chosen)


def _like_grades(table: Table, fields: list[Hashable]) -> list[Hashable]:
    """With one annotation a task, an imported ``label`` cannot be told from the answer."""

    def few(name: Hashable) -> bool:
        cells = columns.column(table, name)
        values = distinct(cells)[1]
        graded = columns.repeats(cells) or all(map(is_number, values))
        return graded and len(values) <= limits.MAX_GRADES and not columns.is_id(name)

    usual = columns.usual(fields, "label")
    return (
        [name for name in fields if name in usual or few(name)] if any(map(few, usual)) else fields
    )


def recognise_survey(table: Table, request: ReadOptions) -> Table:
    """Prepare a Qualtrics export, whose further header rows must go before any row is chosen."""
    if not (response := _spelled(table, "responseid")):
        return table
    top = [columns.plain(cell) for cell in columns.column(table, response[0]).iloc[:2]]
    headers = [text == "responseid" or text.startswith("importid") for text in top]
    trimmed = _spelled(table, "recordeddate") and not columns.usual(table.columns, "label")
    if not any(headers) and not trimmed:
        return table
    asked = [not _QUALTRICS_FIELDS.fullmatch(columns.plain(name)) for name in table.columns]
    skip = max((i + 1 for i, header in enumerate(headers) if header), default=0)
    if skip and top[skip - 1].startswith("importid"):
        questions = [
            bool(_QUALTRICS_QUESTION.search(str(cell))) and '"choiceId"' not in str(cell)
            for cell in table.cells.iloc[skip - 1]
        ]
        asked = questions if any(questions) else asked
    table = replace(table, cells=table.cells.iloc[skip:]).noting("Read as a Qualtrics export.")
    trials = _marked(table, "status", _QUALTRICS_TRIALS)
    table = table.without(trials, "preview, test or spam response")
    # A response is a rater, unless the options make it an item or say what else the items are.
    is_item = request.wide == "workers" or request.counts
    table = table.assuming(request, **{"item" if is_item else "worker": response})
    table = replace(table, wide=None if request.item else "items")
    if request.label:
        return table
    ids = {*response, *columns.present(table.columns, request.names)}
    kept = [ask or name in ids for name, ask in zip(table.columns, asked, strict=True)]
    others = [name for name, keep in zip(table.columns, kept, strict=True) if not keep]
    if extra := [name for name in others if not _QUALTRICS_FIELDS.fullmatch(columns.plain(name))]:
        table = table.noting(
            f"Ignored text entries, multiple choices, timings and embedded data: {some(extra)}."
        )
    return replace(table, cells=table.cells.loc[:, kept])


def _questions(table: Table, answers: list[Hashable], several: bool = False) -> list[Hashable]:
    """Return the answers that can be grades: not comments, and not left empty by all."""
    given = [name for name in answers if not is_blank(columns.column(table, name)).all()]
    found = [name for name in given if not columns.is_remark(name)] or given or answers
    return found if several else [columns.only(table, found, "label")]


def _spelled(table: Table, *names: str) -> list[Hashable]:
    return [name for name in table.columns if columns.plain(name) in names][:1]


def _marked(table: Table, name: str, pattern: str) -> Bools:
    found = _spelled(table, name)
    cells = columns.column(table, found[0]) if found else pd.Series("", table.cells.index)
    return cells.astype(str).str.fullmatch(pattern, case=False, na=False).to_numpy(bool)
