"""Coverage and width of the ranking's intervals, and the outlook beside what then happens.

    python benchmarks/pseudo_intervals.py [--seeds 2]

On a real collection the truth is the full qrels on the same topics. In simulation it is the score
over 300 topics, of which the method sees 30, so the sampling of topics is tested too.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pseudo_collections import (
    BUDGETS,
    DATA,
    MEASURES,
    REAL,
    ROUND,
    Collection,
    mean_scores,
    print_header,
    print_row,
    real,
    reference,
    start,
)

from crowdgrade import pseudo

Figures = dict[str, Any]
COVERAGE = [
    "Ranks held",
    "Rank width",
    "Scores held",
    "Differences held",
    "Pairs called",
    "Calls wrong",
]


def coverage(ranking: pseudo.Ranking, truth: pd.Series) -> Figures:
    systems, pairs = ranking.systems.loc[truth.index], ranking.differences
    rank = truth.round(12).rank(method="min", ascending=False)
    gap = pd.Series(truth[pairs["system"]].to_numpy() - truth[pairs["other"]].to_numpy()).round(12)
    given = 1 if pairs["lower"].notna().any() else float("nan")
    values = [
        rank.between(systems["rank_lower"], systems["rank_upper"]).mean(),
        (systems["rank_upper"] - systems["rank_lower"]).mean() / (len(systems) - 1),
        given * truth.between(systems["score_lower"], systems["score_upper"]).mean(),
        given * gap.between(pairs["lower"], pairs["upper"]).mean(),
        pairs["clear"].mean(),
        (pairs["clear"] & (gap < 0)).mean(),
    ]
    return dict(zip(COVERAGE, values, strict=True))


def forecast(now: pseudo.Ranking, then: pseudo.Ranking, truth: pd.Series) -> Figures:
    outlook, before, after = now.outlook(ROUND), mean_scores(now), mean_scores(then)
    return {
        "Expected τ": outlook["expected_tau"],
        "True τ": pseudo.kendall_tau(before, truth),
        "Swaps forecast": outlook["next_swapped"],
        "Swaps seen": (1 - pseudo.kendall_tau(before, after)) / 2,
    }


@cache
def fully_judged(collection: Collection, noisy_qrels: Path) -> pseudo.Ranking:
    return collection.rank(collection.judge(collection.runs.identify()), noisy_qrels=noisy_qrels)


def trust(ranking: pseudo.Ranking, known: pseudo.Ranking) -> Figures:
    """Beside the agreement and the favour that the full qrels show."""
    ours, truth = ranking.trust, known.trust["agreement"]
    favour = ranking.favour.merge(known.favour, on=["source", "system"], suffixes=("", "_true"))
    return {
        "Agreement held": truth.between(ours["agreement_lower"], ours["agreement_upper"]).mean(),
        "Its error": (ours["agreement"] - truth).abs().mean(),
        "Favour held": favour["favour_true"].between(favour["lower"], favour["upper"]).mean(),
        "Its width": (favour["upper"] - favour["lower"]).mean(),
    }


def sample_of_topics(seed: int) -> tuple[Collection, pd.Series]:
    frames, qrels = pseudo.simulate_runs(20, 300, depth=50, original=0.2, random_seed=seed)
    truth = mean_scores(pseudo.rank_systems(frames, qrels, method="judged"))
    topics = qrels["query_id"].unique()[:30]
    seen = {name: run[run["query_id"].isin(topics)] for name, run in frames.items()}
    return Collection(pseudo.read_runs(seen), qrels), truth


def cases(seeds: range) -> Iterator[tuple[str, int, Collection, pd.Series, Figures]]:
    for seed in seeds:
        for measure in MEASURES:
            for name in REAL:
                truth = reference(real(name), measure)
                yield f"{name}, {measure}", seed, real(name), truth, {"measure": measure}
        if "dl21" in REAL:
            judges = {"noisy_qrels": DATA / "dl21" / "llm"}
            yield "dl21, AP, five judges", seed, real("dl21"), reference(real("dl21"), "AP"), judges
    for seed in range(6 * len(seeds)):
        yield "simulated, AP", seed, *sample_of_topics(seed), {}


def print_means(rows: list[Figures], keys: list[str]) -> None:
    if not rows:
        return
    table = pd.DataFrame(rows).groupby(keys, sort=False).mean()
    if "Calls wrong" in table:
        table["Calls wrong"] /= table["Pairs called"]
    print_header(*keys, *table.columns)
    for key, row in table.iterrows():
        print_row(*np.atleast_1d(key), *("–" if np.isnan(x) else f"{x:.3f}" for x in row))


def main() -> None:
    intervals, outlooks, sources = [], [], []
    for label, seed, collection, truth, settings in cases(start(__doc__, 2)):
        rankings = dict(collection.in_rounds(seed, **settings))
        for budget in BUDGETS:
            key, ranking = {"Collection": label, "Judgments": budget}, rankings[budget]
            intervals.append(key | coverage(ranking, truth))
            if settings == {"measure": "AP"} and budget + ROUND in rankings:
                outlooks.append(key | forecast(ranking, rankings[budget + ROUND], truth))
            if "noisy_qrels" in settings:
                sources.append(
                    {"Judgments": budget} | trust(ranking, fully_judged(collection, **settings))
                )
    print_means(intervals, ["Collection", "Judgments"])
    print_means(outlooks, ["Collection", "Judgments"])
    print_means(sources, ["Judgments"])


if __name__ == "__main__":
    main()
