"""How often a regression of an outcome on the true grade covers, with real raters.

    python benchmarks/outcomes.py [--draws 3] [--gold 0 30] [--sets NAME ...]

Each draw takes up to 120 of a set's items, and makes up their outcomes from the set's own gold: 60
at the middle of the scale, a gain of 8 a grade, and normal noise of deviation 4. Simulated raters
who share a bias get twice the draws, and also an outcome with no gain. The mixture is the recipe of
docs/extending.md. The plain method is least squares on the fit's grades.

Each draw compiles a model, which PYTENSOR_FLAGS=linker=cvm makes quicker after the first.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pymc as pm
from common import CROWD, draw_gold, print_table
from scipy import stats

import crowdgrade as cg

SETS = ["snow_valence", "snow_emotion", "peer_grading", "cebab_stars", "hanna_coherence"]
ITEMS, MIDDLE, GAIN, SIGMA = 120, 60.0, 8.0, 4.0
SIMULATED = "simulated"
TAILS = np.array([0.05, 0.95])


def least_squares(grade: np.ndarray, outcome: np.ndarray) -> dict[str, np.ndarray]:
    line, freedom = stats.linregress(grade, outcome), len(grade) - 2
    squares = np.square(outcome - line.intercept - line.slope * grade).sum()
    t = stats.t.ppf(TAILS, freedom)
    return {
        "gain": line.slope + t * line.stderr,
        "middle": line.intercept + t * line.intercept_stderr,
        "sigma": np.sqrt(squares / stats.chi2.isf(TAILS, freedom)),
    }


def load(name: str, seed: int) -> cg.datasets.Dataset:
    if name != SIMULATED:
        return cg.datasets.load(CROWD / name)
    crowd = cg.simulate(ITEMS, 10, scale=5, shared_error=0.6, shared_bias=0.4, random_seed=seed)
    return cg.datasets.Dataset(crowd.ratings, crowd.truth)


def measure(name: str, n_gold: int, seed: int) -> Iterator[dict]:
    data = load(name, seed)
    truth = draw_gold(data.gold, min(ITEMS, len(data.gold)), name, seed)  # in a random order
    labels, scale = data.ratings.to_frame(), data.ratings.scale
    labels = labels[labels["item"].isin(truth.index)].astype({"label": int})
    gold, quiet = truth[:n_gold] if n_gold else None, {"cores": 1, "progressbar": False}
    fit = cg.fit(
        labels, gold, scale=list(scale), gold_selection="random", random_seed=seed, **quiet
    )
    steps = np.arange(len(scale)) - (len(scale) - 1) / 2
    rng = np.random.default_rng([seed, n_gold, *name.encode()])

    with fit.truth_model(truth.index) as model:
        outcome = pm.Data("outcome", np.zeros(len(truth)))
        mean = pm.Normal("middle", 60, 20) + pm.Normal("gain", 0, 10) * steps
        weights = model["grade_probabilities"]
        pm.NormalMixture("seen", weights, mean, pm.HalfNormal("sigma", 10), observed=outcome)
        # These are the samplers that PyMC would choose, compiled once for both outcomes.
        samplers = [pm.NUTS(model.continuous_value_vars), pm.Metropolis([model["trust_steps"]])]
        for gain in [GAIN, *[0.0] * (name == SIMULATED)]:
            seen = rng.normal(MIDDLE + gain * steps[scale.get_indexer(truth)], SIGMA)
            outcome.set_value(seen)
            true = {"gain": gain, "middle": MIDDLE, "sigma": SIGMA}
            short = {"tune": 200, "chains": 1, "quiet": True, "compute_convergence_checks": False}
            trace = pm.sample(300, step=samplers, var_names=[*true], random_seed=rng, **short)
            grades = scale.get_indexer(fit.items["grade"][truth.index])
            methods = {
                "mixture": {x: np.quantile(trace.posterior[x], TAILS) for x in true},
                "plain": least_squares(steps[grades], seen),
            }
            for method, intervals in methods.items():
                row = {"set": name, "gold": n_gold, "true gain": gain, "method": method}
                for x, (lower, upper) in intervals.items():
                    row |= {f"{x} held": lower <= true[x] <= upper, f"{x} width": upper - lower}
                    row[f"{x} centre"] = (lower + upper) / 2
                yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--gold", type=int, nargs="+", default=[0, 30])
    parser.add_argument("--sets", nargs="+", default=SETS)
    given = parser.parse_args()
    draws = dict.fromkeys(given.sets, given.draws) | {SIMULATED: 2 * given.draws}
    jobs = [(x, n, seed) for x in draws for seed in range(draws[x]) for n in given.gold]
    rows = pd.DataFrame(row for job in jobs for row in measure(*job))
    real, cases = rows[rows["set"] != SIMULATED], ["true gain", "gold", "method"]
    tables = {"The real sets": real.groupby(cases), "By set": rows.groupby(["set", *cases])}
    for title, grouped in tables.items():
        table = grouped.mean(numeric_only=True).reset_index()
        print_table(title, table.set_index(table.columns[0]), 2)


if __name__ == "__main__":
    main()
