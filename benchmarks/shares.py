"""How often the shares' intervals hold the population's, with and without ``generalize``.

    python benchmarks/shares.py [--draws 2] [--gold 0 30 100]

A real set's items with gold are the population. Each study draws 100 of them with replacement, and
has gold for some. The plain method is Jeffreys' interval on the majority votes, or on the gold.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import held, print_table, sets_with_gold
from scipy.stats import beta

import crowdgrade as cg

ITEMS, TAILS = 100, np.array([[0.05], [0.95]])


def jeffreys(grades: pd.Series, scale: pd.Index) -> np.ndarray:
    counts = grades.value_counts().reindex(scale, fill_value=0).to_numpy()
    return beta.ppf(TAILS, counts + 0.5, len(grades) - counts + 0.5)


def measure(name: str, data: cg.datasets.Dataset, n_gold: int, seed: int) -> Iterator[dict]:
    scale, rng = data.ratings.scale, np.random.default_rng([seed, n_gold, *name.encode()])
    drawn = data.gold.sample(ITEMS, replace=True, random_state=rng)
    copies = pd.DataFrame({"item": drawn.index, "copy": range(ITEMS)})
    labels = copies.merge(data.ratings.to_frame().astype({"label": int}), on="item")
    labels = labels.assign(item=labels.pop("copy"))
    gold = drawn.reset_index(drop=True)[:n_gold] if n_gold else None
    settings = {"scale": list(scale), "random_seed": seed, "cores": 1, "progressbar": False}
    fit = cg.fit(labels, gold, generalize=True, gold_selection="random", **settings)
    at_hand = fit.idata["posterior"]["grade_share"].quantile(TAILS[:, 0], ["chain", "draw"])
    plain = gold if n_gold else cg.fit(labels, model="majority", **settings).grades()
    methods = {
        "generalize": fit.shares[["lower", "upper"]].to_numpy().T,
        "at hand": at_hand.to_numpy(),
        "plain": jeffreys(plain, scale),
    }
    true = data.gold.value_counts(normalize=True).reindex(scale, fill_value=0).to_numpy()
    for method, (lower, upper) in methods.items():
        figures = {"coverage": held(true, lower, upper), "width": np.mean(upper - lower)}
        yield {"method": method, "gold": n_gold, **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--gold", type=int, nargs="+", default=[0, 30, 100])
    given, sets = parser.parse_args(), sets_with_gold(more_than=300)
    jobs = [(x, sets[x], n, seed) for x in sets for n in given.gold for seed in range(given.draws)]
    rows = pd.DataFrame(row for job in jobs for row in measure(*job))
    print_table(f"{len(sets)} sets", rows.groupby(["method", "gold"]).mean().reset_index("gold"), 2)


if __name__ == "__main__":
    main()
