import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import crowdgrade as cg
from crowdgrade import datasets

PUBLISHED = {
    "label.csv": "item,worker,label\n0,0,4\n0,1,3\n1,0,0\n",
    "truth.csv": "item,truth\n0,4\n",
}
TIDY = {"labels.csv": "item,worker,label\n0,0,5\n0,1,4\n1,0,1\n", "gold.csv": "item,label\n0,5\n"}


def folder_of(files, folder):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def assert_is_the_sample(data):
    assert list(data.ratings.scale) == [1, 2, 3, 4, 5]
    assert data.ratings.to_frame()["label"].tolist() == [5, 4, 1]
    assert data.gold.to_dict() == {"0": 5}


@pytest.fixture
def stop_server(tmp_path, monkeypatch):
    """Serve the sample on the loopback address, in place of the published files."""
    served = folder_of(PUBLISHED, tmp_path / "served")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    sums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in PUBLISHED.items()}
    monkeypatch.setattr(datasets, "_WEB_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(datasets, "_WEB_FILES", sums)
    monkeypatch.setenv("CROWDGRADE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def stop():
        server.shutdown()
        server.server_close()

    yield stop
    stop()


def test_a_download_is_cached_and_credited(stop_server, tmp_path):
    assert_is_the_sample(datasets.load_web())
    assert (tmp_path / "cache" / "web" / "label.csv").exists()
    stop_server()
    assert_is_the_sample(data := datasets.load_web())
    assert "Zhou" in repr(data.ratings)


@pytest.mark.usefixtures("stop_server")
def test_a_changed_file_is_refused_and_not_kept(tmp_path):
    (tmp_path / "served" / "label.csv").write_text("item,worker,label\n0,0,1\n")
    with pytest.raises(cg.InputError, match="checksum is wrong"):
        datasets.load_web()
    assert not list((tmp_path / "cache" / "web").iterdir())


def test_offline_the_error_says_what_to_do(stop_server):
    stop_server()
    with pytest.raises(cg.InputError, match="in a folder and pass it to load_web"):
        datasets.load_web()


@pytest.mark.parametrize("files", [PUBLISHED, TIDY])
def test_either_local_layout(tmp_path, files):
    assert_is_the_sample(datasets.load_web(folder_of(files, tmp_path / "web")))


def test_any_folder_with_or_without_gold(tmp_path):
    folder = folder_of(TIDY, tmp_path / "set")
    assert_is_the_sample(datasets.load(folder))
    (folder / "gold.csv").unlink()
    assert datasets.load(folder).gold is None


@pytest.mark.parametrize("load", [datasets.load, datasets.load_web])
def test_a_folder_without_labels(tmp_path, load):
    with pytest.raises(cg.InputError, match=r"labels\.csv"):
        load(tmp_path)


def test_the_real_web_data_in_both_layouts(real_data):
    folder = real_data / "crowd" / "web"
    tidy, published = datasets.load_web(folder), datasets.load_web(folder / "upstream")
    assert (len(tidy.ratings), len(tidy.ratings.items), len(tidy.gold)) == (15_567, 2_665, 2_653)
    assert tidy.ratings.to_frame().equals(published.ratings.to_frame())
    assert tidy.gold.equals(published.gold)
    for name, checksum in datasets._WEB_FILES.items():
        digest = hashlib.sha256((folder / "upstream" / name).read_bytes()).hexdigest()
        assert checksum == f"sha256:{digest}"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("trec_rf", (19_033, 762, 3, 89_624)),
        ("adult", (11_040, 825, 4, 92_721)),
        ("snow_valence", (100, 38, 5, 1_000)),
        ("politifact6", (120, 199, 6, 1_194)),
        ("peer_grading", (494, 305, 4, 1_482)),
        ("llmjudge_dl23", (4_423, 33, 4, 145_956)),
        ("summeval", (1_600, 6, 5, 9_600)),
        ("anesthesia", (45, 5, 4, 315)),
    ],
)
def test_real_sets_need_no_option(real_data, name, counts):
    ratings = datasets.load(real_data / "crowd" / name).ratings
    assert (len(ratings.items), len(ratings.workers), len(ratings.scale), len(ratings)) == counts
