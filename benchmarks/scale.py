"""Time and memory of the whole ``crowdgrade fit`` on simulated labels. Run it on an idle machine.

    python benchmarks/scale.py [sweep] [million] [stages] [rank1] [ten-million] [--no-peer]

Each item has 5 labels on 5 grades, and each worker gives 200. Every fit is followed by the
crowd-kit script on the same file, unless --no-peer is given.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import pandas as pd
from common import print_table
from timing import fit_line, measure, peer_line

import crowdgrade as cg
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.models.crowd.extension import origin_of

MILLION = 1_000_000


def simulated(n_labels: int) -> Any:
    return cg.simulate(n_labels // 5, n_labels // 200)


def written(folder: Path, n_labels: int) -> tuple[Path, pd.Series]:
    """Return a file of labels and their true grades, and fill the compile cache for them."""
    for model in ("auto", "rank1"):
        cg.fit(simulated(2000).ratings, model=model, draws=1, tune=1, chains=1, progressbar=False)
    labels, truth = folder / f"labels-{n_labels}.csv", folder / f"truth-{n_labels}.csv"
    if not truth.exists():
        crowd = simulated(n_labels)
        crowd.ratings.to_frame().to_csv(labels, index=False)
        crowd.truth.to_csv(truth)
    return labels, pd.read_csv(truth, index_col=0).iloc[:, 0]


def whole_fit(n_labels: int, options: list[str], folder: Path, peer: bool) -> None:
    labels, truth = written(folder, n_labels)

    def wrong(grades: pd.Series) -> str:
        return f"{(grades.astype(int) != truth[grades.index]).mean():.1%}"

    row = measure(fit_line(labels, *options), folder)
    grades = pd.read_csv(folder / "out/items.csv", index_col=0, usecols=["item", "grade"])["grade"]
    size = (folder / "out/fit.nc").stat().st_size / 1e6
    rows = {" ".join(["`crowdgrade fit", *options]) + "`": row | {"wrong": wrong(grades)}}
    with h5netcdf.File(folder / "out/fit.nc") as file:  # loading it all would take long
        verdict = (folder / "printed.txt").read_text() + file.attrs["settings"]
    if peer:
        row = measure(peer_line(labels), folder)
        grades = pd.read_csv(folder / "probabilities.csv", index_col=0).idxmax(axis=1)
        rows["The crowd-kit script"] = row | {"wrong": wrong(grades)}
    title = f"{n_labels:,} labels. fit.nc has {size:,.0f} MB. {verdict}"
    print_table(title, pd.DataFrame.from_dict(rows, orient="index"), digits=0)


def stages(folder: Path, peer: bool) -> None:
    script, labels = Path(__file__).with_name("stages.py"), written(folder, MILLION)[0]
    subprocess.run([sys.executable, script.absolute(), labels, "--out", folder / "out"], check=True)


def sweep(folder: Path, peer: bool) -> None:
    """Time one chain's work, on one core."""
    rows = {}
    for n_labels in (10_000, MILLION):
        ratings = simulated(n_labels).ratings
        for model in ("auto", "rank1"):
            spec = origin_of(cg.build_model(ratings, model, priors="ordinal")).spec
            seconds = _chain_seconds(Conditionals(spec))
            rows[f"`{model}`, {n_labels:,} labels"] = 1e9 * seconds / n_labels
    print_table("Nanoseconds a label.", pd.DataFrame(rows).T, digits=1)


def _chain_seconds(blocks: Conditionals) -> pd.Series:
    rng, shape = np.random.default_rng(0), (blocks.evidence.n_items, blocks.evidence.n_grades)
    point, sums = blocks.start(rng) | blocks.spec.concentrations(), np.zeros(shape)
    point |= blocks.sweep(rng, point, 10)
    point |= blocks.draw_confusion(rng, point)

    def seconds(job: Callable[[], object]) -> float:
        marks = [time.perf_counter()]
        for _ in range(5):
            job()
            marks.append(time.perf_counter())
        return float(np.median(np.diff(marks)))

    return pd.Series({
        "a sweep": seconds(lambda: blocks.sweep(rng, point, 4)) / 4,
        "drawing the confusion matrices": seconds(lambda: blocks.draw_confusion(rng, point)),
        "the items' probabilities": seconds(lambda: blocks.add_probabilities(point, sums)),
    })  # fmt: skip


JOBS = {
    "sweep": sweep,
    "million": partial(whole_fit, MILLION, []),
    "stages": stages,
    "rank1": partial(whole_fit, MILLION, ["--model", "rank1", "--priors", "ordinal"]),
    "ten-million": partial(whole_fit, 10 * MILLION, []),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"some of {', '.join(JOBS)}; by default all")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the simulated files, to reuse")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in [JOBS[name] for name in given.jobs or JOBS]:
            job((given.keep or Path(scratch)).absolute(), not given.no_peer)
