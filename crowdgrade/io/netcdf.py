"""One versioned netCDF file for a fit. It holds arrays and JSON text, so loading runs no code."""

import io
import math
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.data.ids import id_text
from crowdgrade.errors import InputError
from crowdgrade.io.output import staged_file

# A new layout raises this number, and adds a migration to `read_tree` and a fixture to the tests.
FORMAT_VERSION = 2
_MARK = "crowdgrade_format"
_GROUPS = ("observed_data", "constant_data", "estimates", "consensus")
_SMALL = 10_000  # bytes
_CHUNK = 2**17  # values


def write_tree(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write atomically. Ids that are neither numbers nor text, such as dates, become text."""
    stored = tree.map_over_datasets(_with_text_ids)
    stored.attrs = {_MARK: FORMAT_VERSION, **tree.attrs}  # a loaded tree keeps its own format
    encoding = {node.path: _compression(node.dataset) for node in stored.subtree}
    with staged_file(path) as scratch:
        image = io.BytesIO()  # HDF5 crashes the interpreter if it meets a full disk itself
        stored.to_netcdf(image, engine="h5netcdf", encoding=encoding)
        scratch.write_bytes(image.getvalue())


def _compression(group: xr.Dataset) -> dict[Hashable, dict[str, Any]]:
    """Deflate the large arrays, in chunks that are contiguous in memory."""
    return {
        name: {"zlib": True, "complevel": 2, "shuffle": True, "chunksizes": _chunks(array.shape)}
        for name, array in group.variables.items()
        if array.dtype.kind in "iuf" and array.nbytes > _SMALL
    }


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    rows = (_CHUNK // math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return tuple(min(max(n, 1), length) for n, length in zip(rows, shape, strict=True))


def _with_text_ids(group: xr.Dataset) -> xr.Dataset:
    return group.assign_coords(
        {
            dim: np.array([id_text(value) for value in index], dtype=object)
            for dim, index in group.indexes.items()
            if index.dtype.kind not in "iuf" and index.inferred_type != "string"
        }
    )


def read_tree(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a whole fit into memory, and close the file."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Give the fit.nc that a fit was saved to.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort") as tree:
            _check_format(tree, path)
            return tree.load()
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is cut off or damaged, or is not a saved fit. Copy it again, or refit."
        ) from error


def _check_format(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    version = tree.attrs.get(_MARK)
    if not isinstance(version, int | np.integer):
        raise InputError(f"{path} was not saved by crowdgrade. Give a file written by Fit.save.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer crowdgrade. This one reads up to "
            f"version {FORMAT_VERSION}: upgrade it."
        )
    if missing := [name for name in _GROUPS if name not in tree.children]:
        raise InputError(
            f"{path} is damaged: it lacks {', '.join(missing)}. Copy it again, or refit."
        )
