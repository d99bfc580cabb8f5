"""Do the paper's models pass their diagnosis on real data, with default settings?

    python benchmarks/convergence.py [--priors ordinal] [--models rank1 full-rank] [--sets web]

The gold only scores the fits. Each is reported as it ends, and the table comes last.
"""

import argparse
import sys
import time

import pandas as pd
from common import print_table, score, sets_with_gold

import crowdgrade as cg


def measure(data: cg.datasets.Dataset, model: str, priors: str) -> dict[str, object]:
    started = time.process_time()
    fit = cg.fit(data.ratings, model=model, priors=priors, cores=1, progressbar=False)
    diagnosis = fit.diagnose()
    return {
        "passes": diagnosis.ok,
        "R-hat": diagnosis.summary["r_hat"].max(),
        "draws": fit.settings["draws"],
        "l1": score(fit.model_probabilities, data.gold)["l1"],
        "CPU s": round(time.process_time() - started),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--priors", default="ordinal")
    parser.add_argument("--models", nargs="+", default=["rank1", "full-rank"])
    parser.add_argument("--sets", nargs="+")
    options = parser.parse_args()
    sets = sets_with_gold()
    names = options.sets or sorted(sets, key=lambda name: len(sets[name].ratings))
    rows: dict[str, dict[str, object]] = {model: {} for model in options.models}
    for name in names:
        for model in options.models:
            rows[model][name] = measure(sets[name], model, options.priors)
            print(name, model, rows[model][name], file=sys.stderr, flush=True)
    for model in options.models:
        table = pd.DataFrame.from_dict(rows[model], orient="index")
        print_table(f"`{model}` passes on {table['passes'].sum()} of {len(table)}.", table)


if __name__ == "__main__":
    main()
