"""Each forecast of ``Fit.plan`` against what then happens, on real sets.

    python benchmarks/planning.py [--keep FOLDER] [SET ...]

Every set is fitted without gold, then with the 100 items that ``suggest_gold`` picks, then with
200 more. It is also fitted with those 100 and one label an item, two labels an item, and the
three raters that ``plan`` would keep. Accuracy is scored on items whose gold no such fit saw.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import CROWD, held, print_table

import crowdgrade as cg
from crowdgrade.data.ratings import keep_labels
from crowdgrade.results.grades.planning.forecasts import WORTH_A_LABEL

SETS = (
    *("snow_emotion", "web", "hanna_relevance", "cebab_stars", "llmjudge_dl23"),
    *("summeval", "hanna_empathy", "dialsumm_coherence", "peer_grading"),
)
Row = dict[str, object]


class Study:
    """One set's fits, each made once."""

    def __init__(self, name: str, folder: Path) -> None:
        data = cg.datasets.load(CROWD / name)
        self.name, self.folder, self.ratings, self.truth = name, folder, data.ratings, data.gold
        item = self.ratings.item_codes
        order = np.lexsort([np.random.default_rng(0).random(len(item)), item])
        self.place = order.argsort() - np.searchsorted(item, item)
        groups = CROWD / name / "groups.csv"
        self.groups = groups if groups.exists() else None

        self.blind = self.fit("0", self.ratings, None)
        self.gold = self.truth.reindex(self.blind.suggest_gold(100)).dropna()
        self.full = self.fit("100", self.ratings, self.gold)
        more = self.truth.reindex(self.full.suggest_gold(200)).dropna()
        self.richer = self.fit("300", self.ratings, pd.concat([self.gold, more]))
        self.one, self.two = (
            self.fit(f"{n}-labels", keep_labels(self.ratings, self.place < n), self.gold)
            for n in (1, 2)
        )
        self.plan = self.full.plan()
        self.test = self.truth.drop(self.gold.index)

    def fit(self, tag: str, ratings: cg.Ratings, gold: pd.Series | None) -> cg.Fit:
        if not (path := self.folder / f"{self.name}-{tag}.nc").exists():
            cg.fit(
                ratings, gold, groups=self.groups, generalize=False, cores=1, progressbar=False
            ).save(path)
        return cg.load(path)

    def accuracy(self, fit: cg.Fit) -> float:
        return float((fit.items["grade"].reindex(self.test.index) == self.test).mean())

    def brier(self, items: pd.DataFrame) -> pd.Series:
        scale = self.ratings.scale
        chances = items.loc[self.test.index, [f"p_{grade}" for grade in scale]]
        return ((chances - np.eye(len(scale))[scale.get_indexer(self.test)]) ** 2).sum(axis=1)


def widths(study: Study) -> Row:
    """Return each forecast width over the width that came, and the mean's own two figures."""
    row: Row = {}
    for step, before, n, after in (
        ("0→100", study.blind, 100, study.full),
        ("100→300", study.full, 200, study.richer),
    ):
        ratios = before.plan(n).gold.loc[n] / after.plan([]).gold.loc[0]
        row |= {f"{figure} {step}": ratio for figure, ratio in ratios.items()}
    return row


def validity(study: Study) -> Row:
    """Score the intervals of the two fits whose gold was suggested."""
    fits, truth = (study.full, study.richer), study.truth
    shares = truth.value_counts(normalize=True).reindex(study.ratings.scale, fill_value=0)
    row: Row = {
        "taken as random": np.mean([f.settings["gold_selection"] == "random" for f in fits]),
        "mean held": np.mean([
            held(truth.mean(), *f.draws()[truth.index].mean(axis=1).quantile([0.05, 0.95]))
            for f in fits
        ]),
        "shares held": np.mean([held(shares, f.shares["lower"], f.shares["upper"]) for f in fits]),
    }  # fmt: skip
    errors = [
        truth.reindex(study.blind.suggest_gold(100, s)).mean() - truth.mean() for s in range(200)
    ]
    by_lot = truth.std() * np.sqrt(1 / 100 - 1 / len(truth))
    row["error over a plain lot's"] = np.sqrt(np.mean(np.square(errors))) / by_lot
    if study.groups:
        means = truth.groupby(pd.read_csv(study.groups, index_col="item")["group"]).mean()
        tables = [f.groups.loc[means.index] for f in fits]
        row["groups held"] = np.mean([held(means, t["lower"], t["upper"]) for t in tables])
    return row


