"""Finding the item, worker and label columns by their names."""

import re
from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from crowdgrade.data.ids import distinct, id_text, is_blank
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.table import Table

UNNAMED = "Unnamed: "  # as pandas names them too
NAMES = {
    "item": ("item", "task", "id"),
    "worker": ("worker", "rater", "annotator", "judge"),
    "label": ("label", "rating", "grade", "score"),
    "gold": ("gold", "truth", "groundtruth", "goldlabel", "truelabel", "goldgrade", "truegrade"),
}
_ROLES = {
    name + ending: role
    for role, names in NAMES.items()
    for name in names
    for ending in (("", "s", "id", "name") if role in ("item", "worker") else ("", "s"))
}
_REMARK = re.compile(
    r"(\A|[\W_])(comment|feedback|note|remark|reason|reasoning|rationale|explanation)s?\Z", re.I
)
_ID = re.compile(r"((\A|[\W_])(?i:id)|[a-z]I[dD])\Z")
_OF = r"(label|rating|grade|score|vote|rater|worker|annotator|judge)s?"
_SUMMARY = re.compile(
    rf"({_OF})?((grand)?totals?|sum|mean|average|avg|median|mode|majority|consensus|sd|std|stdd?ev"
    rf"|standarddeviation|variance|count)({_OF})?|(n|num|numberof|min|max|final){_OF}"
)


def plain(name: Hashable) -> str:
    """Reduce a column's name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def role_of(name: Hashable) -> str | None:
    """Return what a column of this name usually holds: item, worker, label or gold."""
    return _ROLES.get(plain(name))


def is_gold(name: Hashable) -> bool:
    """Tell whether a column holds true grades, in a plain table or an export."""
    text = str(name).casefold()
    return text.startswith("golden:") or role_of(re.sub(r"\Ainput[.:]", "", text)) == "gold"


def is_remark(name: Hashable) -> bool:
    """Tell whether a column holds a rater's comments."""
    return bool(_REMARK.search(str(name)))


def is_id(name: Hashable) -> bool:
    """Tell whether a column is named like ``id``, ``user_id`` or ``EssayId``."""
    return bool(_ID.search(str(name)))


def is_summary(name: Hashable) -> bool:
    """Tell whether a row or a column is named like ``Total``, ``Mean score`` or ``n_ratings``."""
    return bool(_SUMMARY.fullmatch(plain(name)))


def gold_notes(table: Table, ignored: Iterable[Hashable]) -> list[str]:
    """Say how to use the gold that a table carries beside its labels."""
    found = [n for n in ignored if is_gold(n) and not is_blank(table.cells[[n]].iloc[:, 0]).all()]
    remedy = f"is used only if you also pass this table to {option('gold')}"
    return [f"The gold in {some(found)} {remedy}."] if found else []


def repeats(cells: pd.Series) -> bool:
    """Tell whether any value, other than a blank, occurs twice."""
    codes, values = distinct(cells[~is_blank(cells)])
    return len(values) < len(codes)


def usual(columns: Iterable[Hashable], role: str) -> list[Hashable]:
    """Return the columns with a usual name for the role. A bare ``id`` yields to any other."""
    found = [name for name in columns if role_of(name) == role]
    return [name for name in found if plain(name) != "id"] or found


def named(table: Table, wanted: Sequence[Hashable], role: str) -> list[Hashable]:
    """Return the columns that an option names: exactly, in another case, or by a ``*`` pattern."""
    found = []
    for name in wanted:
        text = str(name).strip().casefold()
        matches = (
            [column for column in table.columns if str(column) == str(name)]
            or [column for column in table.columns if str(column).strip().casefold() == text]
            or [column for column in table.columns if fnmatchcase(str(column).casefold(), text)]
        )
        if not matches:
            raise InputError(
                f"{table.name} has no column {quote(name)}. "
                f"Give {option(role)} one of {some(table.columns, 30)}."
            )
        found += matches
    return list(dict.fromkeys(found))


def only(table: Table, candidates: Sequence[Hashable], role: str) -> Hashable:
    """Return the one candidate for a role, or ask which column is meant."""
    if len(set(candidates)) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"{table.name} has several columns that could be the {role}: {some(candidates)}. "
            f"Choose one with {option(role)}."
        )
    raise InputError(
        f"{table.name} has no {role} column ({', '.join(NAMES[role])}) among "
        f"{some(table.columns, 30)}. Name it with {option(role)}, or add a header row if there is "
        f"none. For a column per worker, pass {option('wide', 'workers')}; for a column per item, "
        "--wide items."
    )


def column(table: Table, name: Hashable) -> pd.Series:
    """Return the cells of a column, which must be the only one of its name."""
    if table.columns.count(name) > 1:
        raise InputError(f"{table.name} has several columns named {quote(name)}. Rename them.")
    return table.cells.iloc[:, table.columns.index(name)]


def ids_from(table: Table, names: Sequence[Hashable]) -> pd.Series:
    """Return the ids in one column, or those in several joined by colons, as ``q49:p3659``."""
    parts = [column(table, name) for name in names]
    if len(parts) == 1:
        return parts[0]
    texts = [part.astype(object).map(id_text).where(~is_blank(part), "") for part in parts]
    keys = list(zip(*texts, strict=True))
    spelled: dict[str, tuple[str, ...]] = {}
    for position, key in enumerate(keys):
        if spelled.setdefault(":".join(key), key) != key:
            raise InputError(
                f"{table.locate(position)}: joining {some(names)} gives {quote(':'.join(key))}, "
                "as different cells did on an earlier row. Add a column of ids and name that."
            )
    return pd.Series([":".join(key) if any(key) else "" for key in keys], table.cells.index)
