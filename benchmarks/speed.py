"""Speed on the Web data, each job beside its peer. Run it on an idle machine.

python benchmarks/speed.py [command] [nuts] [em]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from common import CROWD, for_crowd_kit, print_table
from crowdkit.aggregation import GLAD, DawidSkene

import crowdgrade as cg
from crowdgrade.data.tallies import expected_counts

LABELS = CROWD / "web" / "labels.csv"


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def median_seconds(job: Callable[[], Any], repeats: int = 3) -> float:
    return float(np.median([timed(job)[0] for _ in range(repeats)]))


def command(ratings: cg.Ratings) -> None:
    """The whole command, imports and report included, against GLAD's fit alone."""

    def run(*arguments: object) -> None:
        line = [sys.executable, "-m", "crowdgrade", *map(str, arguments)]
        subprocess.run(line, check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as out:
        fit = partial(run, "fit", LABELS, "--out", out)
        fit()  # fills the compile cache
        seconds = {
            "`crowdgrade fit`": median_seconds(fit),
            "crowd-kit `GLAD().fit`": timed(partial(GLAD().fit, for_crowd_kit(ratings)))[0],
            "`crowdgrade --help`": median_seconds(partial(run, "--help")),
        }
        verdict = cg.load(f"{out}/fit.nc").diagnose()
    print_table(repr(verdict), pd.DataFrame({"seconds": seconds}), digits=2)


def nuts(ratings: cg.Ratings) -> None:
    """Effective draws of the confusion matrices each second, with tuning and without compiling."""
    cg.fit(ratings, model="dawid-skene", draws=1, tune=1, chains=1, progressbar=False)
    seconds, fit = timed(partial(cg.fit, ratings, model="dawid-skene", progressbar=False))
    alpha = fit.idata["constant_data"]["worker_concentration"].to_numpy()
    shape = (len(ratings.workers), len(ratings.scale), len(ratings.scale))
    # Both samplers get the same target, and NUTS starts near its mode.
    start = expected_counts(ratings, fit.probabilities.to_numpy()) + 1
    with pm.Model():
        confusion = pm.Dirichlet("confusion", alpha[:, None, None] * np.ones(shape), shape=shape)
        evidence = pt.log(confusion)[ratings.worker_codes, :, ratings.grade_codes]
        by_grade = pt.zeros((len(ratings.items), shape[1]))[ratings.item_codes].inc(evidence)
        pm.Potential("labels", pt.logsumexp(by_grade, axis=1))
        trace = pm.sample(
            500,
            tune=500,
            chains=4,
            cores=fit.settings["cores"],
            initvals={"confusion": start / start.sum(axis=2, keepdims=True)},
            random_seed=0,
            quiet=True,
            compute_convergence_checks=False,
        )

    rows = {}
    for name, posterior, elapsed in (
        ("crowdgrade", fit.idata["posterior"], seconds),
        ("PyMC NUTS", trace.posterior, trace.posterior.attrs["sampling_time"]),
    ):
        draws = posterior["confusion"].to_numpy().astype(float)
        ess = arviz_stats.ess(np.einsum("csjkk->csjk", draws), chain_axis=0, draw_axis=1)
        middle, least = np.median(ess), ess.min()
        rows[name] = [elapsed, middle, middle / elapsed, least, least / elapsed]
    columns = ["seconds", "median ESS", "a second", "least ESS", "a second"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    print_table("Bulk ESS of the confusion matrices' diagonals under `dawid-skene`.", table, 1)


def em(ratings: cg.Ratings) -> None:
    """From a DataFrame to probabilities."""
    frame = for_crowd_kit(ratings)
    seconds = {
        "`ds-em`": median_seconds(lambda: cg.fit(frame, model="ds-em").probabilities, 7),
        "crowd-kit `DawidSkene`": median_seconds(lambda: DawidSkene().fit_predict_proba(frame), 7),
    }
    print_table("Dawid–Skene by EM.", pd.DataFrame({"seconds": seconds}))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (command, nuts, em)}
    for chosen in sys.argv[1:] or jobs:
        jobs[chosen](cg.read_ratings(LABELS))
