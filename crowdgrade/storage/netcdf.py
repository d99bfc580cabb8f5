"""One versioned netCDF file for a fit. It holds arrays and JSON text, so loading runs no code.

The file ends in a checksum of all its other bytes, which netCDF readers pass over. HDF5's own
checksums would leave out the ids and attributes, and HDF5 can crash or hang on a damaged file. So
ours is checked before HDF5 reads anything.
"""

import hashlib
import io
import math
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from crowdgrade.data.ids import id_text
from crowdgrade.errors import InputError
from crowdgrade.io.output import staged_file

# A new layout raises this number, and adds a migration to `read_tree` and a fixture to the tests.
FORMAT_VERSION = 3
_MARK = "crowdgrade_format"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_SEALED = "crowdgrade_checksum"  # an attribute, which shows if the checksum itself has been lost
_SEAL = b"crowdgrade sha256:"
_DIGEST = hashlib.sha256().digest_size
_GROUPS = ("observed_data", "constant_data", "estimates", "consensus")
_FEW, _CHUNK = 1000, 2**17  # values
_SHORT = 40  # characters


def write_tree(tree: xr.DataTree, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write atomically, and replace only a saved fit unless ``overwrite`` is set.

    Ids that are neither numbers nor text, such as dates, become text.
    """
    groups = {node.path: _with_text_ids(node.to_dataset(inherit=False)) for node in tree.subtree}
    # A loaded tree keeps its own format.
    groups["/"].attrs = {_MARK: FORMAT_VERSION, **tree.attrs, _SEALED: "sha256"}
    encoding = {
        where: {name: _encoding(array) for name, array in group.variables.items()}
        for where, group in groups.items()
    }
    with staged_file(path, is_saved_fit, "a saved fit", overwrite) as scratch:
        image = io.BytesIO()  # HDF5 crashes the interpreter if it meets a full disk itself
        xr.DataTree.from_dict(groups).to_netcdf(image, engine="h5netcdf", encoding=encoding)
        content = image.getvalue()  # a view, kept by a traceback, crashes Python 3.12
        with scratch.open("wb") as file:
            file.writelines([content, _SEAL, hashlib.sha256(content).digest()])


def is_saved_fit(path: Path) -> bool:
    """Return whether a file is a fit of any format, even a damaged one, without parsing it."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content[: len(_HDF5)] == _HDF5 and content.find(_MARK.encode()) >= 0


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
        sealed = _check_seal(Path(path))
        with h5py.File(path) as file:
            _check_format(file.attrs, path)
            if _SEALED in file.attrs and not sealed:
                raise ValueError("The checksum is missing.")
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort") as tree:
            tree.load()
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # a file from before the checksums can fail in any way
        raise InputError(
            f"{path} is cut off or damaged, was changed after it was saved, or is not a saved fit. "
            "Copy it again, or refit."
        ) from error
    groups = {*tree.children, *["consensus"] * ("pairs" in tree.children)}  # pairs have none
    if missing := [name for name in _GROUPS if name not in groups]:
        raise InputError(
            f"{path} is damaged: it lacks {', '.join(missing)}. Copy it again, or refit."
        )
    tree.attrs.pop(_SEALED, None)
    return tree


def _check_seal(path: Path) -> bool:
    """Return whether the file ends in a checksum, and raise if that is wrong."""
    content = path.read_bytes()
    if not content.endswith(_SEAL, 0, -_DIGEST):
        return False
    if hashlib.sha256(memoryview(content)[: -len(_SEAL) - _DIGEST]).digest() != content[-_DIGEST:]:
        raise ValueError("The checksum is wrong.")
    return True


def _check_format(attrs: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    version = np.squeeze(attrs.get(_MARK, ""))
    if version.dtype.kind not in "iu":
        raise InputError(f"{path} was not saved by crowdgrade. Give a file written by Fit.save.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer crowdgrade. This one reads up to "
            f"version {FORMAT_VERSION}: upgrade it."
        )
