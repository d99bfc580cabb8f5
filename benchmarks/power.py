"""Forecasts of power from a small pilot, against what resampling the whole real set gives.

    python benchmarks/power.py [--pilots 2] [--fits 0]

A pilot has 30 prompts, or half of them, with two people's ratings an item. Each pair of systems
gets the studies that would detect its true difference. Each study is drawn 200 times, with
replacement, and analysed by the regression estimator. ``--fits`` also draws so many for each set
and analyses them with a default fit.
"""

import argparse
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from audit import fit_study
from common import print_table
from reference_accuracy import load, sets
from scipy import stats

import crowdgrade as cg

SETS = [*sets("mixed"), "panel/avt_uhd_video", "panel/vqeg_hd1"]
RUNS, PAIRS, SIZES = 200, 36, (20, 1500)


@cache
def sides(name: str) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    labels, metadata = load(name)
    labels = labels.assign(
        **{role: labels["item"].map(values) for role, values in metadata.items()}
    )
    if "kind" not in labels:
        return None, labels
    people, judges = (x.drop(columns="kind") for _, x in labels.groupby("kind"))
    return judges, people[people["item"].isin(judges["item"])]


def fitted(judges: pd.DataFrame | None, people: pd.DataFrame, top: int) -> cg.Fit:
    return fit_study(judges, people, groups="groups", prompts="prompts", scale=range(1, top + 1))


def pilot(name: str, rng: np.random.Generator) -> cg.Fit:
    judges, people = sides(name)
    prompts = people["prompts"].unique()
    chosen = rng.permutation(prompts)[: min(30, -(-len(prompts) // 2))]
    rated = people[people["prompts"].isin(chosen)].sample(frac=1, random_state=rng)
    judges = None if judges is None else judges[judges["prompts"].isin(chosen)]
    return fitted(judges, rated.groupby("item").head(2), people["label"].max())


class Pair:
    """Two systems' labels on the prompts that both answered."""

    def __init__(self, name: str, systems: tuple[str, str]) -> None:
        self.judges, self.people = (
            x if x is None else x[x["groups"].isin(systems)].copy() for x in sides(name)
        )
        cells = self.people.groupby(["prompts", "groups"])["label"]
        means = cells.mean().unstack().dropna()
        self.order = means.mean().sort_values(ascending=False).index
        self.prompts, self.gap = means.index, float(np.ptp(means.mean()))
        self.labels = cells.agg(list).unstack().loc[self.prompts, self.order].to_numpy()
        self.said = np.zeros(len(means))
        if self.judges is not None:
            said = self.judges.pivot_table("label", "prompts", "groups").loc[self.prompts]
            self.said = (said[self.order[0]] - said[self.order[1]]).to_numpy()

    def power(self, study: pd.Series, rng: np.random.Generator) -> float:
        prompts, rated, each = (int(x) for x in study[:3])
        drawn = rng.integers(len(self.prompts), size=(RUNS, prompts))
        n = np.vectorize(len)(self.labels)
        starts, flat = n.cumsum().reshape(n.shape) - n, np.concatenate(self.labels.ravel())
        own = drawn[:, :rated]
        turn = rng.integers(n.max() ** 2, size=(RUNS, rated, 2, 1)) + np.arange(each)
        y = flat[starts[own][..., None] + turn % n[own][..., None]].mean(axis=3) @ [1, -1]
        x, centred = self.said[drawn], self.said[own] - self.said[own].mean(axis=1, keepdims=True)
        slope = ((centred * y).sum(axis=1) / (centred**2).sum(axis=1).clip(1e-9))[:, None]
        rest, known = y - slope * x[:, :rated], slope * x
        error = np.hypot(stats.sem(rest, axis=1), stats.sem(known, axis=1))
        return float(
            np.mean((rest.mean(axis=1) + known.mean(axis=1)) > stats.t.ppf(0.95, rated - 1) * error)
        )

    def by_fit(self, study: pd.Series, rng: np.random.Generator) -> bool:
        drawn = pd.DataFrame({"prompts": rng.choice(self.prompts, int(study["prompts"]))})

        def on(labels: pd.DataFrame, n: float) -> pd.DataFrame:
            table = drawn[: int(n)].reset_index().merge(labels).assign(prompts=lambda x: x["index"])
            return table.assign(item=table["prompts"].astype(str) + table["groups"].astype(str))

        people = on(self.people, study["rated_prompts"]).sample(frac=1, random_state=rng)
        judges = None if self.judges is None else on(self.judges, study["prompts"])
        people = people.groupby("item").head(int(study["ratings_per_item"]))
        row = fitted(judges, people, self.people["label"].max()).contrasts.iloc[0]
        return bool(row["group"] == self.order[0] and row["p_greater"] >= 0.95)


def measure(name: str, pilots: int, fits: int) -> dict[str, float]:
    rng, rows, checks = np.random.default_rng(0), [], []
    systems = [*combinations(sides(name)[1]["groups"].unique(), 2)]
    for _ in range(pilots):
        assumed = cg.power(pilot(name, rng), difference=1).attrs
        for pair in (Pair(name, tuple(x)) for x in rng.permutation(systems)[:PAIRS].tolist()):
            for wanted in (0.5, 0.8) if len(pair.prompts) > 3 and pair.gap > 0.01 else ():
                studies = cg.power(difference=pair.gap, power=wanted, **assumed)
                usable = studies["rated_prompts"].between(*SIZES) & (
                    studies["ratings_per_item"] <= 2
                )
                for _, study in studies[usable].iterrows():
                    rows.append((wanted, study["power"], pair.power(study, rng)))
                    checks += [(pair, study)] * bool(wanted == 0.8 and study["prompts"] <= 300)
    table = pd.DataFrame(rows, columns=["wanted", "forecast", "came"])
    row = {f"came, for {p}": x for p, x in table.groupby("wanted")["came"].mean().items()}
    row["within 10 points"] = ((table["came"] - table["forecast"]).abs() <= 0.1).mean()
    if fits and checks:
        some = rng.integers(len(checks), size=fits)
        row["default fits, for 0.8"] = np.mean(
            [checks[n][0].by_fit(checks[n][1], rng) for n in some]
        )
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pilots", type=int, default=2)
    parser.add_argument("--fits", type=int, default=0)
    parser.add_argument("--sets", nargs="+", default=SETS)
    given = parser.parse_args()
    table = pd.DataFrame({n: measure(n, given.pilots, given.fits) for n in given.sets}).T
    table.loc["all"] = table.mean()
    print_table("The power that came", table, 2)
