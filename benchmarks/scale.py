"""Time and memory of the whole ``crowdgrade fit`` at up to a million simulated labels.

    python benchmarks/scale.py [--labels 100000 1000000] [--models auto rank1]

Memory is the peak, over all processes, of their proportional set sizes. Needs Linux.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil
from common import print_table

import crowdgrade as cg
from crowdgrade.inference.conditionals import Conditionals

PEER = """
import pandas as pd
from crowdkit.aggregation import DawidSkene
labels = pd.read_csv("labels.csv").rename(columns={"item": "task"})
DawidSkene().fit_predict_proba(labels).to_csv("probabilities.csv")
"""


def measure(arguments: list[str], folder: Path) -> dict[str, float]:
    start, peak = time.perf_counter(), 0
    job = psutil.Popen([sys.executable, *arguments], cwd=folder, stdout=DEVNULL)
    while job.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [job, *job.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
        time.sleep(0.25)
    if job.returncode:
        sys.exit(f"{arguments} failed")
    return {"seconds": time.perf_counter() - start, "peak MB": peak / 1e6}


def sweep_milliseconds(ratings: cg.Ratings, model: str) -> float:
    """Time a sweep of the grades and boundaries, with the confusion matrices drawn after it."""
    spec, rng = cg.build_model(ratings, model).crowd_spec, np.random.default_rng(0)
    blocks, point = Conditionals(spec), spec.start() | spec.concentrations()
    times = []
    for _ in range(30):
        start = time.perf_counter()
        point |= blocks.sweep(rng, point)
        point |= blocks.draw_confusion(rng, point)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--labels", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--models", nargs="+", default=["auto", "rank1", "full-rank"])
    options = parser.parse_args()
    for n_labels in options.labels:
        crowd, rows = cg.simulate(n_labels // 5, n_labels // 200), {}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            crowd.ratings.to_frame().to_csv(folder / "labels.csv", index=False)
            for model in options.models:
                row = {"ms a sweep": sweep_milliseconds(crowd.ratings, model)}
                command = ["-m", "crowdgrade", "fit", "labels.csv", "--out", ".", "--model", model]
                row |= measure(command, folder)
                fit = cg.load(folder / "fit.nc")
                wrong = (fit.items["grade"] != crowd.truth[fit.items.index]).mean()
                ess = fit.diagnose().summary["ess_bulk"].min()
                rows[f"`{model}`"] = row | {"least ESS": ess, "wrong": f"{wrong:.1%}"}
                del fit  # its pages would otherwise be counted in the next child
            row = measure(["-c", PEER], folder)
            grades = pd.read_csv(folder / "probabilities.csv", index_col=0).idxmax(axis=1)
            wrong = (grades.astype(int) != crowd.truth[grades.index]).mean()
            rows["crowd-kit `DawidSkene`"] = row | {"wrong": f"{wrong:.1%}"}
        title = repr(crowd.ratings).splitlines()[0]
        print_table(title, pd.DataFrame.from_dict(rows, orient="index"), digits=0)


if __name__ == "__main__":
    main()
