"""How fast reference raters are fitted, beside PyMC's NUTS and the default fit.

    python benchmarks/reference_speed.py [nuts] [medium] [million]

``nuts`` samples the declared model both ways, with one chain on one core, and counts the burn-in
but not the compiling. ``medium`` fits until the diagnosis passes. Both take up to 20,000 labels.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from common import CROWD, print_table
from reference_accuracy import load
from timing import fit_line, measure

import crowdgrade as cg
from crowdgrade.data.tallies import spaced

NUTS_SETS = ["panel/eth_lecturers", "panel/avt_uhd_video"]
NUTS_DRAWS, LABELS = 150, 20_000  # NUTS has as many draws of burn-in


def effective_draws(posterior: xr.Dataset, names: list[str]) -> np.ndarray:
    """Return the bulk ESS of every scalar, and of up to 20 elements of every vector."""
    tables = (posterior[name].to_numpy().reshape(posterior.sizes["draw"], -1) for name in names)
    columns = [x for table in tables for x in table.T[spaced(table.shape[1], 20)]]
    return np.array([array_stats.ess(x[None].astype(float), method="bulk") for x in columns])


def nuts() -> None:
    import pymc as pm

    rows = {}
    for name in NUTS_SETS:
        labels, metadata = load(name)
        if len(labels) > LABELS:
            labels = labels.sort_values("item", kind="stable")[:LABELS]
        settings = {"reference": "all", "chains": 1, "progressbar": False, **metadata}
        model = cg.fit(labels, draws=1, tune=0, **settings).truth_model()
        started = time.process_time()
        ours = cg.fit(labels, draws=1000, sweeps=1, tune=100, **settings).idata["posterior"]
        runs, stamps = {"ours": (ours, time.process_time() - started)}, []
        trace = pm.sample(
            NUTS_DRAWS,
            tune=NUTS_DRAWS,
            chains=1,
            model=model,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            nuts_sampler="pymc",
            callback=lambda stamps=stamps, **_: stamps.append(time.process_time()),
        )
        runs["NUTS"] = trace.posterior, stamps[-1] - stamps[0]
        for method, (posterior, seconds) in runs.items():
            rate = effective_draws(posterior, [x.name for x in model.free_RVs]) / seconds
            rows[f"{name}, {method}"] = seconds, np.median(rate), rate.min()
        print_table("ESS a CPU second", pd.DataFrame(rows, ["seconds", "median", "least"]).T)


def simulated(n_items: int, n_raters: int) -> pd.DataFrame:
    """Five labels an item, from raters who differ in severity and consistency."""
    rng, item = np.random.default_rng(0), np.repeat(np.arange(n_items), 5)
    rater = (
        rng.integers(n_raters, size=n_items)[item] + np.tile(np.arange(5), n_items) * 7
    ) % n_raters
    noise = rng.lognormal(0, 0.25, n_items)[item] * rng.lognormal(0, 0.25, n_raters)[rater]
    seen = rng.normal(0, 1.2, n_items)[item] + rng.normal(
        rng.normal(0, 0.5, n_raters)[rater], noise
    )
    return pd.DataFrame(
        {"item": item, "worker": rater, "label": np.digitize(seen, [-2, -0.7, 0.7, 2])}
    )


def medium() -> None:
    eth = load("panel/eth_lecturers")[0].sort_values("item", kind="stable")
    tables = {
        "simulated": simulated(4000, 100),
        "eth_lecturers": eth,
        "london_faces": load("panel/london_faces")[0],
        "vcc2020_quality": pd.read_csv(CROWD / "vcc2020_quality" / "labels.csv"),
    }
    rows = {}
    for name, table in tables.items():
        ratings = cg.read_ratings(table[:LABELS])
        for kind, reference in {"default": None, "reference": "all"}.items():
            cg.fit(ratings, reference=reference, draws=1, tune=0, progressbar=False)
            started, cpu = time.perf_counter(), time.process_time()
            ok = cg.fit(ratings, reference=reference, progressbar=False).diagnose().ok
            times = time.perf_counter() - started, time.process_time() - cpu
            with tempfile.TemporaryDirectory() as scratch:
                table[:LABELS].to_csv(labels := Path(scratch, "labels.csv"), index=False)
                line = fit_line(labels, *["--reference", "all"] * bool(reference))
                rows[f"{name}, {kind}"] = *times, *measure(line, labels.parent, False).values(), ok
    names = ["seconds", "CPU seconds", "command, seconds", "command, CPU seconds", "converged"]
    print_table("20,000 labels", pd.DataFrame(rows, names).T, 1)


def million() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simulated(200_000, 2000).to_csv(folder / "labels.csv", index=False)
        row = measure(fit_line(folder / "labels.csv", "--reference", "all"), folder)
        fit = cg.load(folder / "out" / "fit.nc")
        row |= {"draws": fit.settings["draws"], "converged": fit.diagnose().ok}
    print_table("A million labels, by the command", pd.DataFrame([row]), 0)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (nuts, medium, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    for name in parser.parse_args().studies:
        studies[name]()
