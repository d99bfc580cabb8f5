"""When does rank1 beat full-rank, and by how much, as labels per worker grow?

    python benchmarks/rank1_against_full_rank.py

Each real set is cut to random gold items with about 6,000 labels. Each worker's labels are then
dealt among accounts of about 5 to 320, so only the number of parameters changes. A set counts
at a size if its workers have at least that many labels, for the median label. Chains are short.
"""

import sys

import numpy as np
import pandas as pd
from common import print_table, score, sets_with_gold
from scipy.stats import t

import crowdgrade as cg

SIZES = (5, 20, 80, 320)
MOST_LABELS = 6_000
SHORT = {"chains": 2, "draws": 40, "tune": 20, "sweeps": 2, "adapt": 60, "cores": 1}


def cut(data: cg.datasets.Dataset, rng: np.random.Generator) -> pd.DataFrame:
    labels = data.ratings.to_frame()
    sizes = labels["item"].value_counts()[rng.permutation(data.gold.index)]
    kept = labels[labels["item"].isin(sizes.index[sizes.cumsum() <= MOST_LABELS])]
    return kept.astype({"item": object, "worker": str, "label": int}).sample(
        frac=1, random_state=rng
    )


def dealt(labels: pd.DataFrame, size: int) -> pd.DataFrame | None:
    """Split each worker into accounts of about ``size`` labels, if the workers are that busy."""
    workers = labels.groupby("worker")["worker"]
    if (busy := workers.transform("size")).median() < size:
        return None
    account = workers.cumcount() % (busy / size).round().clip(1).astype(int)
    return labels.assign(worker=labels["worker"] + "/" + account.astype(str))


def errors(labels: pd.DataFrame, data: cg.datasets.Dataset, priors: str) -> dict[str, float]:
    ratings = cg.read_ratings(labels, scale=data.ratings.scale.tolist())
    fits = {
        model: cg.fit(ratings, model=model, priors=priors, progressbar=False, **SHORT)
        for model in ("rank1", "full-rank")
    }
    gold = data.gold[ratings.items]
    return {model: score(fit.model_probabilities, gold)["l1"] for model, fit in fits.items()}


def summarise(runs: pd.DataFrame) -> pd.Series:
    gap = runs["full-rank"] - runs["rank1"]
    lower, upper = t.interval(0.9, len(gap) - 1, gap.mean(), gap.sem())
    return pd.Series(
        {
            "sets": len(runs),
            "`rank1`": runs["rank1"].mean(),
            "`full-rank`": runs["full-rank"].mean(),
            "difference": f"{gap.mean():+.3f} ({lower:+.3f} to {upper:+.3f})",
            "`rank1` ahead by 0.02": (gap > 0.02).sum(),
            "behind by 0.02": (gap < -0.02).sum(),
        }
    )


def main() -> None:
    rows = {}
    for name, data in sets_with_gold().items():
        labels = cut(data, np.random.default_rng(0))
        for size in SIZES:
            if (accounts := dealt(labels, size)) is not None:
                for priors in ("paper", "ordinal"):
                    rows[priors, size, name] = errors(accounts, data, priors)
                    print(name, size, priors, rows[priors, size, name], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).T.rename_axis(["priors", "labels a worker", "set"])
    for priors, runs in table.groupby("priors"):
        title = f"Mean l1 with {priors} priors, and a 90% interval over the sets."
        print_table(title, runs.groupby("labels a worker").apply(summarise))


if __name__ == "__main__":
    main()
