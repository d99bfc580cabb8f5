"""One versioned netCDF file for a fit. It holds arrays and JSON text, so loading runs no code."""

import io
import math
import os
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr

from crowdgrade.data.ids import id_text
from crowdgrade.errors import InputError
from crowdgrade.io.output import staged_file

# A new layout raises this number, and adds a migration to `read_tree` and a fixture to the tests.
FORMAT_VERSION = 2
_MARK = "crowdgrade_format"
_GROUPS = ("observed_data", "constant_data", "estimates", "consensus")
_FEW, _CHUNK, _MANY = 1000, 2**17, 2**22  # values
_SHORT = 40  # characters


def write_tree(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write atomically. Ids that are neither numbers nor text, such as dates, become text."""
    with staged_file(path) as scratch:
        image = io.BytesIO()  # HDF5 crashes the interpreter if it meets a full disk itself
        with h5netcdf.File(image, "w") as file:
            # DataTree.to_netcdf does the same, after importing all of Dask if that is installed.
            for node in tree.subtree:
                group = _with_text_ids(node.to_dataset(inherit=False))
                if node is tree:  # a loaded tree keeps its own format
                    group.attrs = {_MARK: FORMAT_VERSION, **tree.attrs}
                store = xr.backends.H5NetCDFStore(file, node.path, mode="w", lock=False)
                encoding = {name: _encoding(x) for name, x in group.variables.items()}
                group.dump_to_store(store, encoding=encoding)
        scratch.write_bytes(image.getvalue())


def _encoding(array: xr.Variable) -> dict[str, Any]:
    """Deflate large arrays. Text must have a fixed width for that, which suits short ids."""
    if array.size < _FEW:
        return {}
    deflate = {"zlib": True, "complevel": 4 if array.size < _MANY else 2}  # harder is slower
    if array.dtype.kind in "iuf":
        return deflate | {"shuffle": True, "chunksizes": _chunks(array.shape)}
    short = array.dtype.kind == "O" and max(map(len, array.to_numpy().flat)) <= _SHORT
    return deflate | {"dtype": "S1"} if short else {}


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a shape of chunk that is contiguous in memory."""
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
