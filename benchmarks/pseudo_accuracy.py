"""Kendall's τ against the judging budget, for crowdgrade and five simpler methods.

    python benchmarks/pseudo_accuracy.py [--seeds 10]

Judgments are asked for five a topic at a time. The full qrels answer those questions, with 0 for
a document they lack, and give the reference MAP; no method sees them otherwise. Real collections
are read from $CROWDGRADE_DATA/ir (default ../shared/data/ir) and skipped if they are absent.
"""

import argparse
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade import pseudo
from crowdgrade.pseudo.measures import Judgments, Measure, score_topics
from crowdgrade.pseudo.runs import Runs, position_in_topic
from crowdgrade.pseudo.transforms import score_matrix

BUDGETS = (0, 5, 10, 20)
ROUND = 5
TARGETS = {
    "covid-r1": {0: 0.76, 10: 0.87, 20: 0.90},
    "clef-ehealth15": {0: 0.72, 10: 0.85, 20: 0.88},
}
DATA = Path(os.environ.get("CROWDGRADE_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Collection(NamedTuple):
    runs: Runs
    answers: pd.Series  # grades by (query_id, doc_id)
    reference: pd.Series

    def judge(self, documents: pd.DataFrame) -> pd.DataFrame:
        asked = pd.MultiIndex.from_frame(documents)
        return documents.assign(relevance=self.answers.reindex(asked, fill_value=0).to_numpy())


Scores = Iterator[tuple[int, pd.Series]]  # (judgments a topic, each system's score)


def mean_scores(ranking: pseudo.Ranking) -> pd.Series:
    return ranking.topic_scores.mean(axis=1)


def expected_map(runs: Runs, relevance: np.ndarray) -> pd.Series:
    judgments = Judgments(runs.candidate_topic, relevance, relevance)
    return pd.Series(score_topics(runs, judgments, Measure("AP", None)).mean(axis=1), runs.systems)


def best_per_topic(runs: Runs, priority: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    order = np.lexsort((-priority, runs.candidate_topic))
    topic = runs.candidate_topic[order]
    return order[position_in_topic(topic) <= np.broadcast_to(count, len(runs.topics))[topic]]


def with_suggestions(collection: Collection, seed: int, **settings: str) -> Scores:
    judged: list[pd.DataFrame] = []
    for budget in range(0, BUDGETS[-1] + 1, ROUND):
        ranking = pseudo.rank_systems(collection.runs, judged, random_seed=seed, **settings)
        yield budget, mean_scores(ranking)
        judged.append(collection.judge(ranking.suggest(ROUND)))


def shallow_pool(collection: Collection, seed: int) -> Scores:
    """Judge in order of best rank in any run, ties by Borda count; score on those alone."""
    runs = collection.runs
    best_rank = 1 / score_matrix(runs, "reciprocal-rank").max(axis=1).toarray().ravel()
    priority = score_matrix(runs, "borda").mean(axis=1) / 2 - best_rank
    for budget in BUDGETS[1:]:
        judged = collection.judge(runs.identify(best_per_topic(runs, priority, budget)))
        yield budget, mean_scores(pseudo.rank_systems(runs, judged, method="judged"))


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


METHODS: dict[str, Callable[[Collection, int], Scores]] = {
    "crowdgrade": with_suggestions,
    "the paper's EM, Borda": partial(with_suggestions, method="em", transform="borda"),
    "shallow pool": shallow_pool,
    "equal weights": equal_weights,
    "document counting": document_counting,
    "random pseudo-qrels": random_qrels,
}


def real(folder: Path) -> Callable[[int], Collection]:
    ids = ["query_id", "doc_id"]
    names = ["query_id", "iteration", "doc_id", "relevance"]
    qrels = pd.read_csv(
        folder / "qrels.txt", sep=r"\s+", names=names, dtype=dict.fromkeys(ids, str)
    )
    reference = pd.read_csv(folder / "scores.tsv", sep="\t", index_col="run")["map_top100"]
    answers = qrels.groupby(ids)["relevance"].last()
    collection = Collection(pseudo.read_runs(folder / "runs"), answers, reference)
    return lambda seed: collection


def against_the_majority(folder: Path, n_systems: int) -> Callable[[int], Collection]:
    """Real runs picked to be hard: a quarter from the better half that consensus underrates."""
    whole = real(folder)(0)
    truth = whole.reference.rank(pct=True)
    underrated = truth - pseudo.rank_systems(whole.runs).weights.rank(pct=True)
    minority = underrated[truth > 0.5].nlargest(n_systems // 4).index
    rest = underrated[truth < 0.8].drop(minority, errors="ignore")
    conformists = rest.nsmallest(round(1.5 * n_systems)).index
    files = {path.name.removesuffix(".gz"): path for path in (folder / "runs").iterdir()}

    def pick(seed: int) -> Collection:
        rng = np.random.default_rng(seed)
        names = [*minority, *rng.choice(conformists, n_systems - len(minority), replace=False)]
        runs = pseudo.read_runs([files[name] for name in names])
        return Collection(runs, whole.answers, whole.reference[names])

    return pick


def simulated(n_systems: int, seed: int) -> Collection:
    frames, qrels = pseudo.simulate_runs(n_systems, 30, original=0.2, random_seed=seed)
    runs = pseudo.read_runs(frames)
    reference = mean_scores(pseudo.rank_systems(runs, qrels, method="judged"))
    return Collection(runs, qrels.set_index(["query_id", "doc_id"])["relevance"], reference)


def collections() -> Iterator[tuple[str, Callable[[int], Collection]]]:
    for name in TARGETS:
        if (folder := DATA / "ir" / name).is_dir():
            yield name, real(folder)
            yield f"{name}, 20 hard runs", against_the_majority(folder, 20)
    for n_systems in (15, 60):
        yield f"simulated, {n_systems} systems", partial(simulated, n_systems)


def measure(make: Callable[[int], Collection], n_seeds: int) -> pd.DataFrame:
    rows = []
    for seed in range(n_seeds):
        collection = make(seed)
        for name, method in METHODS.items():
            rows += [
                (name, budget, pseudo.kendall_tau(scores, collection.reference))
                for budget, scores in method(collection, seed)
            ]
    return pd.DataFrame(rows, columns=["method", "budget", "tau"])


def cell(taus: pd.Series) -> str:
    if taus.empty:
        return "–"
    return f"{taus.mean():.3f}" + (f" ± {taus.std():.3f}" if taus.nunique() > 1 else "")


def print_targets(taus: dict[str, pd.DataFrame]) -> None:
    print("\n| Collection | Judgments a topic | Target | Mean τ | Worst seed | Seeds on target |")
    print("|---" * 6 + "|")
    for collection in filter(taus.__contains__, TARGETS):
        ours = taus[collection].query("method == 'crowdgrade'")
        for budget, target in TARGETS[collection].items():
            tau = ours["tau"][ours["budget"] == budget]
            print(
                f"| {collection} | {budget} | {target:.2f} | {tau.mean():.3f} | {tau.min():.3f} "
                f"| {(tau >= target).sum()} of {len(tau)} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    n_seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", UserWarning)
    print(f"Mean τ ± standard deviation over {n_seeds} seeds, by judgments a topic.\n")
    print("| Collection | Method |", " | ".join(map(str, BUDGETS)), "|")
    print("|---" * (2 + len(BUDGETS)) + "|")
    taus = {}
    for collection, make in collections():
        taus[collection], label = measure(make, n_seeds), collection
        for name, results in taus[collection].groupby("method", sort=False):
            cells = [cell(results["tau"][results["budget"] == budget]) for budget in BUDGETS]
            print(f"| {label} | {name} |", " | ".join(cells), "|", flush=True)
            label = ""
    print_targets(taus)


if __name__ == "__main__":
    main()
