"""The gate, from a judge's labels of two systems and people's ratings of some items of each.

    python benchmarks/gate.py [reference] [gold] [--sets NAME:JUDGE ...] [--pairs N] [--settle N]

Each system has 60 items rated by one person or, as gold, by the people's rounded mean. The
truth is all the people's mean. ``--settle`` also collects what so many undecided gates ask for.
"""

import argparse
from itertools import permutations

import numpy as np
import pandas as pd
from audit import sides
from common import print_table

import crowdgrade as cg

RATED, MARGIN, LARGE = 60, 0.2, 1.0
SHORT = {"cores": 1, "progressbar": False}


class Study:
    def __init__(self, name: str, kind: str) -> None:
        folder, judge = name.split(":")
        judges, self.people, metadata = sides(folder)
        self.kind, self.system = kind, metadata["groups"]
        self.judged = judges[judges["worker"] == judge].join(
            self.system.rename("system"), on="item"
        )
        self.people = self.people[self.people["item"].isin(self.judged["item"])]
        self.means = self.people.groupby("item")["label"].mean()
        self.means = np.floor(self.means + 0.5) if kind == "gold" else self.means
        self.truth = self.means.groupby(self.system).mean()
        self.prompts = metadata.get("prompts")

    def of(self, system: str) -> pd.DataFrame:
        return self.judged[self.judged["system"] == system]

    def rate(self, amounts: dict[str, int], had: pd.DataFrame | None = None) -> pd.DataFrame:
        """Draw labels that are not among those ``had``, each item's first before any second."""
        left = self.people.sample(frac=1, random_state=0)
        left = left.assign(turn=left.groupby("item").cumcount()).sort_values("turn", kind="stable")
        if self.kind == "gold":
            left = left.drop_duplicates("item").assign(label=lambda x: x["item"].map(self.means))
        left = left.drop([] if had is None else had.index)[["item", "worker", "label"]]
        return pd.concat(left[left["item"].map(self.system) == s][:n] for s, n in amounts.items())

    def given(self, labels: pd.DataFrame) -> dict[str, object]:
        return {self.kind: labels.drop(columns="worker") if self.kind == "gold" else labels}

    def trial(self, new: str, old: str, settle: bool) -> dict[str, object]:
        rated = self.rate({old: RATED, new: RATED})
        given = {"groups": "system", "prompts": self.prompts, "scale": "1..5", **self.given(rated)}
        fit = cg.fit(pd.concat([self.of(old), self.of(new)]), **given, **SHORT)
        gate, gap = fit.gate(new, old, MARGIN), self.truth[new] - self.truth[old]
        row = {"gap": gap, "by people": gate.verdict, "lower": gate.lower, "upper": gate.upper}
        row["by judges"] = fit.gate(new, old, MARGIN, by="judges").verdict
        if settle and gate.more_ratings:
            more = self.rate(gate.more_ratings, rated)
            after = fit.update(**self.given(more), **SHORT).gate(new, old, MARGIN).verdict
            row |= {"asked": len(more), "forecast": gate.p_settled, "after": after}
        return row


def scored(verdict: pd.Series, gap: pd.Series) -> dict[str, float]:
    worse, passed = verdict == "worse", verdict == "no worse"
    return {
        "decided": (worse | passed).mean(),
        "wrong, of the decided": (worse & (gap >= 0) | passed & (gap < -MARGIN))[
            worse | passed
        ].mean(),
        "worse, within the margin": (worse & gap.between(-MARGIN, 0))[worse | passed].mean(),
        "large drops caught": worse[gap < -LARGE].mean(),
        "large drops passed": passed[gap < -LARGE].mean(),
    }


def measure(name: str, kind: str, most: int | None, settle: int) -> None:
    study, rows = Study(name, kind), []
    pairs = np.random.default_rng(0).permutation([*permutations(study.truth.index, 2)])[:most]
    for new, old in pairs.tolist():
        rows.append(study.trial(new, old, sum("after" in row for row in rows) < settle))
    table = pd.DataFrame(rows)
    figures = {method: scored(table[method], table["gap"]) for method in ("by people", "by judges")}
    figures["by people"] |= {
        "held": table["gap"].between(table["lower"], table["upper"]).mean(),
        "width": (table["upper"] - table["lower"]).mean(),
    }
    if "after" in table:
        then = table.dropna(subset="after")
        figures["with what it asked for"] = scored(then["after"], then["gap"])
        figures["with what it asked for"] |= then[["asked", "forecast"]].mean().to_dict()
    large = (table["gap"] < -LARGE).sum()
    print_table(f"{name}, {kind}: {len(table)} pairs, {large} large drops", pd.DataFrame(figures).T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["reference", "gold"])
    parser.add_argument("--sets", nargs="+", default=["mixed/summeval_coherence:gpt-4o"])
    parser.add_argument("--pairs", type=int, help="A random few of the ordered pairs.")
    parser.add_argument("--settle", type=int, default=0)
    given = parser.parse_args()
    for name in given.sets:
        for kind in given.kinds:
            measure(name, kind, given.pairs, given.settle)
