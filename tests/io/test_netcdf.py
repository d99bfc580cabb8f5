import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from crowdgrade.errors import InputError
from crowdgrade.inference.recorder import rounded
from crowdgrade.storage import netcdf

FIXTURES = Path(__file__).parents[1] / "fixtures"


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


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("format-*/ds-em.nc")))
def test_a_fit_of_any_format_is_replaced(tmp_path, saved):
    path = shutil.copy(saved, tmp_path / "fit.nc")
    netcdf.write_tree(tree_of(["a"], np.zeros((1, 1))), path)
    assert netcdf.read_tree(path)["estimates"]["item"].to_numpy().tolist() == ["a"]


def test_labels_and_other_netcdf_files_are_replaced_only_on_request(tmp_path):
    (tmp_path / "labels.csv").write_text("item,label\ncrowdgrade_format,1\n")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    tree = tree_of(["a"], np.zeros((1, 1)))
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(InputError, match="is not a saved fit"):
            netcdf.write_tree(tree, path)
        assert path.read_bytes() == before
        netcdf.write_tree(tree, path, overwrite=True)
        xr.testing.assert_equal(netcdf.read_tree(path), tree)
