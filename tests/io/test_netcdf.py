import shutil
from pathlib import Path

import arviz
import h5py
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


def test_an_old_format_is_migrated_when_it_is_read():
    tree = netcdf.read_tree(FIXTURES / "format-3" / "ds-em.nc")
    assert tree.attrs["crowdgrade_format"] == netcdf.FORMAT_VERSION > 3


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


def reopened(path):
    h5py.File(path, "r+").close()


def by_xarray(path):
    tree = xr.load_datatree(path, engine="h5netcdf")
    tree.attrs["history"] = "Written back."
    tree.to_netcdf(path, engine="h5netcdf")


def by_arviz(path):
    arviz.from_netcdf(shutil.copy(path, path.with_name("copy.nc"))).to_netcdf(str(path))


@pytest.fixture
def saved(tmp_path):
    values = np.random.default_rng(0).random((3, 400))
    values[0, 0] = -np.nan
    tree = tree_of(["猫 é ", *(f"item-{n}" for n in range(399))], values)
    tree.attrs["settings"] = '{"level": 0.9}'
    tree["estimates/x"].attrs["column"] = "system"
    netcdf.write_tree(tree, tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.fixture
def no_child(monkeypatch):
    """Save the time that a child process takes, where the structure is known to be sound."""
    monkeypatch.setattr(netcdf, "_read_in_child", lambda path: None)


@pytest.mark.parametrize("rewrite", [reopened, by_xarray, by_arviz])
@pytest.mark.parametrize("released", [False, True])
def test_a_fit_that_another_program_wrote_back_opens(tmp_path, no_child, rewrite, released):
    path = Path(shutil.copy(FIXTURES / "format-3" / "pairs.nc", tmp_path))
    tree = netcdf.read_tree(path)
    if not released:
        netcdf.write_tree(tree, path)
    rewrite(path)
    again = netcdf.read_tree(path)
    xr.testing.assert_equal(again, tree)
    assert again.attrs["settings"] == tree.attrs["settings"]


def test_a_loaded_tree_that_xarray_wrote_opens(saved, tmp_path):
    tree = netcdf.read_tree(saved)
    tree.to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    xr.testing.assert_identical(netcdf.read_tree(tmp_path / "other.nc"), tree)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["estimates/x"].__setitem__((2, 7), 0.5), "in '/estimates/x'"),
        (lambda file: file["consensus/item"].__setitem__(3, "other"), "in '/consensus/item'"),
        (lambda file: file.attrs.modify("settings", '{"level": 0.8}'), "in '/:settings'"),
        (lambda file: file.attrs.modify("crowdgrade_format", 2), "in '/:crowdgrade_format'"),
        (lambda file: file["estimates/x"].attrs.modify("column", "team"), "/estimates/x:column"),
        (lambda file: file.pop("estimates/x"), "in '/estimates/x'"),
        (lambda file: file.attrs.pop("crowdgrade_digests"), "damaged"),
    ],
)
def test_a_change_by_another_program_is_refused(saved, no_child, change, message):
    with h5py.File(saved, "r+") as file:
        change(file)
    with pytest.raises(InputError, match=message):
        netcdf.read_tree(saved)


@pytest.mark.parametrize("text", [b"item-123", b"0.9}"])
def test_a_flipped_bit_is_refused_after_the_checksum_has_gone(saved, no_child, text):
    reopened(saved)
    content = bytearray(saved.read_bytes())
    content[content.index(text) + 2] ^= 1
    saved.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        netcdf.read_tree(saved)


def test_a_file_on_which_hdf5_would_hang_is_refused(saved, monkeypatch):
    """HDF5 loops for ever over a heap of text whose first object has a size of zero."""
    monkeypatch.setattr(netcdf, "_PATIENCE", 0.2)
    reopened(saved)
    content = bytearray(saved.read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 512] = bytes(512)
    saved.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        netcdf.read_tree(saved)


@pytest.mark.parametrize("rewrite", [lambda path: None, reopened])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9999])
def test_a_cut_off_file_is_refused(saved, rewrite, share):
    rewrite(saved)
    content = saved.read_bytes()
    saved.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="cut off"):
        netcdf.read_tree(saved)


@pytest.mark.parametrize("released", [False, True])
def test_damage_anywhere_is_refused(saved, released):
    """That includes the checksum itself."""
    content = (FIXTURES / "format-3" / "ds-em.nc" if released else saved).read_bytes()
    for place in [*range(0, len(content), 211), *range(len(content) - 60, len(content))]:
        for new in (bytes([content[place] ^ 1]), bytes(512)):
            damaged = (content[:place] + new + content[place + len(new) :])[: len(content)]
            if damaged != content:
                saved.write_bytes(damaged)
                with pytest.raises(InputError, match="damaged"):
                    netcdf.read_tree(saved)
