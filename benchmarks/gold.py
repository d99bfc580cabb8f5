"""What a few random gold items do for the probabilities of the other items.

    python benchmarks/gold.py [--repeats 5]

Uses the sets with more than 300 gold items, and two short chains of the default model.
"""

import argparse
from functools import partial

import pandas as pd
from common import for_crowd_kit, print_table, score, sets_with_gold
from crowdkit.aggregation import DawidSkene

import crowdgrade as cg

fit_quickly = partial(cg.fit, draws=100, tune=50, chains=2, cores=1, progressbar=False)


def judge(fit: cg.Fit, gold: pd.Series) -> dict[str, float]:
    items = fit.items.loc[gold.index]
    scores = score(fit.probabilities, gold, fit.settings["grade_by"])
    return {
        "MAE": scores["l1"],
        "Brier": scores["Brier"],
        "gap": abs(items["confidence"].mean() - (items["grade"] == gold).mean()),
        "coverage": gold.between(items["lower"], items["upper"]).mean(),
        "width": (items["upper"] - items["lower"] + 1).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeats, rows = parser.parse_args().repeats, []
    for name, data in sets_with_gold(more_than=300).items():
        blind, vote = fit_quickly(data.ratings), cg.fit(data.ratings, model="majority")
        for seed in range(repeats):
            shuffled = data.gold.sample(frac=1, random_state=seed)
            given, rest = shuffled.iloc[:100], shuffled.iloc[100:]
            peer = DawidSkene().fit_predict_proba(for_crowd_kit(data.ratings), given)
            peers = {
                "Brier, vote shares": score(vote.probabilities, rest)["Brier"],
                "Brier, crowd-kit DawidSkene": score(peer[data.ratings.scale], rest)["Brier"],
            }
            for n in (0, 10, 20, 100):
                fit = fit_quickly(data.ratings, given.iloc[:n], random_seed=seed) if n else blind
                rows.append({"set": name, "gold items": n, **judge(fit, rest), **peers})

    table = pd.DataFrame(rows).groupby(["gold items", "set"]).mean()
    hundred = table.loc[100]
    hundred.loc["mean"] = hundred.mean()
    print_table(
        f"With 100 gold items, which crowd-kit gets too. Means of {repeats} draws.", hundred
    )
    print_table("Means over the sets.", table.groupby("gold items").mean().iloc[:, :5])
    for loss in ("Brier", "MAE"):
        print_table(f"{loss} by set.", table[loss].unstack())


if __name__ == "__main__":
    main()
