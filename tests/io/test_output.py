import pandas as pd
import pytest

from crowdgrade.errors import InputError
from crowdgrade.io.output import staged_file, staged_folder, write_csv


def test_files_appear_only_at_the_end(tmp_path):
    target = tmp_path / "new" / "results"
    with staged_folder(target) as scratch:
        (scratch / "items.csv").write_text("done")
        assert not target.exists()
    assert (target / "items.csv").read_text() == "done"
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def interrupted():
        with staged_file(target) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (target := tmp_path / "items.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_an_unusable_place_is_refused_on_entry(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        staged_folder(tmp_path / "file" / "results").__enter__()
    with pytest.raises(InputError, match="is a folder"):
        staged_file(tmp_path).__enter__()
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
