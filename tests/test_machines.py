"""Scripts and commands in fresh processes, on machines unlike the one that runs the tests."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import crowdgrade as cg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")

FIT = """
import crowdgrade as cg
fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, draws=20, tune=5, cores=2, progressbar=False)
"""


def python(folder, script, **environment):
    (folder / "script.py").write_text(script)
    options = {"capture_output": True, "text": True, "timeout": 300}
    line, environment = [sys.executable, "script.py"], os.environ | environment
    done = subprocess.run(line, cwd=folder, env=environment, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_script_needs_no_main_guard(tmp_path, method):
    start = f"import multiprocessing\nmultiprocessing.set_start_method({method!r}, force=True)"
    script = f"{start}{FIT}print(len(fit.items))"
    assert python(tmp_path, script) == "60\n"


def test_nothing_needs_to_be_writable(tmp_path):
    """A file where each cache folder would go stops even root."""
    package = shutil.copytree(
        Path(cg.__file__).parent, tmp_path / "crowdgrade", ignore=lambda *_: ["__pycache__"]
    )
    for source in package.rglob("__init__.py"):
        (source.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    names = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR")
    script = f"{FIT}print(len(fit.items), cg.__file__)"
    printed = python(tmp_path, script, **dict.fromkeys(names, str(home)))
    assert printed == f"60 {package / '__init__.py'}\n"


def test_no_chain_outlives_a_killed_parent():
    script = """
import threading, crowdgrade as cg
from crowdgrade.inference.recorder import Recorder
Recorder.record = lambda *_: (print("sampling", flush=True), threading.Event().wait())
cg.fit(cg.simulate(60, 8, scale=4).ratings, cores=2, progressbar=False)
"""
    with psutil.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline().startswith(b"sampling")
            assert not parent.children(recursive=True)
            parent.send_signal(signal.SIGKILL)
            assert parent.wait(30) == -signal.SIGKILL
        finally:
            if parent.is_running():
                parent.kill()


def test_limits_on_memory_and_disk_each_give_one_message(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    before = (tmp_path / "fit.nc").read_bytes()
    script = """
import resource, crowdgrade as cg
fit, wide = cg.load("fit.nc"), cg.simulate(2000, 3000, scale=50).ratings
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
for attempt in (lambda: cg.fit(wide), lambda: fit.save("fit.nc")):
    try:
        attempt()
    except cg.InputError as error:
        print(error)
"""
    memory, disk = python(tmp_path, script, OPENBLAS_NUM_THREADS="1").splitlines()
    assert "GB is available. Merge grades" in memory
    assert "Cannot write" in disk
    assert (tmp_path / "fit.nc").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"fit.nc", "script.py"}
