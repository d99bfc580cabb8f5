"""Does the default comparison of rank1 and full-rank converge, and does it name the right model?

    python benchmarks/rank1_against_full_rank.py real [--sets web] [--keep FOLDER]
    python benchmarks/rank1_against_full_rank.py simulated [--seeds 20] [--keep FOLDER]
    python benchmarks/rank1_against_full_rank.py prevalence

Every run gives the figures that ``cg.compare`` does with its defaults, from only the fits that
decide them. With ``--keep``, each run is saved as it ends, and is read back the next time.
``prevalence`` repeats Web with the grades' shares held equal.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import held, print_table, sets_with_gold

import crowdgrade as cg
from crowdgrade.comparison import anchors, jobs, measures, tables
from crowdgrade.comparison.learning import learning_curve
from crowdgrade.data.level import Level
from crowdgrade.io.gold import read_gold

PAIR = ["rank1", "full-rank"]
LADDER = anchors.ladder(None, PAIR)
ITEMS, GRADES, LABELS = 1_500, 5, 4
# How many raters there are, and the decays and offsets that are dealt among them.
CROWDS = {
    "rank-1": (60, [0.1, 0.5, 0.5, 0.7], [0]),
    "not rank-1": (60, [0.15], [-1, 0, 1]),
    "rank-1, few raters": (5, [0.25], [0]),
}


def simulated(kind: str, seed: int) -> cg.datasets.Dataset:
    """Label = grade + offset + two-sided geometric noise, cut off at the ends of the scale.

    With no offset, a label's log odds between neighbouring grades is ± log(decay), so the best
    boundaries are exactly rank-1. An offset moves where that sign changes, for that rater alone.
    """
    rng, (n_raters, decays, offsets) = np.random.default_rng(seed), CROWDS[kind]
    truth, item = rng.integers(GRADES, size=ITEMS), np.arange(ITEMS).repeat(LABELS)
    rater = rng.random((ITEMS, n_raters)).argsort(axis=1)[:, :LABELS].ravel()
    noise = np.subtract(*rng.geometric(1 - np.resize(decays, n_raters)[rater], (2, len(item))))
    label = (truth[item] + np.resize(offsets, n_raters)[rater] + noise).clip(0, GRADES - 1)
    labels = pd.DataFrame({"item": item, "worker": rater, "label": label})
    return cg.datasets.Dataset(cg.read_ratings(labels), pd.Series(truth))


def interval(gap: pd.Series) -> str:
    return "{difference:+.3f} ({lower:+.3f} to {upper:+.3f})".format(**gap)


def named(gap: pd.Series, lower_is_better: bool = True) -> str:
    if not gap.get("converged", True):
        return "not converged"
    return PAIR[int((gap["difference"] < 0) == lower_is_better)] if gap["clear"] else "tie"


def weakest(ratings: cg.Ratings, rungs: list[cg.Priors], seed: int) -> dict[str, jobs.Whole]:
    """Return the fits that ``compare`` would choose, trying the weakest anchor first."""

    @cache
    def fit(model: str, priors: cg.Priors) -> jobs.Whole:
        settings = {"model": model, "priors": priors, "random_seed": seed}
        return jobs.fit_whole(ratings, settings | {"cores": 1, "progressbar": False})

    passing = (x for x in rungs[::-1] if all(fit(model, x).converged for model in PAIR[::-1]))
    priors = next(passing, rungs[0])
    return {model: fit(model, priors) for model in PAIR}


def measure(data: cg.datasets.Dataset, seed: int = 0, rungs: list[cg.Priors] = LADDER) -> dict:
    fits, gold = weakest(data.ratings, rungs, seed), read_gold(data.gold, data.ratings).codes
    wholes, (_, bootstrap_rng, folds_rng) = [*fits.values()], np.random.default_rng(seed).spawn(3)
    samples = measures.against_gold(wholes, gold) | {"loo": measures.left_out(wholes)}
    table = tables.model_table(fits, samples)
    gaps = tables.difference_table(PAIR, samples, bootstrap_rng, Level()).loc["full-rank"]
    curve = learning_curve(data.ratings, gold, folds_rng, Level())
    return {
        "anchor": table["anchor"].iloc[0],
        "converged": bool(table["converged"].all()),
        "distance": table["distance"].max(),
        **table["l1"].to_dict(),
        **gaps.loc["l1", ["lower", "upper"]].to_dict(),
        "gap": gaps.at["l1", "difference"],
        "difference": interval(gaps.loc["l1"]),
        "names": named(gaps.loc["l1"]),
        "brier": named(gaps.loc["brier"]),
        "loo": named(gaps.loc["loo"], lower_is_better=False),
        "labels a rater": curve["labels_per_rater"].iloc[-1],
        "gold gap": curve["difference"].iloc[-1],
        "from gold": interval(curve.iloc[-1]),
        "gold names": named(curve.iloc[-1]),
        "curve": curve.assign(names=curve.apply(named, axis=1)).reset_index().to_dict("list"),
    }


def kept(folder: Path | None, name: str, run: Callable[[], dict]) -> dict:
    if folder and (folder / f"{name}.json").exists():
        return json.loads((folder / f"{name}.json").read_text())
    row = run()
    print(name, {k: x for k, x in row.items() if k != "curve"}, file=sys.stderr)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(row))
    return row


def stacked(tables: pd.Series) -> pd.DataFrame:
    return pd.concat(tables.map(pd.DataFrame).to_dict(), names=tables.index.names)


def real(options: argparse.Namespace) -> None:
    sets = sets_with_gold()
    names = options.sets or sorted(sets, key=lambda name: len(sets[name].ratings))
    rows = {name: kept(options.keep, name, partial(measure, sets[name])) for name in names}
    runs = pd.DataFrame.from_dict(rows, "index").rename_axis("set").sort_index()
    shown = ["anchor", "converged", "distance", *PAIR, "difference", "labels a rater", "from gold"]
    title = f"Both converge on {runs['converged'].sum()} of {len(runs)}. Mean l1:"
    print_table(title, runs[shown])
    for signal in ["gold names", "loo"]:
        print_table(f"What l1 names, against {signal}.", pd.crosstab(runs["names"], runs[signal]))

    points = stacked(runs["curve"])
    points["labels a rater"] = pd.cut(points["labels_per_rater"], [0, 5, 20, 80, 320, np.inf])
    last = points.groupby(["labels a rater", "set"], observed=True).last().reset_index()
    counts = pd.crosstab(last["labels a rater"], last["names"])
    print_table("Learned from gold: each set's last point in each range.", counts)


def simulations(options: argparse.Namespace) -> None:
    rows = {
        (kind, seed): kept(
            options.keep, f"{kind} {seed}", partial(measure, simulated(kind, seed), seed)
        )
        for seed in range(options.seeds)
        for kind in CROWDS
    }
    runs = pd.DataFrame.from_dict(rows, "index").rename_axis(["truth", "seed"]).reset_index()
    for column in ["anchor", "names", "gold names", "brier", "loo"]:
        print_table(f"{column}:", pd.crosstab(runs["truth"], runs[column]))
    gaps = runs.groupby("truth")[["gap", "gold gap"]].agg(["mean", "sem"])
    print_table("`full-rank` less `rank1`, in l1.", gaps, 4)

    mean = runs.groupby("truth")["gap"].transform("mean")
    print("The fits' intervals hold the mean over the seeds:", end=" ")
    print(f"{held(mean, runs['lower'], runs['upper']):.0%} of {len(runs)}.")
    points = stacked(runs.set_index(["truth", "seed"])["curve"])
    mean = points.groupby(["truth", "gold_items"])["difference"].transform("mean")
    print("The curves' intervals hold the mean over the seeds:", end=" ")
    print(f"{held(mean, points['lower'], points['upper']):.0%} of {len(points)}.")


def prevalence(options: argparse.Namespace) -> None:
    equal = cg.Priors("ordinal", anchor=0.25, prevalence=1e4)
    row = kept(options.keep, "web held", partial(measure, sets_with_gold()["web"], rungs=[equal]))
    print_table("Web, at an anchor of 0.25.", pd.DataFrame([row])[[*PAIR, "difference", "names"]])


def main() -> None:
    parts = {"real": real, "simulated": simulations, "prevalence": prevalence}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
