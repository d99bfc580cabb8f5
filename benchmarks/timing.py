"""Whole processes, measured from outside: the command, and the script it is compared with."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil

PEER = """
import sys
import pandas as pd
from crowdkit.aggregation import DawidSkene
labels = pd.read_csv(sys.argv[1]).rename(columns={"item": "task"})
DawidSkene().fit_predict_proba(labels).to_csv("probabilities.csv")
"""


def fit_line(labels: Path, *options: str) -> list[str]:
    return ["-m", "crowdgrade", "fit", str(labels), "--out", "out", *options]


def peer_line(labels: Path) -> list[str]:
    return ["-c", PEER, str(labels)]


def measure(
    line: list[str], folder: Path, memory: bool = True, **settings: str
) -> dict[str, float]:
    """Run Python with these arguments, and these ``settings`` added to its environment.

    Memory is the peak of its resident set plus the pages that its children do not share with it.
    Reading those takes time, so leave it out where the job is short.
    """
    start, before, peak = time.perf_counter(), os.times(), 0
    arguments, environment = (
        [sys.executable, *line],
        os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | settings,
    )
    with (folder / "printed.txt").open("w") as printed:
        job = psutil.Popen(arguments, cwd=folder, env=environment, stdout=printed)
    while memory and job.poll() is None:
        looked = time.perf_counter()
        with contextlib.suppress(psutil.Error):
            own = sum(child.memory_full_info().uss for child in job.children(recursive=True))
            peak = max(peak, job.memory_info().rss + own)
        with contextlib.suppress(psutil.TimeoutExpired):
            job.wait(max(0.1, 20 * (time.perf_counter() - looked)))
    if job.wait():
        sys.exit(f"{line} failed")
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    row = {"seconds": time.perf_counter() - start, "CPU seconds": cpu}
    return row | ({"peak MB": peak / 1e6} if memory else {})
