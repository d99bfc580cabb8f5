"""Parquet files."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from crowdgrade.data import limits
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import UNNAMED
from crowdgrade.io.formats.grid import cell_text
from crowdgrade.io.table import Table

_MAX_NESTED_VALUES = 10_000_000  # past this they are tokens or embeddings, and slow to unpack


def read_parquet(name: str, data: bytes) -> Table:
    """Read the columns as text, with lists and records as JSON."""
    try:
        return _read(name, data)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError) as error:
        raise InputError(
            f"{name} cannot be read as Parquet ({str(error).strip()}). Export it again."
        ) from error


def _read(name: str, data: bytes) -> Table:
    file = pq.ParquetFile(pa.BufferReader(data))
    limits.check_size(name, columns=file.metadata.num_columns)
    about, schema = file.metadata, file.schema_arrow
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    size = sum(group.total_byte_size for group in groups)
    limits.check_size(name, rows=about.num_rows, cells=about.num_rows * len(schema), size=size)
    if len(set(schema.names)) < len(schema):
        raise InputError(f"{name} has several columns of the same name. Rename them.")
    flat = [field.name for field in schema if _is_flat(field.type)]

    # Text stored as a dictionary stays one, or a small file could expand past any limit.
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    plain = {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
    coded = [c for c in flat if c not in plain and not pa.types.is_dictionary(schema.field(c).type)]
    arrow = pq.ParquetFile(pa.BufferReader(data), read_dictionary=coded).read(flat)

    cells: dict[str, Any] = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, str) and index in flat:
            cells[index] = None  # pandas stores its index last, but it belongs first
        elif isinstance(index, dict) and index["name"] is not None:
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == about.num_rows:
                cells[index["name"]] = np.array(numbers).astype(str).astype(object)
    cells |= {column: _as_text(arrow[column]) for column in flat}
    sizes = Counter[str]()
    for chunk in chunks:
        sizes[chunk.path_in_schema.split(".")[0]] += chunk.num_values
    room = _MAX_NESTED_VALUES
    for field in schema:
        nested = field.name not in flat and "binary" not in str(field.type)
        if nested and (size := sizes[field.name.split(".")[0]]) <= room:
            cells[field.name], room = _as_json(name, file, field.name), room - size
    frame = pd.DataFrame(cells, index=pd.RangeIndex(1, about.num_rows + 1))
    table = Table(name, frame.rename(columns={"__index_level_0__": f"{UNNAMED}0"}))
    if others := [column for column in schema.names if column not in cells]:
        return table.noting(f"Ignored columns of bytes or very long lists: {some(others)}.")
    return table


def _as_json(name: str, file: pq.ParquetFile, column: str) -> list[str]:
    texts, size = [], 0
    for batch in file.iter_batches(batch_size=100, columns=[column]):
        limits.check_size(name, size=(size := size + batch.nbytes))
        values = batch[column].to_pylist(maps_as_pydicts="strict")
        texts += ["" if value is None else json.dumps(value, default=str) for value in values]
    return texts


def _is_flat(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and "binary" not in str(kind)


def _as_text(column: pa.ChunkedArray) -> pd.Categorical:
    coded = column.dictionary_encode().combine_chunks()
    texts = np.array([*map(cell_text, coded.dictionary.to_pylist())], dtype=object)
    merged, categories = pd.factorize(texts)
    codes = np.append(merged, -1)[coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    return pd.Categorical.from_codes(codes, categories, ordered=coded.type.ordered)
