"""The gate and the forecast of power, which are written once for all kinds of fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crowdgrade as cg

QUICK = {"cores": 1, "progressbar": False}


def votes(rng, n, p_new, raters=1):
    """Each prompt has a probit of its own, on which raters agree. There are no ties."""
    probit = stats.norm.ppf(p_new) * 2**0.5 + rng.normal(size=(n, 1))
    return probit + rng.normal(size=(n, raters)) > 0


def table_of(new_won, rng):
    prompt, worker = np.indices(new_won.shape).reshape(2, -1)
    first = np.where(rng.random(len(new_won)) < 0.5, "new", "old")[prompt]
    columns = {"first": first, "second": np.where(first == "new", "old", "new"), "prompt": prompt}
    winner = np.where(new_won.ravel(), "new", "old")
    return pd.DataFrame(columns | {"worker": (prompt + worker) % 30, "winner": winner})


@pytest.fixture(scope="module")
def pilot():
    rng = np.random.default_rng(0)
    return cg.fit_pairs(table_of(votes(rng, 200, 0.5, raters=3), rng), **QUICK)


def test_the_gate_gives_each_decision_and_asks_for_enough_verdicts(pilot):
    rng = np.random.default_rng(1)
    behind = cg.fit_pairs(table_of(votes(rng, 200, 0.25), rng), **QUICK)
    assert [behind.gate(*x).verdict for x in [("new", "old"), ("old", "new")]] == [
        "worse",
        "no worse",
    ]
    assert behind.gate("new", "old").difference == pytest.approx(-0.5, abs=0.2)  # 25% less 75%

    gate = pilot.gate("new", "old")
    assert (gate.verdict, gate.margin, gate.p_settled >= 0.8) == ("cannot tell", 0.05, True)
    # A difference has an SD of 1/√n. With the margin's worth of it, every estimate would decide.
    assert 100 < sum(gate.more_ratings.values()) < (2 * 1.645 / 0.05) ** 2


def test_each_study_of_pairs_has_its_power_when_it_is_simulated(pilot):
    table, rng = cg.power(pilot, difference=0.2), np.random.default_rng(2)
    assert table["ratings_per_item"].tolist() == [1, 2, 3, 5]
    for prompts, _, raters, verdicts, power in table.itertuples(index=False):
        shares = np.array([votes(rng, prompts, 0.6, raters).mean(axis=1) for _ in range(1000)])
        clear = stats.ttest_1samp(shares, 0.5, axis=1, alternative="greater").pvalue < 0.05
        # Three standard errors of the simulation, and as much again for the pilot's variances.
        assert clear.mean() == pytest.approx(power, abs=0.075)
        assert verdicts == prompts * raters
