"""Can a figure that needs no gold tell which of two models grades better?

    python benchmarks/gold_free_signal.py [--seeds 1] [--sets web summeval]

Compares rank1 with dawid-skene, under ordinal priors and with two short chains. Each real set is
cut to random gold items with about 6,000 labels.
"""

import argparse

import numpy as np
import pandas as pd
from common import print_table, sets_with_gold

import crowdgrade as cg

MODELS = ["rank1", "dawid-skene"]
MOST_LABELS = 6_000
SIGNALS = ["stability", "held_out", "loo"]
CHAINS = {"chains": 2, "cores": 1, "draws": 60, "tune": 20, "sweeps": 2, "progressbar": False}


def cut(data: cg.datasets.Dataset, rng: np.random.Generator) -> pd.DataFrame:
    labels = data.ratings.to_frame()
    sizes = labels["item"].value_counts()[rng.permutation(data.gold.index)]
    kept = labels[labels["item"].isin(sizes.index[sizes.cumsum() <= MOST_LABELS])]
    return kept.astype({"item": object, "worker": str, "label": int}).sample(
        frac=1, random_state=rng
    )


def differences(data: cg.datasets.Dataset, seed: int) -> pd.DataFrame:
    """Return dawid-skene less rank1."""
    labels = cut(data, np.random.default_rng(seed))
    ratings = cg.read_ratings(labels, scale=data.ratings.scale.tolist())
    gold = data.gold[ratings.items]
    result = cg.compare(ratings, MODELS, gold, priors="ordinal", random_seed=seed, **CHAINS)
    l1 = result.differences.xs("l1", level="measure")
    table = result.differences["difference"].unstack("measure")[["l1", *SIGNALS]]
    table["clear"] = (l1["lower"] > 0) | (l1["upper"] < 0)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--sets", nargs="+")
    options, sets = parser.parse_args(), sets_with_gold()
    names, seeds = options.sets or sets, range(options.seeds)
    runs = {(n, s): differences(sets[n], s) for n in names for s in seeds}
    table = pd.concat(runs)
    print_table("`dawid-skene` less `rank1`.", table[["l1", *SIGNALS]].mean().to_frame("mean"))

    table = table[table["l1"].round(9) != 0]
    choices = np.sign(table[SIGNALS]).assign(**{"always `rank1`": -1})
    right = choices.eq(-np.sign(table["l1"]), axis=0)
    cases = {"All": right, "Clear": right[table["clear"]]}
    rows = {name: part.sum().astype(str) + f" of {len(part)}" for name, part in cases.items()}
    print_table("How often each signal picks the model with the lower l1.", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
