"""Item and worker ids: their text, and an order that ignores the order of the rows."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from natsort import index_natsorted, ns

from crowdgrade.data.arrays import Bools, Ints
from crowdgrade.data.wording import some

_FLOATS = (float, np.floating)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060]")
_JOINERS = re.compile(r"(?<=\D)[ _-]|[ _-](?=\D)|[.,;]\Z")


def id_text(value: object) -> str:
    """Return the text by which ids are ordered and matched, so that 7, 7.0 and "7" agree."""
    if isinstance(value, _FLOATS) and float(value).is_integer():
        return str(int(value))
    return str(value)


def find_ids(known: pd.Index, wanted: Iterable[object]) -> Ints:
    """Return each wanted id's position among the known ones, or −1. Ids match by their text."""
    position = {id_text(value): i for i, value in enumerate(known.tolist())}
    return np.array([position.get(id_text(value), -1) for value in wanted], dtype=np.intp)


def unguarded(texts: pa.Array) -> pa.Array:
    """Remove the ``'`` that our CSV files put before text that a spreadsheet would run."""
    return pc.replace_substring_regex(texts, r"^'([=+\-@])", r"\1")


def folded(text: str) -> str:
    """Return text without the differences a reader overlooks: case, spacing and Unicode form."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split())


def look_alike(ids: Iterable[object], plural: str) -> list[str]:
    """Point out ids that are probably one, such as "Ann" and "ann", or "GPT-4" and "gpt4"."""
    texts = pd.Series([*map(id_text, ids)], dtype=object)
    looks = pd.Series([folded(text).removesuffix(".0") for text in texts.tolist()], dtype=object)
    if plural != "items":  # whose ids are made by programs, and may be millions
        looks = looks.str.replace(_JOINERS, "", regex=True)
    alike = looks[looks.duplicated(keep=False)].sort_values(kind="stable").index
    return [f"Kept apart {plural} that look alike: {some(texts[alike])}."] if len(alike) else []


def natural_order(ids: Iterable[object]) -> Ints:
    """Return the positions that sort ids as people do, with "2" before "10"."""
    return np.array(index_natsorted([*map(id_text, ids)], alg=ns.PRESORT), dtype=np.intp)


def distinct(cells: pd.Series) -> tuple[Ints, pd.Index]:
    """Return each cell's position among the distinct values (-1 if missing), and those values."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # lists and dicts cannot be hashed
        codes, values = pd.factorize(cells.map(str, na_action="ignore"))
    if isinstance(values, pd.CategoricalIndex):
        values = values.astype(values.categories.dtype)
    return codes, values.to_flat_index()


def is_blank(cells: pd.Series) -> Bools:
    """Mark the cells that are missing or hold only spaces."""
    codes, values = distinct(cells)
    return blank_codes(values)[codes]


def blank_codes(values: pd.Index) -> Bools:
    """Mark the blanks among distinct values, with a last entry for the code -1."""
    return np.array([*(isinstance(v, str) and not v.strip() for v in values.tolist()), True])
