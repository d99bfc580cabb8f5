"""One versioned netCDF file for a fit. It holds arrays and JSON text, so loading runs no code."""

import os
from pathlib import Path

import numpy as np
import xarray as xr

from crowdgrade.data.ids import id_text
from crowdgrade.errors import InputError
from crowdgrade.io.output import staged_file

# A new layout raises this number, and adds a migration to `read_tree` and a fixture to the tests.
FORMAT_VERSION = 1
_MARK = "crowdgrade_format"
_GROUPS = ("observed_data", "constant_data", "estimates", "consensus", "calibration")


def write_tree(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write atomically. Ids that are neither numbers nor text, such as dates, become text."""
    stored = tree.map_over_datasets(_with_text_ids)
    stored.attrs = {**tree.attrs, _MARK: FORMAT_VERSION}
    with staged_file(path) as scratch:
        stored.to_netcdf(scratch, engine="h5netcdf")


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
