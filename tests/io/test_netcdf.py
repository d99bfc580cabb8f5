import numpy as np
import pytest
import xarray as xr

from crowdgrade.inference.recorder import rounded
from crowdgrade.storage import netcdf


def tree_of(ids, values):
    group = xr.Dataset({"x": (("draw", "item"), values)}, {"item": np.array(ids, dtype=object)})
    return xr.DataTree.from_dict(dict.fromkeys(netcdf._GROUPS, group))


@pytest.mark.parametrize("odd", ["0007", "猫 é 🙂", "a b ", "x" * 5000])
def test_many_ids_and_their_draws_come_back_the_same(tmp_path, odd):
    values = rounded(np.random.default_rng(0).random((70, 2000)))
    tree = tree_of([odd, *map(str, range(1999))], values)
    for _ in range(2):  # a loaded tree carries its file's encoding
        netcdf.write_tree(tree, tmp_path / "fit.nc")
        loaded = netcdf.read_tree(tmp_path / "fit.nc")
        xr.testing.assert_equal(loaded, tree)
        assert (tmp_path / "fit.nc").stat().st_size < 0.65 * tree.nbytes
        tree = loaded


@pytest.mark.parametrize("kind", [bool, np.int8, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 7, 300), (3, 70, 2500), (1, 2, 140_000)])
def test_draws_come_back_the_same_however_they_fall_into_chunks(tmp_path, kind, shape):
    values = np.random.default_rng(0).normal(0, 5, shape[::-1]).astype(kind).T
    group = xr.Dataset({"x": (("chain", "draw", "item"), values)})
    tree = xr.DataTree.from_dict(dict.fromkeys(netcdf._GROUPS, group))
    netcdf.write_tree(tree, tmp_path / "fit.nc")
    xr.testing.assert_equal(netcdf.read_tree(tmp_path / "fit.nc"), tree)


def test_an_old_format_is_saved_as_it_was(tmp_path):
    tree = tree_of(["a"], np.zeros((1, 1)))
    tree.attrs["crowdgrade_format"] = 0
    netcdf.write_tree(tree, tmp_path / "fit.nc")
    assert netcdf.read_tree(tmp_path / "fit.nc").attrs["crowdgrade_format"] == 0
