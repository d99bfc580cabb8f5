"""Error and Brier score without gold on every real set, beside crowd-kit.

    python benchmarks/accuracy.py [--models auto majority ...] [--sets NAME ...]

Every method has its default settings, and gold only scores.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from common import for_crowd_kit, print_table, score, sets_with_gold
from crowdkit.aggregation import MACE, DawidSkene

import crowdgrade as cg
from crowdgrade.methods.registry import MODELS

PEERS = {
    "crowd-kit DawidSkene": DawidSkene,
    "crowd-kit MACE": lambda: MACE(n_restarts=2, n_iter=30),
}


def run(method: str, data: cg.datasets.Dataset) -> pd.Series:
    if method in PEERS:
        table = PEERS[method]().fit_predict_proba(for_crowd_kit(data.ratings))
        table = table.reindex(columns=data.ratings.scale).fillna(0.0)
        return score(table.div(table.sum(axis=1), axis=0), data.gold)
    fit = cg.fit(data.ratings, model=method, progressbar=False)
    scores = score(fit.probabilities, data.gold, fit.settings["grade_by"])
    return pd.Series({**scores, "ok": fit.diagnose().ok})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=[*MODELS, *PEERS])
    parser.add_argument("--sets", nargs="+")
    given, results = parser.parse_args(), {}
    methods = dict.fromkeys([*given.models, "majority"])
    sets = {n: data for n, data in sets_with_gold().items() if n in (given.sets or [n])}
    for method in methods:
        for name, data in sets.items():
            results[method, name] = scores = run(method, data)
            print(method, name, scores.to_dict(), file=sys.stderr)
    table = pd.DataFrame(results).T

    def by_set(column: str) -> pd.DataFrame:
        return table[column].astype(float).unstack().loc[list(methods)]

    error, brier = by_set("l1"), by_set("Brier")
    relative = (error / error.loc["majority"]).drop(columns="web", errors="ignore")
    error["÷ majority"] = np.exp(np.log(relative).mean(axis=1))
    error["worst"] = relative.max(axis=1)
    error["diagnosis passed"] = by_set("ok").sum(axis=1, min_count=1).map("{:.0f}".format)
    print_table("Mean absolute error. Ratios leave out Web, and the mean is geometric.", error)
    print_table("Brier score.", brier.assign(mean=brier.mean(axis=1)))


if __name__ == "__main__":
    main()
