import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import crowdgrade as cg
from crowdgrade.cli import main


def test_each_study_has_its_power_when_it_is_simulated():
    """The judge's part of a difference is seen on every prompt, and the rest on the rated ones."""
    table = cg.power(difference=0.3, spread=0.8, noise=0.6, correlation=0.7)
    rng, runs = np.random.default_rng(0), 2000
    for prompts, rated, ratings, human, power in table.itertuples(index=False):
        known = rng.normal(0, 0.8 * 0.7 * 2**0.5, (runs, prompts))
        rest = rng.normal(0.3, (2 * (0.8**2 * 0.51 + 0.6**2 / ratings)) ** 0.5, (runs, rated))
        error = np.hypot(stats.sem(known, axis=1), stats.sem(rest, axis=1))
        clear = known.mean(axis=1) + rest.mean(axis=1) > stats.t.ppf(0.95, rated - 1) * error
        assert clear.mean() == pytest.approx(power, abs=0.035)  # four standard errors
        assert (human, 0.8 <= power < 0.82) == (2 * rated * ratings, True)


def test_a_pilot_gives_the_assumptions_that_it_was_simulated_with(fits):
    """Rounding to grades adds a twelfth to the variance of gold, and of each rating's noise."""
    assumed = cg.power(
        fits.first.update(**fits.truth("old", range(80)), progressbar=False), difference=0.3
    ).attrs
    spread, noise = (0.86, 0.0) if fits.kind == "gold" else (0.8, 0.64)
    assert assumed["spread"] == pytest.approx(spread, abs=0.12)
    assert assumed["noise"] == pytest.approx(noise, abs=0.08)
    assert 0.7 < assumed["correlation"] < 0.95


def test_too_few_prompts_fall_short_and_the_command_says_so():
    line = "power --difference 0.1 --spread 1 --prompts 50 --level 0.95"
    result = CliRunner().invoke(main, line.split())
    assert "falls short" in result.output
    table = cg.power(difference=0.1, spread=1, prompts=50, level=0.95)
    assert table["power"].item() == pytest.approx(stats.norm.cdf(0.5 - 1.96), abs=0.01)


@pytest.mark.parametrize(
    "given",
    [
        {"spread": None},
        {"difference": 0},
        {"power": 80},
        {"correlation": 2},
        {"prompts": 1.5},
        {"spread": 1e200},
        {"noise": 1e200},
        {"prompts": 10**400},
        {"level": 0},
    ],
)
def test_impossible_assumptions_are_refused(given):
    with pytest.raises(cg.InputError, match=f"--{next(iter(given))}"):
        cg.power(**{"difference": 0.2, "spread": 1} | given)
