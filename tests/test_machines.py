"""Scripts and commands in fresh processes, on machines unlike the one that runs the tests."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import psutil
import pytest

import crowdgrade as cg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")

FIT = """
import warnings
warnings.filterwarnings("ignore", "Do not rely")  # on chains this short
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


def test_kernels_are_cached(tmp_path):
    script = """
from crowdgrade.inference.compiling import kernel
print(kernel()(lambda x: 2 * x)(4))
"""
    assert python(tmp_path, script, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "8\n"
    assert any(tmp_path.rglob("*.nbc"))


def test_single_precision_changes_no_result(tmp_path):
    script = """
import crowdgrade as cg, pymc as pm, pytensor
crowd, quiet = cg.simulate(60, 8, scale=4), {"tune": 5, "draws": 20, "progressbar": False}

def results():
    for name in ("auto", "rank1"):
        yield cg.fit(crowd.ratings, crowd.truth[:10], model=name, **quiet).probabilities
    with cg.build_model(crowd.ratings, "rank1") as model:
        steps = cg.gibbs_steps()
        trace = pm.sample(step=steps, chains=1, random_seed=0, **quiet)
    yield cg.from_trace(model, trace).probabilities

single = list(results())
with cg.build_model(crowd.ratings, "rank1") as model:
    pm.Normal("y", model["worker_weight"].sum(), observed=1.0)
try:
    cg.gibbs_steps(model)
except cg.InputError as error:
    print(pytensor.config.floatX, "floatX = 'float64'" in str(error))
pytensor.config.floatX = "float64"
print([a.equals(b) for a, b in zip(single, results())])
"""
    printed = python(tmp_path, script, PYTENSOR_FLAGS="floatX=float32")
    assert printed == "float32 True\n[True, True, True]\n"


def test_a_notebook_without_ipywidgets_shows_progress_and_no_warning():
    code = """
import sys
sys.modules["ipywidgets"] = None
import warnings
warnings.filterwarnings("ignore", "Do not rely")  # on chains this short
import crowdgrade as cg
fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, draws=20, tune=5, chains=2)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    outputs = nbclient.execute(notebook).cells[0].outputs
    assert "Warning" not in "".join(output.get("text", "") for output in outputs)
    [bars] = [output.data["text/plain"] for output in outputs if "data" in output]
    assert "Sampling 2 chains" in bars
    assert "50/50" in bars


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
