"""The widths that `plan` forecasts for a fit with reference raters, beside those of refits.

    python benchmarks/reference_planning.py [--seeds 3] [SET ...]

A panel is cut to 4 raters and then grown. Of a study with judges, 100 items get one person's
label, and then more. Of side-by-side verdicts, 300 are drawn, and then 900 more, both of the pairs
that the plan names and by lot. Widths are means over the seeds.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from common import CROWD, print_table
from pairs import read

import crowdgrade as cg

DATA = CROWD.parent
fit = partial(cg.fit, draws=200, chains=2, progressbar=False)


def widths(result: cg.Fit) -> pd.Series:
    items, groups, pairs = result.items, result.groups, result.contrasts
    return pd.Series(
        {
            "score": (items["score_upper"] - items["score_lower"]).mean(),
            "group_mean": (groups["upper"] - groups["lower"]).mean(),
            "difference": (pairs["upper"] - pairs["lower"]).mean(),
        }
    )


def more_raters(name: str, seed: int) -> dict[str, pd.DataFrame]:
    labels = pd.read_csv(DATA / "panel" / name / "labels.csv")
    order = np.random.default_rng(seed).permutation(labels["worker"].unique())

    def panel(n: int) -> cg.Fit:
        some = labels[labels["worker"].isin(order[:n])]
        return fit(
            some, reference="all", generalize=False, groups=DATA / "panel" / name / "groups.csv"
        )

    forecast = panel(4).plan().labels
    return {f"{n} more raters": compared(forecast, n, panel(4 + n)) for n in (4, 12)}


def more_items(name: str, seed: int) -> dict[str, pd.DataFrame]:
    labels = pd.read_csv(DATA / "mixed" / name / "labels.csv")
    human = labels.pop("kind") == "human"
    people = labels[human].sample(frac=1, random_state=seed).drop_duplicates("item")
    study = partial(
        fit, labels[~human], generalize=False, groups=DATA / "mixed" / name / "groups.csv"
    )
    first = study(reference=people[:100])
    forecast, rows = first.plan([100, 400]).gold, {}
    for n in (100, 400):
        picked = people[people["item"].isin(first.suggest_gold(n, seed))]
        refit = study(reference=pd.concat([people[:100], picked]))
        rows[f"{n} more items"] = compared(forecast, n, refit)
    return rows


def more_verdicts(name: str, seed: int) -> dict[str, pd.DataFrame]:
    """Where the people have too few verdicts left on a planned pair, others are drawn by lot."""
    people, judges = read(name)
    people, rows = people.sample(frac=1, random_state=seed), {}
    few, rest = people[:300], people[300:]
    pair = pd.Series(map(frozenset, zip(rest["first"], rest["second"], strict=True)), rest.index)

    def study(verdicts: pd.DataFrame, judged: bool) -> cg.Fit:
        table, reference = (judges, verdicts) if judged else (verdicts, None)
        return cg.fit_pairs(table, reference=reference, **fit.keywords)

    for judged in (False, True)[: 1 + bool(len(judges))]:
        plan = study(few, judged).plan(900)
        wanted = {frozenset(names): n for names, n in plan.items["verdicts"].items()}
        spare = pair.groupby(pair, sort=False).cumcount() >= [wanted.get(x, 0) for x in pair]
        draws = {"refit": rest.iloc[np.argsort(spare, kind="stable")], "by lot": rest}
        row = dict(zip(["before", "forecast"], plan.gold["group_mean"], strict=True))
        for column, more in draws.items():
            groups = study(pd.concat([few, more[:900]]), judged).groups
            row[column] = (groups["upper"] - groups["lower"]).mean()
        rows["900 more verdicts" + ", with judges" * judged] = pd.DataFrame(row, ["group_mean"])
    return rows


def compared(forecast: pd.DataFrame, n: int, refit: cg.Fit) -> pd.DataFrame:
    columns = {"before": forecast.loc[0], "forecast": forecast.loc[n], "refit": widths(refit)}
    return pd.DataFrame(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("sets", nargs="*")
    given = parser.parse_args()
    trials = {"vqeg_hd1": more_raters, "summeval_coherence": more_items}
    trials |= dict.fromkeys(["arena_judges", "llmfao", "wmt13_fr_en"], more_verdicts)
    rows = {
        (name, change, seed): table
        for name in given.sets or trials
        for seed in range(given.seeds)
        for change, table in trials[name](name, seed).items()
    }
    table = pd.concat(rows, names=["data", "change", "seed", "interval"])
    means = table.groupby(["data", "change", "interval"], sort=False).mean()
    print_table("Mean width of the 90% intervals", means.reset_index(["change", "interval"]), 3)


if __name__ == "__main__":
    main()
