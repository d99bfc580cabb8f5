"""The collections that the ranking benchmarks share, and the assessor that answers for them.

Judgments are asked for five a topic at a time. The full qrels answer those questions, with 0 for
a document they lack, and give the reference scores; no method sees them otherwise. Real
collections are read from $CROWDGRADE_DATA/ir (default ../shared/data/ir) and skipped if absent.
"""

import argparse
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade import pseudo
from crowdgrade.pseudo.runs import Runs

BUDGETS = (0, 5, 10, 20)
ROUND = 5
MEASURES = ("AP", "nDCG@10")
DATA = Path(os.environ.get("CROWDGRADE_DATA", Path(__file__).parents[2] / "shared" / "data")) / "ir"
RELEVANT_FROM = {"covid-r1": 1, "dl21": 2, "clef-ehealth15": 1, "clef2016": 1}
REAL = [name for name in RELEVANT_FROM if (DATA / name).is_dir()]


@dataclass(frozen=True, eq=False)
class Collection:
    runs: Runs
    qrels: pd.DataFrame
    relevant_from: int = 1

    def judge(self, documents: pd.DataFrame) -> pd.DataFrame:
        return documents.merge(self.qrels, how="left").fillna({"relevance": 0})

    def rank(self, qrels: Any, **settings: Any) -> pseudo.Ranking:
        return pseudo.rank_systems(self.runs, qrels, relevant_from=self.relevant_from, **settings)

    def in_rounds(self, seed: int, **settings: Any) -> Iterator[tuple[int, pseudo.Ranking]]:
        judged: list[pd.DataFrame] = []
        for budget in range(0, BUDGETS[-1] + 1, ROUND):
            ranking = self.rank(judged, random_seed=seed, **settings)
            yield budget, ranking
            judged.append(self.judge(ranking.suggest(ROUND)))


@cache
def reference(collection: Collection, measure: str) -> pd.Series:
    return mean_scores(collection.rank(collection.qrels, method="judged", measure=measure))


def mean_scores(ranking: pseudo.Ranking) -> pd.Series:
    return ranking.topic_scores.mean(axis=1)


def read_qrels(path: Path) -> pd.DataFrame:
    ids, names = ["query_id", "doc_id"], ["query_id", "iteration", "doc_id", "relevance"]
    qrels = pd.read_csv(path, sep=r"\s+", names=names, dtype=dict.fromkeys(ids, str))
    return qrels.drop(columns="iteration").drop_duplicates(ids, keep="last")


@cache
def real(name: str) -> Collection:
    runs = pseudo.read_runs(DATA / name / "runs")
    return Collection(runs, read_qrels(DATA / name / "qrels.txt"), RELEVANT_FROM[name])


def against_the_majority(name: str, n_systems: int) -> Callable[[int], Collection]:
    """Real runs picked to be hard: a quarter from the better half that consensus underrates."""
    whole = real(name)
    truth = reference(whole, "AP").rank(pct=True)
    underrated = truth - pseudo.rank_systems(whole.runs).weights.rank(pct=True)
    minority = underrated[truth > 0.5].nlargest(n_systems // 4).index
    rest = underrated[truth < 0.8].drop(minority, errors="ignore")
    conformists = rest.nsmallest(round(1.5 * n_systems)).index
    files = {path.name.removesuffix(".gz"): path for path in (DATA / name / "runs").iterdir()}

    def pick(seed: int) -> Collection:
        rng = np.random.default_rng(seed)
        names = [*minority, *rng.choice(conformists, n_systems - len(minority), replace=False)]
        runs = pseudo.read_runs([files[name] for name in names])
        return Collection(runs, whole.qrels, whole.relevant_from)

    return pick


def simulated(n_systems: int, seed: int) -> Collection:
    frames, qrels = pseudo.simulate_runs(n_systems, 30, original=0.2, random_seed=seed)
    return Collection(pseudo.read_runs(frames), qrels)


def start(doc: str, n_seeds: int) -> range:
    """Parse the command line, and return the seeds."""
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=n_seeds)
    warnings.simplefilter("ignore", UserWarning)
    return range(parser.parse_args().seeds)


def print_header(*names: object) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def tau_cells(taus: Iterable[tuple[int, float]]) -> list[str]:
    """The mean at each budget, and the standard deviation where seeds differ."""
    table, cells = pd.DataFrame(taus, columns=["budget", "tau"]), []
    for budget in BUDGETS:
        tau = table["tau"][table["budget"] == budget]
        spread = f" ± {tau.std():.3f}" if tau.nunique() > 1 else ""
        cells.append(f"{tau.mean():.3f}{spread}" if len(tau) else "–")
    return cells
