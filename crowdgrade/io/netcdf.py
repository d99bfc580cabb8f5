"""One versioned netCDF file for a fit. It holds arrays and JSON text, so loading runs no code."""

import io
import math
import os
import zlib
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from crowdgrade.data.ids import id_text
from crowdgrade.errors import InputError
from crowdgrade.io.output import staged_file

# A new layout raises this number, and adds a migration to `read_tree` and a fixture to the tests.
FORMAT_VERSION = 2
_MARK = "crowdgrade_format"
_GROUPS = ("observed_data", "constant_data", "estimates", "consensus")
_FEW, _CHUNK = 1000, 2**17  # values
_SHORT = 40  # characters


def write_tree(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write atomically. Ids that are neither numbers nor text, such as dates, become text."""
    with staged_file(path) as scratch:
        image = io.BytesIO()  # HDF5 crashes the interpreter if it meets a full disk itself
        with h5netcdf.File(image, "w") as file:
            # DataTree.to_netcdf does the same, after importing all of Dask if that is installed.
            draws: dict[str, np.ndarray] = {}
            for node in tree.subtree:
                group = _with_text_ids(node.to_dataset(inherit=False))
                if node is tree:  # a loaded tree keeps its own format
                    group.attrs = {_MARK: FORMAT_VERSION, **tree.attrs}
                store = xr.backends.H5NetCDFStore(file, node.path, mode="w", lock=False)
                encoding = {name: _encoding(x) for name, x in group.variables.items()}
                names = [n for n, x in group.items() if x.ndim > 2 and "chunksizes" in encoding[n]]
                group.dump_to_store(store, encoding=encoding, writer=_AllBut(names))
                draws |= {f"{node.path}/{name}": group[name].to_numpy() for name in names}
        with h5py.File(image, "r+") as file:
            for name, values in draws.items():
                _fill(file[name], values)
        scratch.write_bytes(image.getvalue())  # a view, kept by a traceback, crashes Python 3.12


def _encoding(array: xr.Variable) -> dict[str, Any]:
    """Deflate large arrays. Text must have a fixed width for that, which suits short ids."""
    if array.size < _FEW:
        return {}
    deflate = {"zlib": True, "complevel": 2}
    if array.dtype.kind in "iuf":
        return deflate | {"shuffle": True, "chunksizes": _chunks(array.shape)}
    short = array.dtype.kind == "O" and max(map(len, array.to_numpy().flat)) <= _SHORT
    return deflate | {"dtype": "S1"} if short else {}


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a shape of chunk that is contiguous in memory."""
    rows = (_CHUNK // math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return tuple(min(max(n, 1), length) for n, length in zip(rows, shape, strict=True))


class _AllBut(NamedTuple):
    """A writer for xarray that leaves some variables empty."""

    names: list[Hashable]

    def add(self, source: np.ndarray, target: Any) -> None:
        if target.variable_name not in self.names:
            target[...] = source


def _fill(dataset: h5py.Dataset, values: np.ndarray) -> None:
    """Shuffle and deflate the chunks as HDF5 would, but look only for runs of one byte.

    Random draws have no longer repeats to find. So this is smaller, and several times as quick.
    """
    shape, kind, parts = dataset.chunks, dataset.dtype, list(dataset.iter_chunks())

    def deflate(part: tuple[slice, ...]) -> bytes:
        chunk = np.zeros(shape, kind)
        chunk[tuple(map(slice, values[part].shape))] = values[part]
        shuffled = chunk.reshape(-1, 1).view(np.uint8).T.copy()
        packer = zlib.compressobj(strategy=zlib.Z_RLE)
        return packer.compress(shuffled.data) + packer.flush()

    with ThreadPoolExecutor(2) as pool:
        for part, packed in zip(parts, pool.map(deflate, parts), strict=True):
            dataset.id.write_direct_chunk([axis.start for axis in part], packed)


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
