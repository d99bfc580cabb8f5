"""Kendall's τ against the judging budget, for crowdgrade and five simpler methods.

python benchmarks/pseudo_accuracy.py [--seeds 5]
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from pseudo_collections import (
    BUDGETS,
    REAL,
    Collection,
    against_the_majority,
    mean_scores,
    print_header,
    print_row,
    real,
    reference,
    simulated,
    start,
    tau_cells,
)

from crowdgrade import pseudo
from crowdgrade.pseudo.measures import Judgments, Measure, score_topics
from crowdgrade.pseudo.runs import Runs, position_in_topic
from crowdgrade.pseudo.transforms import score_matrix

Scores = Iterator[tuple[int, pd.Series]]  # (judgments a topic, each system's score)


def expected_map(runs: Runs, relevance: np.ndarray) -> pd.Series:
    judgments = Judgments(runs.candidate_topic, relevance, relevance)
    return pd.Series(score_topics(runs, judgments, Measure("AP", None)).mean(axis=1), runs.systems)


def best_per_topic(runs: Runs, priority: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    order = np.lexsort((-priority, runs.candidate_topic))
    topic = runs.candidate_topic[order]
    return order[position_in_topic(topic) <= np.broadcast_to(count, len(runs.topics))[topic]]


def with_suggestions(collection: Collection, seed: int, **settings: str) -> Scores:
    for budget, ranking in collection.in_rounds(seed, **settings):
        yield budget, mean_scores(ranking)


def shallow_pool(collection: Collection, seed: int, measure: str = "AP") -> Scores:
    """Judge in order of best rank in any run, ties by Borda count; score on those alone."""
    runs = collection.runs
    best_rank = 1 / score_matrix(runs, "reciprocal-rank").max(axis=1).toarray().ravel()
    priority = score_matrix(runs, "borda").mean(axis=1) / 2 - best_rank
    for budget in BUDGETS[1:]:
        judged = collection.judge(runs.identify(best_per_topic(runs, priority, budget)))
        yield budget, mean_scores(collection.rank(judged, method="judged", measure=measure))


def equal_weights(collection: Collection, seed: int) -> Scores:
    """Expected MAP under the mean Borda score, with no EM."""
    consensus = score_matrix(collection.runs, "borda").sum(axis=1)
    yield 0, expected_map(collection.runs, consensus / consensus.max())


def document_counting(collection: Collection, seed: int) -> Scores:
    """Credit a system with the number of others that retrieved each of its documents."""
    votes = score_matrix(collection.runs, "vote")
    yield 0, pd.Series(votes.T @ (votes.sum(axis=1) - 1), collection.runs.systems)


def random_qrels(collection: Collection, seed: int, n_draws: int = 10) -> Scores:
    """Mean MAP when a tenth of each pool is drawn as relevant, in proportion to its votes."""
    runs, rng = collection.runs, np.random.default_rng(seed)
    log_votes = np.log(score_matrix(runs, "vote").sum(axis=1))
    count = np.bincount(runs.candidate_topic) // 10
    relevance = np.zeros((n_draws, runs.n_candidates))
    for draw in relevance:
        draw[best_per_topic(runs, log_votes + rng.gumbel(size=len(draw)), count)] = 1
    yield 0, sum(expected_map(runs, draw) for draw in relevance) / n_draws


Method = Callable[[Collection, int], Scores]
FOR_AP: dict[str, Method] = {
    "crowdgrade": with_suggestions,
    "the paper's EM, Borda": partial(with_suggestions, method="em", transform="borda"),
    "shallow pool": shallow_pool,
    "equal weights": equal_weights,
    "document counting": document_counting,
    "random pseudo-qrels": random_qrels,
}
FOR_NDCG: dict[str, Method] = {
    "crowdgrade": partial(with_suggestions, measure="nDCG@10"),
    "shallow pool": partial(shallow_pool, measure="nDCG@10"),
}
UNSEEDED = {"shallow pool", "equal weights", "document counting"}


def collections(seeds: range) -> Iterator[tuple[str, list[Collection]]]:
    for name in REAL:
        yield name, [real(name)] * len(seeds)
    for name in filter(REAL.__contains__, ("covid-r1", "clef-ehealth15")):
        yield f"{name}, 20 hard runs", list(map(against_the_majority(name, 20), seeds))
    for n_systems in (15, 60):
        yield f"simulated, {n_systems} systems", [simulated(n_systems, seed) for seed in seeds]


def compare(
    label: str, by_seed: list[Collection], methods: dict[str, Method], measure: str
) -> None:
    for name, method in methods.items():
        cases = dict.fromkeys(by_seed) if name in UNSEEDED else by_seed
        taus = [
            (budget, pseudo.kendall_tau(scores, reference(collection, measure)))
            for seed, collection in enumerate(cases)
            for budget, scores in method(collection, seed)
        ]
        print_row(label, name, *tau_cells(taus))
        label = ""


def main() -> None:
    seeds = start(__doc__, 5)
    print(f"Mean τ ± standard deviation over {len(seeds)} seeds, by judgments a topic.")
    print_header("AP", "Method", *BUDGETS)
    for label, by_seed in collections(seeds):
        compare(label, by_seed, FOR_AP, "AP")
    print_header("nDCG@10", "Method", *BUDGETS)
    for name in REAL:
        compare(name, [real(name)] * len(seeds), FOR_NDCG, "nDCG@10")


if __name__ == "__main__":
    main()
