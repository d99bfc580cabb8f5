"""Group means and their differences on the real sets that have groups, beside PPI++ and gold alone.

    python benchmarks/groups.py [--draws 10]

The rival for group means is the group's mean label plus its mean residual on the gold. For new
items, the fit sees a random third of the items, and the truth is the mean over all of them.
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from common import CROWD, draw_gold, held, print_table, run, sets_with_gold
from ppi_py import classical_mean_ci, ppi_mean_ci

import crowdgrade as cg

all_sets = cache(sets_with_gold)


def measure(name: str, n_gold: int, generalize: bool, seed: int) -> dict[str, object]:
    labels, truth = all_sets()[name].ratings.to_frame(), all_sets()[name].gold.astype(float)
    scale = labels["label"].cat.categories.tolist()
    groups = pd.read_csv(CROWD / name / "groups.csv", dtype=str).set_index("item")["group"]
    groups = groups[truth.index.astype(str)].set_axis(truth.index)
    true = truth.groupby(groups).mean()
    if generalize:
        truth = truth.sample(frac=1 / 3, random_state=seed)
        labels, groups = labels[labels["item"].isin(truth.index)], groups[truth.index]
    gold = draw_gold(truth, n_gold, name, seed)
    settings = {"groups": groups, "generalize": generalize, "scale": scale, "random_seed": seed}
    fit = cg.fit(labels, gold if n_gold else None, cores=1, progressbar=False, **settings)
    table, pairs = fit.groups.loc[true.index], fit.contrasts
    gaps = pd.Series(true[pairs["group"]].to_numpy() - true[pairs["other"]].to_numpy())
    called = pairs["p_greater"] >= 0.95
    row = {
        "set": name,
        "case": f"{n_gold} gold" + ", new items" * generalize,
        "means held": held(true, table["lower"], table["upper"]),
        "means, width": (table["upper"] - table["lower"]).mean(),
        "ranks held": held(true.rank(ascending=False), table["rank_lower"], table["rank_upper"]),
        "differences held": held(gaps, pairs["lower"], pairs["upper"]),
        "pairs called": called.mean(),
        "called wrongly": (called & (gaps < 0)).mean(),
        "raters add nothing": any(x.code == "uninformative_raters" for x in fit.findings),
    }
    if generalize or not n_gold:
        return row

    mean = labels["label"].astype(float).groupby(labels["item"]).mean()
    residual = gold - mean[gold.index]
    correction = residual.groupby(groups).mean().reindex(true.index).fillna(residual.mean())
    favour = mean.groupby(groups).mean() - true
    known = gold.to_numpy(), mean[gold.index].to_numpy()
    overall = {
        "ours": fit.draws().mean(axis=1).quantile([0.05, 0.95]),
        "PPI++": ppi_mean_ci(*known, mean.drop(gold.index).to_numpy(), alpha=0.1),
        "gold alone": classical_mean_ci(known[0], alpha=0.1),
    }
    for method, ends in overall.items():
        lower, upper = np.ravel(ends)
        row |= {f"overall held, {method}": lower <= truth.mean() <= upper}
        row |= {f"overall width, {method}": upper - lower}
    return row | {
        "favour held": held(favour - favour.mean(), table["favour_lower"], table["favour_upper"]),
        "RMS error": ((table["mean"] - true) ** 2).mean(),
        "RMS error, rival": ((favour + correction) ** 2).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10, help="At 100 gold items; else a third.")
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    few = max(given.draws // 3, 1)
    cases = {(0, False): 1, (30, False): few, (100, False): given.draws, (300, False): few}
    jobs = [
        (file.parent.name, *case, seed)
        for case, draws in (cases | {(100, True): few}).items()
        for file in sorted(CROWD.glob("*/groups.csv"))
        for seed in range(draws)
    ]
    rows = run(measure, jobs, given.cores)
    by_set = rows.groupby(["case", "set"], sort=False).mean().astype(float)
    by_set[["RMS error", "RMS error, rival"]] **= 0.5
    summary = by_set.groupby("case", sort=False).mean()
    for table in (by_set, summary):
        table["called wrongly"] /= table["pairs called"]
    print_table("Means over the sets", summary.T)
    print_table("With 100 gold items", by_set.loc["100 gold"].T)


if __name__ == "__main__":
    main()
