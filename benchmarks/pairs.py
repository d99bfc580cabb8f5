"""Leaderboards from a few of the people's verdicts, beside Bradley–Terry and the judges alone.

    python benchmarks/pairs.py [--seeds 10] [--verdicts 300] [SET ...]

The truth is Bradley–Terry on all the people's verdicts, with a term for position and ties as half
a win. The error is the root mean square over the systems of the chance against a random other.
Each seed draws the verdicts afresh.
"""

import argparse
import zlib
from functools import partial

import numpy as np
import pandas as pd
from common import CROWD, print_table
from scipy.special import expit

import crowdgrade as cg

PAIRS = CROWD.parent / "pairs"
ROUNDS = 200  # of the bootstrap


def read(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the people's verdicts and the judges'."""
    table = pd.read_csv(PAIRS / name / "comparisons.csv")
    table["share"] = (table["label"] - 1) / (table["label"].max() - 1)
    return table[table["kind"] == "human"], table[table["kind"] == "model"]


def bradley_terry(table: pd.DataFrame, systems: pd.Index, weights: np.ndarray) -> np.ndarray:
    """Return each system's chance for each row of ``weights``. A faint prior keeps it finite."""
    n, found = len(systems), []
    cells = systems.get_indexer(table["first"]) * n + systems.get_indexer(table["second"])
    cells, cell = np.unique(cells, return_inverse=True)
    design = np.column_stack([np.eye(n)[cells % n] - np.eye(n)[cells // n], np.ones(len(cells))])
    for weight in weights:
        met, won = np.bincount(cell, weight), np.bincount(cell, weight * table["share"])
        x = np.zeros(n + 1)
        for _ in range(12):
            p = expit(design @ x)
            curvature = design.T * (met * p * (1 - p)) @ design + 0.01 * np.eye(n + 1)
            x += np.linalg.solve(curvature, design.T @ (won - met * p) - 0.01 * x).clip(-1, 1)
        found.append((expit(x[:n, None] - x[:n]).sum(axis=1) - 0.5) / (n - 1))
    return np.array(found)


def plain(table: pd.DataFrame, systems: pd.Index) -> np.ndarray:
    return bradley_terry(table, systems, np.ones((1, len(table))))[0]


def scored(truth: np.ndarray, judged: np.ndarray, mean: np.ndarray, *limits: np.ndarray) -> dict:
    """The second error is over the ``judged`` systems, each less their mean."""
    errors = mean - truth
    row = {"error": np.sqrt(np.mean(errors**2))}
    if judged.any() and not judged.all():
        row["where judged"] = errors[judged].std()
    if limits:
        lower, upper = limits
        held = (lower <= truth) & (truth <= upper)
        row |= {"coverage": held.mean(), "width": np.mean(upper - lower)}
    return row


def measure(name: str, seeds: int, verdicts: int) -> pd.DataFrame:
    people, judges = read(name)
    systems = pd.Index(np.unique(people[["first", "second"]]))
    judged, rows = systems.isin(np.unique(judges[["first", "second"]])), []
    score = partial(scored, plain(people, systems), judged)
    for seed in range(seeds):
        rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        few = people.sample(verdicts, random_state=rng)
        weights = rng.multinomial(verdicts, np.full(verdicts, 1 / verdicts), ROUNDS)
        limits = np.quantile(bradley_terry(few, systems, weights), [0.05, 0.95], axis=0)
        rows.append({"method": "Bradley–Terry"} | score(plain(few, systems), *limits))
        runs = {"crowdgrade": (few, None)} | ({"with judges": (judges, few)} if len(judges) else {})
        for method, (table, reference) in runs.items():
            fit = cg.fit_pairs(table, reference=reference, random_seed=seed, progressbar=False)
            found = fit.groups.reindex(systems)[["mean", "lower", "upper"]]
            found = found.fillna({"mean": 0.5, "lower": 0, "upper": 1}).to_numpy().T
            checks = {"converged": fit.diagnose().ok, "seconds": fit.settings["seconds"]}
            rows.append({"method": method} | score(*found) | checks)
    if len(judges):
        rows.append({"method": "judges alone"} | score(plain(judges, systems)))
    table = pd.DataFrame(rows).astype({"converged": float}).groupby("method", sort=False).mean()
    return table.assign(relative=table["error"] / table["error"].iloc[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=sorted(path.name for path in PAIRS.glob("*/")))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--verdicts", type=int, default=300)
    given = parser.parse_args()
    for name in given.sets:
        print_table(name, measure(name, given.seeds, given.verdicts))
