import codecs
import errno
import os
import stat
from pathlib import Path

import pandas as pd
import pytest

from crowdgrade.errors import InputError
from crowdgrade.io import output
from crowdgrade.io.output import staged_file, staged_folder, write_csv
from crowdgrade.io.reading import read_ratings

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def is_page(path):
    return path.read_text().startswith("<p>")


def write_page(path, overwrite=False):
    with staged_file(path, is_page, "a page", overwrite) as scratch:
        scratch.write_text("<p>new")


@pytest.mark.parametrize("old", ["", "<p>old"])
def test_an_empty_file_or_one_of_the_same_kind_is_replaced(tmp_path, old):
    (path := tmp_path / "page").write_text(old)
    write_page(path)
    assert path.read_text() == "<p>new"


def test_another_kind_of_file_is_replaced_only_on_request(tmp_path):
    (path := tmp_path / "labels.csv").write_text("item,label")
    with pytest.raises(InputError, match=r"labels\.csv exists and is not a page.*overwrite=True"):
        write_page(path)
    assert path.read_text() == "item,label"
    write_page(path, overwrite=True)
    assert path.read_text() == "<p>new"


@posix
def test_a_link_stands_for_the_file_that_it_points_to(tmp_path):
    (path := tmp_path / "page").write_text("item,label")
    (link := tmp_path / "latest").symlink_to(path)
    with pytest.raises(InputError, match="is not a page"):
        write_page(link)
    path.write_text("<p>old")
    write_page(link)
    assert link.is_symlink()
    assert path.read_text() == "<p>new"


@posix
def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        write_page(pipe, overwrite=True)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions_and_is_private_on_the_way(tmp_path, mode):
    (path := tmp_path / "items.csv").write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with staged_folder(tmp_path) as scratch:
        assert stat.S_IMODE(scratch.parent.stat().st_mode) == 0o700
        (scratch / "items.csv").write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert path.stat().st_mtime > 0


def test_files_appear_only_at_the_end(tmp_path):
    target = tmp_path / "new" / "results"
    with staged_folder(target) as scratch:
        (scratch / "items.csv").write_text("done")
        assert not target.exists()
    assert (target / "items.csv").read_text() == "done"
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def interrupted():
        with staged_file(target, is_page, "a page") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (target := tmp_path / "items.csv").write_text("<p>old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "<p>old"


def test_an_unusable_place_is_refused_on_entry(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        staged_folder(tmp_path / "file" / "results").__enter__()
    with pytest.raises(InputError, match="is a folder"):
        staged_file(tmp_path, is_page, "a page").__enter__()
    with pytest.raises(InputError, match="Cannot write into"):
        staged_folder(tmp_path / ("long" * 100)).__enter__()


def test_nothing_moves_if_a_folder_is_in_the_way(tmp_path):
    def write_both():
        with staged_folder(tmp_path) as scratch:
            (scratch / "a.csv").touch()
            (scratch / "b.csv").touch()

    (tmp_path / "b.csv").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write_both()
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path, dtype):
    ids = pd.Series(["=1+1", "@home", "-a", "-2", "007", "<b>"], dtype=dtype)
    write_csv(pd.DataFrame({"=id": ids, "p": -0.5}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=id,p",
        *(f"{cell},-0.5" for cell in ["'=1+1", "'@home", "'-a", "-2", "007", "<b>"]),
    ]


def test_whole_floats_keep_every_digit(tmp_path):
    table = pd.DataFrame({"item": [12345678901.0, 12345678902.0], "p": [1 / 3, None]})
    write_csv(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "item,p\n12345678901,0.333333333\n12345678902,\n"


def test_a_long_table_is_written_as_a_short_one_is(tmp_path, monkeypatch):
    table = pd.DataFrame({"id": ["a", "=b", 'c"\n', "d", "é"], "p": [0.1, 2e-12, None, 3e10, 1]})
    write_csv(table, tmp_path / "whole.csv")
    monkeypatch.setattr(output, "_BATCH_ROWS", 2)
    write_csv(table, tmp_path / "batches.csv")
    assert (tmp_path / "batches.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_locked_file_keeps_the_old_results_whole_and_the_new_ones(tmp_path, monkeypatch):
    def replace(path, target, replace=Path.replace):
        if target == tmp_path / "items.csv":
            raise PermissionError(errno.EACCES, "Permission denied")
        return replace(path, target)

    def write_all():
        with staged_folder(tmp_path) as scratch:
            for name in names:
                (scratch / name).write_text("new")

    names = ["extra.csv", "fit.nc", "items.csv", "workers.csv"]
    for name in names[1:]:
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match=r"items\.csv.*the new ones are in") as caught:
        write_all()
    (kept,) = (path for path in tmp_path.iterdir() if path.is_dir())
    assert str(kept) in str(caught.value)
    assert [path.read_text() for path in tmp_path.glob("*.*")] == ["old"] * 3
    assert [(kept / name).read_text() for name in names] == ["new"] * 4


def test_folders_are_moved_in_with_the_usual_rights(tmp_path):
    (tmp_path / "usual").mkdir()
    with staged_folder(tmp_path) as scratch:
        (scratch / "tone").mkdir()
        (scratch / "tone" / "items.csv").write_text("new")
    assert (tmp_path / "tone" / "items.csv").read_text() == "new"
    assert (tmp_path / "tone").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_accents_are_marked_for_excel_and_read_back(tmp_path):
    table = pd.DataFrame({"item": ["Zoë", 'a\r\n"b"'], "worker": "x\ry", "label": [1, 2]})
    write_csv(table, path := tmp_path / "out.csv")
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert pd.read_csv(path).equals(table)
    assert read_ratings(path).to_frame().to_numpy().tolist() == table.to_numpy().tolist()
