"""Coverage and width of the intervals of ``agreement``, and its time beside other libraries'.

Usage: python benchmarks/agreement.py [simulated] [real] [speed]
"""

import sys
import time
from collections.abc import Callable, Iterable
from functools import partial

import krippendorff
import numpy as np
import pandas as pd
import pingouin
from common import CROWD, print_table

import crowdgrade as cg
from crowdgrade.data.ratings import from_codes, keep_labels, vote_counts
from crowdgrade.results.agreement import agreement

REPEATS = 400
SHOWN = ["ordinal alpha", "quadratic kappa", "linear kappa", "ICC(1,1)", "ICC(A,1)", "ICC(C,1)"]
EVEN, RARE = [-1.2, -0.4, 0.4, 1.2], [1.6, 2.4]
DESIGNS = {  # raters, labels an item, noise, cuts between the grades
    "2 raters": (2, 2, 0.7, EVEN),
    "3 raters who nearly always agree": (3, 3, 0.1, EVEN),
    "3 raters, 9 labels in 10 the lowest": (3, 3, 0.7, RARE),
    "10 raters": (10, 10, 1.0, EVEN),
    "10 raters near chance": (10, 10, 5.0, EVEN),
    "200 raters, 4 an item": (200, 4, 1.0, EVEN),
}


def draw(design: tuple, n_items: int, seed: int, rater_seed: int = 0) -> cg.Ratings:
    """Cut a normal item effect, rater bias and noise into grades."""
    n_raters, per_item, noise, cuts = design
    rng = np.random.default_rng([0, seed])
    bias, sloppiness = np.random.default_rng([1, rater_seed]).normal(0, 0.4, (2, n_raters))
    block = n_raters // per_item  # one rater from each block, so that none is drawn twice
    worker = (np.arange(per_item) * block + rng.integers(block, size=(n_items, per_item))).ravel()
    item = np.arange(n_items).repeat(per_item)
    error = noise * (bias[worker] + rng.normal(0, np.exp(sloppiness[worker])))
    grade = np.digitize(rng.normal(size=n_items)[item] + error, cuts)
    return from_codes(range(n_items), range(n_raters), range(len(cuts) + 1), (item, worker, grade))


def coverage(samples: Iterable[cg.Ratings], truth: pd.Series) -> pd.Series:
    """The share of intervals that hold the truth, their mean width, and the share not given."""
    tables = pd.concat([agreement(sample).loc[SHOWN] for sample in samples])
    given = tables.dropna()
    truths = truth[given.index].to_numpy()
    held = ((given["lower"] <= truths) & (truths <= given["upper"])).groupby("statistic").mean()
    width = (given["upper"] - given["lower"])["ordinal alpha"].mean()
    return pd.Series({**held[SHOWN], "width of alpha": width, "none": 1 - len(given) / len(tables)})


def simulated() -> None:
    rows = {}
    for name, design in DESIGNS.items():
        truth = agreement(draw(design, 300_000, REPEATS))["estimate"]
        for n in (30, 100, 1000):
            samples = (draw(design, n, seed) for seed in range(REPEATS))
            rows[f"{name}, {n} items"] = coverage(samples, truth)
    print_table("The same raters", pd.DataFrame(rows).T.rename_axis("design"), 2)

    rows = {}
    for name in ("10 raters", "200 raters, 4 an item"):
        truth = agreement(draw((100_000, *DESIGNS[name][1:]), 300_000, REPEATS))["estimate"]
        for n in (100, 1000):
            samples = (draw(DESIGNS[name], n, seed, seed + 1) for seed in range(REPEATS))
            rows[f"{name}, {n} items"] = coverage(samples, truth)
    print_table("New raters each time", pd.DataFrame(rows).T.rename_axis("design"), 2)


def real() -> None:
    """Samples of at most a tenth of a set's items, against the value of the whole set."""
    rng = np.random.default_rng(0)
    sets = {file.parent.name: cg.read_ratings(file) for file in sorted(CROWD.glob("*/labels.csv"))}
    for n in (30, 100, 1000):
        rows = {}
        for name, ratings in sets.items():
            if len(ratings.items) >= 10 * n:
                chosen = (rng.permutation(len(ratings.items)) < n for _ in range(REPEATS))
                samples = (keep_labels(ratings, items[ratings.item_codes]) for items in chosen)
                rows[name] = coverage(samples, agreement(ratings)["estimate"])
        table = pd.DataFrame(rows).T.rename_axis("set")
        table.loc["mean"] = table.mean()
        print_table(f"{n} items", table, 2)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def ordinal_alpha(ratings: cg.Ratings) -> float:
    return krippendorff.alpha(value_counts=vote_counts(ratings), level_of_measurement="ordinal")


def speed() -> None:
    rows = {}
    for n_items, n_raters in [(300, 5), (3_000, 200), (200_000, 5_000), (2_000_000, 5_000)]:
        ratings = draw((n_raters, 5, 1.0, EVEN), n_items, 0)
        peers = {
            "agreement": partial(agreement, ratings),
            "krippendorff": partial(ordinal_alpha, ratings),
        }
        if n_raters == 5:  # pingouin needs a complete panel
            frame = ratings.to_frame().astype({"label": int})
            peers["pingouin"] = partial(pingouin.intraclass_corr, frame, "item", "worker", "label")
        rows[f"{len(ratings):,} labels, {n_raters:,} raters"] = {
            name: min(cpu_seconds(work) for _ in range(3)) for name, work in peers.items()
        }
    print_table("CPU seconds", pd.DataFrame(rows).T.rename_axis("data"))


if __name__ == "__main__":
    parts = {"simulated": simulated, "real": real, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