def growth(study: Study) -> Row:
    """Forecast fewer labels from all of them, and all of them from two."""
    down, up = study.plan.labels["accuracy"], study.two.plan().labels["accuracy"]
    n = study.full.items["labels"].median()
    return {
        "labels": int(n),
        "1, forecast": down[1],
        "1, came": study.accuracy(study.one),
        "2, forecast": down[2],
        "2, came": study.accuracy(study.two),
        "all, expected": down[n],
        "all, forecast from 2": np.interp(-1 / n, -1 / up.index, up),
        "all, came": study.accuracy(study.full),
        "levels off": down.iloc[-1],
    }


def priority(study: Study) -> Row:
    """Add each item's second label and refit. Add its last label and predict."""
    ratings, labels = study.ratings, study.full.items["labels"]
    last = study.place == np.maximum(labels.to_numpy() - 1, 1)[ratings.item_codes]
    nearly, whole = (
        study.full.predict(r, groups=study.groups) for r in (keep_labels(ratings, ~last), ratings)
    )
    row: Row = {}
    for step, before, after in (
        ("second", study.one.items, study.two.items),
        ("last", nearly, whole),
    ):
        fall = (study.brier(before) - study.brier(after))[labels > 1]
        forecast = before.loc[fall.index, "priority"]
        row |= {f"{step}, forecast": forecast.mean(), f"{step}, came": fall.mean()}
        row[f"{step}, ±"] = fall.sem()
    settled = forecast < WORTH_A_LABEL
    return row | {"need no more": settled.mean(), "their fall": fall[settled].mean()}


def panel(study: Study) -> Row:
    """Refit with the first three raters alone."""
    if (table := study.plan.raters.head(3)).empty:
        return {}
    labels = study.ratings.to_frame()
    kept = cg.read_ratings(labels[labels["worker"].isin(table.index)], scale=study.ratings.scale)
    gold = study.gold[study.gold.index.isin(kept.items)]
    three = study.fit("three", kept, gold)
    same = (
        three.items["grade"].reindex(study.test.index)
        == study.full.items["grade"][study.test.index]
    )
    return {
        "raters": len(study.ratings.workers),
        "agreement, forecast": table["agreement"].iloc[-1],
        "agreement, came": same.mean(),
        "accuracy, forecast": table["accuracy"].iloc[-1],
        "accuracy, came": study.accuracy(three),
        "all raters, forecast": study.plan.labels["accuracy"][study.full.items["labels"].median()],
        "all raters, came": study.accuracy(study.full),
    }


CHECKS = {
    "Forecast width over the width that came": widths,
    "The intervals, with suggested gold": validity,
    "Accuracy by labels an item": growth,
    "The fall in the Brier score from one more label": priority,
    "Three raters": panel,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--keep", type=Path, help="A folder in which to keep and reuse the fits.")
    options = parser.parse_args()
    rows: dict[str, dict[str, Row]] = {title: {} for title in CHECKS}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            study = Study(name, options.keep or Path(scratch))
            for title, check in CHECKS.items():
                if row := check(study):
                    rows[title][name] = row
    for title, found in rows.items():
        table = pd.DataFrame.from_dict(found, orient="index").rename_axis("set")
        print_table(title, table, 4 if CHECKS[title] is priority else 3)


if __name__ == "__main__":
    main()
