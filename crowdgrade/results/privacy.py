"""Short names for the ids that a report, which is handed on, must not show.

Those are paths, web and e-mail addresses, raters' account ids and free text such as a prompt. The
report is made from a copy of the fit in which they are replaced, so no section can leak one.
"""

import json
import re
from collections import defaultdict

import pandas as pd
import xarray as xr

from crowdgrade.data.ids import id_text
from crowdgrade.data.wording import quote
from crowdgrade.storage.layout import plain

_ADDRESS = r"://|\bwww\.|[?&][\w.-]+=|[\w.+-]@[\w-]+\.[A-Za-z]"
_PATH = r"(?:^|[\s:=])(?:~|\.\.?|[A-Za-z]:)?[/\\]+[^/\\\s][^/\\]*[/\\]|^[/\\~]"
_ACCOUNT = (
    r"[A-Z0-9]{10}"  # as on MTurk
    r"|[0-9a-fA-F]{16}|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-"  # as on Prolific and Toloka
    r"|(?:[A-Za-z]+[0-9]+){4}|@"
    r"|(?:^|[^0-9])(?:[0-9]{5,7}|[013-9][0-9]{7}|2[1-9][0-9]{6}|[0-9]{9,})(?:$|[^0-9])"  # no date
)
_SENTENCE = "(?:\\S+\\s+){%d}\\S|\\?|[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{%d}"
# What must not be shown, by dimension. Systems and judges have longer names than items have ids.
_PRIVATE = {
    "item": "|".join([_ADDRESS, r"[/\\]", _SENTENCE % (2, 8)]),
    "worker": "|".join([_ADDRESS, _PATH, _ACCOUNT, _SENTENCE % (7, 16)]),
    "group": "|".join([_ADDRESS, _PATH, _SENTENCE % (7, 16)]),
}
_PRIVATE |= {"prompt": _PRIVATE["item"], "slice": _PRIVATE["group"]}
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
_FOLDERS = re.compile(
    r"""(?<![\w:/])(?:~|\.\.?|[A-Za-z]:)?[/\\](?:[^/\\\n'":]{0,80}[/\\])+|(?:[\w.-]+[/\\])+(?=\S+\.[a-z]{2,7}\b)"""
)
_HIDDEN = "…"


def short_names(ids: pd.Index, dim: str) -> pd.Index | None:
    """Return the name to show for each id, or None if all can be shown as they are.

    A short name counts the id's row in its table. Items are all renamed if any is. A system that is
    a path keeps its last part, if that tells it from the others.
    """
    texts = pd.Series(list(map(id_text, ids.tolist())), dtype="string[pyarrow]")
    if not (private := texts.str.contains(_PRIVATE[dim])).any():
        return None
    noun = "rater" if dim == "worker" else dim
    numbered = pd.Series([f"{noun} #{n}" for n in range(1, len(ids) + 1)])
    if dim in ("item", "prompt"):
        return pd.Index(numbered.tolist())
    ends = texts.where(~private, texts.str.replace(r"^.*[/\\]([^/\\]+)[/\\]?$", r"\1", regex=True))
    usable = dim != "worker" and ends.is_unique and not ends.str.contains(_PRIVATE[dim]).any()
    return pd.Index((ends if usable else texts.where(~private, numbered)).tolist())


def shown(ids: pd.Index, dim: str) -> pd.Index:
    return ids if (names := short_names(ids, dim)) is None else names


def with_key(table: pd.DataFrame, dim: str) -> pd.DataFrame:
    """Add a last column with the report's name for each row, if any differs from its id."""
    level = table.index.get_level_values(0)
    names = short_names(ids := level.unique(), dim)
    return table if names is None else table.assign(report_name=names[ids.get_indexer(level)])


def redacted(tree: xr.DataTree) -> xr.DataTree | None:
    """Return a copy of a fit's tree that is fit to show, or None if the tree itself is."""
    renamed: dict[str, dict[object, str]] = {}
    for dim in _PRIVATE:
        for node in (node for node in tree.children.values() if dim in node.indexes):
            if dim not in renamed:
                names = short_names(ids := node.indexes[dim], dim)
                renamed[dim] = {} if names is None else dict(zip(ids, names, strict=True))
    by_text = {id_text(x): name for names in renamed.values() for x, name in names.items()}
    stored = json.loads(tree.attrs["notes"])
    notes = {kind: _redacted_notes(texts, by_text) for kind, texts in stored.items()}
    if not by_text and notes == stored:
        return None

    def name_of(text: object) -> object:
        """Rename an id, or the one in a summary's name such as ``score[id]``."""
        start, _, rest = str(text).partition("[")
        if rest[:-1] in by_text:
            return f"{start}[{by_text[rest[:-1]]}]"
        return by_text.get(id_text(text), text)

    groups = {}
    for path, node in tree.children.items():
        group, monitored = node.to_dataset(), path.endswith("monitor")
        for dim, index in group.indexes.items():
            if renamed.get(dim) or monitored:
                group = group.assign_coords({dim: plain(index.map(renamed.get(dim) or name_of))})
        groups[path] = group.rename_vars({x: name_of(x) for x in group if monitored})
    root = xr.Dataset(attrs={**tree.attrs, "notes": json.dumps(notes)})
    return xr.DataTree.from_dict({"/": root, **groups})


def _redacted_notes(notes: list[str], names: dict[str, str]) -> list[str]:
    """Notes quote ids, cut short, and also values and files that are not in the fit."""
    by_quote = defaultdict(list)
    for text, name in names.items():
        by_quote[quote(text)].append(name)
    private = re.compile("|".join([_ADDRESS, _ACCOUNT, r"[/\\]..*[/\\]", _SENTENCE % (4, 8)]))

    def unquoted(text: str) -> str:
        text = re.sub(rf"\S*(?:{_ADDRESS})\S*[\w/=]", _HIDDEN, text)
        return _FOLDERS.sub("", text)

    def quoted(text: str) -> str:
        if len(found := by_quote.get(text, [])) == 1:
            return quote(found[0])
        return quote(_HIDDEN) if found or private.search(text) else unquoted(text)

    def redact(note: str) -> str:
        pieces = re.split(f"({_QUOTED.pattern})", note)
        return "".join((quoted if n % 2 else unquoted)(x) for n, x in enumerate(pieces))

    return list(map(redact, notes))
