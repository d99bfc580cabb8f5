"""All the people's verdicts beside evalica, and a simulated million.

    python benchmarks/pairs_speed.py ratings | bootstrap | million

``ratings`` correlates ours with evalica's Bradley–Terry. ``bootstrap`` times a converged fit and
evalica's 1,000 rounds. Processor seconds count all threads, so they hold on a busy machine.
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from common import print_table
from pairs import PAIRS, plain, read

import crowdgrade as cg


def timed(job: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    clock, processor = time.perf_counter(), time.process_time()
    result = job()
    used = time.process_time() - processor
    return result, {"seconds": time.perf_counter() - clock, "processor seconds": used}


def for_evalica(table: pd.DataFrame) -> tuple[Any, ...]:
    from evalica import Winner

    winners = table["share"].map({0: Winner.X, 0.5: Winner.Draw, 1: Winner.Y}.get)
    return table["first"].tolist(), table["second"].tolist(), [*map(Winner, winners)]


def converged(table: pd.DataFrame) -> tuple[cg.Fit, dict[str, Any]]:
    cg.fit_pairs(table[:20], draws=2, tune=0, progressbar=False)  # loads the kernels
    fit, times = timed(lambda: cg.fit_pairs(table, cores=2, progressbar=False))
    return fit, times | {"draws": fit.settings["draws"], "converged": fit.diagnose().ok}


def ratings() -> dict[str, Any]:
    """Short chains are enough for the means."""
    import evalica

    rows = {}
    for name in sorted(path.name for path in PAIRS.glob("*/")):
        people = read(name)[0]
        ours = cg.fit_pairs(people, draws=40, tune=30, chains=2, progressbar=False).groups["rating"]
        theirs = np.log10(evalica.bradley_terry(*for_evalica(people)).scores) * 400
        rows[name] = {"correlation": ours.corr(theirs), "spread": ours.std() / theirs.std()}
        if "prompt" in people and people["prompt"].value_counts().median() >= 500:
            each = by_prompt(people)
            rows[name] |= {"ours, by prompt": ours.corr(each), "its, by prompt": theirs.corr(each)}
    return rows


def by_prompt(table: pd.DataFrame) -> pd.Series:
    """Return the mean over the prompts of Bradley–Terry's chances, fitted to each one alone."""
    found = []
    for _, own in table.groupby("prompt"):
        systems = pd.Index(np.unique(own[["first", "second"]]))
        found.append(pd.Series(plain(own, systems), systems))
    return pd.concat(found, axis=1).mean(axis=1)


def bootstrap() -> dict[str, Any]:
    import evalica

    people = read("wmt13_fr_en")[0]
    given, options = for_evalica(people), {"bootstrap_method": "percentile", "random_state": 0}
    theirs = timed(lambda: evalica.bootstrap(evalica.bradley_terry, *given, **options))[1]
    return {"evalica": theirs, "crowdgrade": converged(people)[1]}


def million(n: int = 10**6, systems: int = 200) -> dict[str, Any]:
    """Each verdict has a prompt of its own, and comes from one of 20,000 raters."""
    rng = np.random.default_rng(0)
    strength, first = rng.normal(0, 0.5, systems), rng.integers(systems, size=n)
    second = (first + rng.integers(1, systems, size=n)) % systems
    worker = rng.integers(20_000, size=n)
    seen = strength[second] - strength[first] + rng.normal(0, 0.2, 20_000)[worker]
    label = np.digitize(seen + rng.standard_normal(n), [-0.4, 0.4]) + 1
    shown = {"prompt": np.arange(n), "first": first, "second": second}
    fit, row = converged(pd.DataFrame(shown | {"worker": worker, "label": label}))
    row["correlation"] = np.corrcoef(fit.groups["rating"], strength)[0, 1]
    return {"crowdgrade": row | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}}


if __name__ == "__main__":
    for part in sys.argv[1:]:
        rows = {"ratings": ratings, "bootstrap": bootstrap, "million": million}[part]()
        print_table(part, pd.DataFrame.from_dict(rows, orient="index"))
