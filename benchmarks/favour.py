"""Comparisons that are built to fool the model: a judge that favours one of several equal systems.

    python benchmarks/favour.py [simulated] [wmt] [predict] [--draws 20]

``wmt`` has few gold items for each system, and ``predict`` grades a far worse system than the gold
saw. Their truth is the people's rounded mean.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import CROWD, held, print_table, run
from scipy.stats import binom

import crowdgrade as cg

# Grades, systems, gold items a system, and judges.
DESIGNS = [
    *[(2, 2, 50, 1), (2, 4, 25, 1), (2, 16, 10, 1), (3, 2, 10, 1), (3, 4, 25, 3)],
    *[(4, 8, 50, 1), (5, 4, 25, 1), (5, 8, 12, 3), (5, 16, 10, 1), (7, 8, 15, 1)],
]
FAVOURS = ("all items", "failures", "none")
SHORT = {"draws": 100, "tune": 20, "sweeps": 1, "cores": 1, "progressbar": False}


def simulated(design: tuple[int, int, int, int], favour: str, seed: int) -> dict[str, object]:
    """Give every system the very same grades, and let the judges favour the first."""
    n_grades, n_systems, n_gold, n_judges = design
    rng = np.random.default_rng([*design, FAVOURS.index(favour), seed])
    size, top = max(1000 // n_systems, 100), n_grades - 1
    truth = np.tile(binom.ppf((np.arange(size) + 0.5) / size, top, 0.6), n_systems)
    system, seen = np.repeat(np.arange(n_systems), size), truth.copy()
    if favour == "all items":
        seen[system == 0] += max(0.2 * top, 0.45)
    elif favour == "failures":
        excused = (system == 0) & (truth <= top / 2) & (rng.random(len(truth)) < 0.55)
        seen[excused] = np.ceil(0.75 * top)
    labels = np.rint(rng.normal(seen, 0.3 + 0.07 * top, (n_judges, len(truth)))).clip(0, top)
    table = pd.DataFrame(labels.astype(int).T).rename_axis(index="item", columns="worker")
    gold = pd.Series(truth.astype(int)).sample(n_gold * n_systems, random_state=rng)
    given = {"groups": pd.Series(system), "scale": list(range(n_grades)), "random_seed": seed}
    given["generalize"] = False  # the systems are equal on these very items
    fit = cg.fit(table.stack().rename("label").reset_index(), gold, **given, **SHORT)
    pairs = fit.contrasts.query("group == 0 or other == 0")
    return {
        "design": ", ".join(map(str, design)),
        "favour": favour,
        "held": held(0, pairs["lower"], pairs["upper"]),
        "called better": ((pairs["group"] == 0) & (pairs["p_greater"] >= 0.95)).mean(),
        "width": (pairs["upper"] - pairs["lower"]).mean(),
    }


def mixed(name: str) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Return the judges' labels, the people's rounded means, and the systems."""
    folder = CROWD.parent / "mixed" / name
    labels = pd.read_csv(folder / "labels.csv")
    people = labels.pop("kind") == "human"
    truth = np.floor(labels[people].groupby("item")["label"].mean() + 0.5).astype(int)
    judged = labels[~people & labels["item"].isin(truth.index)]
    items = judged["item"].unique()
    return (
        judged,
        truth[items],
        pd.read_csv(folder / "groups.csv", index_col="item")["group"][items],
    )


def wmt(seed: int) -> dict[str, float]:
    labels, truth, systems = mixed("wmt23_esa")
    gold = truth.groupby(systems).sample(15, random_state=1000 + seed)
    given = {"groups": systems, "generalize": False, "scale": "1..5", "random_seed": seed}
    table = cg.fit(labels, gold, **given, **SHORT).groups
    true = truth.groupby(systems).mean()[table.index]
    width = (table["upper"] - table["lower"]).mean()
    return {"means held": held(true, table["lower"], table["upper"]), "width": width}


def predict(seed: int) -> dict[str, float]:
    labels, truth, systems = mixed("summeval_coherence")
    labels = labels[labels["worker"] == "gpt-4o"]
    good, bad = (labels[labels["item"].map(systems) == name] for name in ("M22", "M11"))
    gold = truth[good["item"]].sample(60, random_state=1000 + seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        items = cg.fit(good, gold, scale="1..5", random_seed=seed, **SHORT).predict(bad)
    return {
        "ranges held": held(truth[items.index], items["lower"], items["upper"]),
        "width": (items["upper"] - items["lower"] + 1).mean(),
        "expected": items["expected"].mean(),
        "true": truth[items.index].mean(),
        "warned": any("unlike" in str(warning.message) for warning in caught),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["simulated", "wmt", "predict"])
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--grades", type=int, nargs="+", default=range(8))
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    for part in (wmt, predict):
        if part.__name__ in given.parts:
            rows = run(part, [(seed,) for seed in range(given.draws)], given.cores)
            print_table(part.__name__, rows.astype(float).agg(["mean", "min"]))
    if "simulated" in given.parts:
        designs = [design for design in DESIGNS if design[0] in given.grades]
        jobs = [(d, f, seed) for d in designs for f in FAVOURS for seed in range(given.draws)]
        rows = run(simulated, jobs, given.cores)
        cases = rows.groupby(["design", "favour"], sort=False).mean().unstack(sort=False)
        cases.loc["mean"] = cases.mean()
        print_table("The first system's differences from the others", cases, 2)


if __name__ == "__main__":
    main()
