"""Over repeated studies, the 90% credible intervals in the tables hold the truth 90% of the time.

The studies are simulated here, with fixed variance components, and not from the priors.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import crowdgrade as cg

STUDIES, LEVEL = 30, 0.9
CHAINS = {"draws": 150, "tune": 30, "sweeps": 2, "chains": 2, "cores": 1, "progressbar": False}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def beside(truth, table, prefix=""):
    """Return rows of the truth, and the lower and upper end of its interval."""
    return np.column_stack([truth, table[f"{prefix}lower"], table[f"{prefix}upper"]])


def differences(truth, table):
    return truth[table["group"].astype(int)] - truth[table["other"].astype(int)]


def reference_study(seed):
    """A judge who favours some systems rates all the items, and four of 24 people rate most."""
    rng, n_systems, n_people, n_items, n_rated = np.random.default_rng(seed), 16, 24, 96, 64
    system, cutpoints = np.arange(n_items) % n_systems, np.array([-1.8, -0.6, 0.6, 1.8])
    latent = rng.normal(0, 0.6, n_systems)[system] + rng.normal(0, 0.9, n_items)
    severity, item = rng.normal(0, 0.4, n_people), np.arange(n_rated).repeat(4)
    person = np.concatenate([rng.permutation(n_people)[:4] for _ in range(n_rated)])
    people = rng.normal(latent[item] - severity[person])
    judge = rng.normal(latent + rng.normal(0, 0.4, n_systems)[system], 0.8)
    table = pd.DataFrame(
        {
            "item": np.r_[item, np.arange(n_items)],
            "worker": np.r_[person, np.full(n_items, n_people)],
            "label": 1 + np.searchsorted(cutpoints, np.r_[people, judge]),
        }
    )
    fit = cg.fit(
        table.assign(system=system[table["item"]]),
        reference=list(range(n_people)),
        groups="system",
        generalize=False,
        random_seed=seed,
        **CHAINS,
    )
    score = 1 + ndtr((latent[:, None] - cutpoints) / np.hypot(1, 0.4)).sum(axis=1)
    means = np.bincount(system, score) / np.bincount(system)
    return {
        "items": beside(score[fit.items.index], fit.items, "score_"),
        "groups": beside(means[fit.groups.index], fit.groups),
        "contrasts": beside(differences(means, fit.contrasts), fit.contrasts),
        "raters": beside(severity, fit.workers.loc[range(n_people)], "severity_"),
    }


def pair_study(seed):
    """Raters who prefer the first position compare 16 systems, which suit some prompts better."""
    rng, n_systems, n_raters, n_prompts, n = np.random.default_rng(seed), 16, 20, 25, 400
    strength, by_prompt = rng.normal(0, 0.6, n_systems), rng.normal(0, 0.4, (n_prompts, n_systems))
    first = rng.integers(n_systems, size=n)
    second = (first + rng.integers(1, n_systems, size=n)) % n_systems
    prompt, rater = rng.integers(n_prompts, size=n), rng.integers(n_raters, size=n)
    utility, bias = strength + by_prompt, rng.normal(0.2, 0.3, n_raters)
    latent = rng.normal(utility[prompt, second] - utility[prompt, first] - bias[rater])
    table = pd.DataFrame({"prompt": prompt, "first": first, "second": second, "worker": rater})
    table["label"] = 1 + np.searchsorted([-0.4, 0.4], latent)
    fit = cg.fit_pairs(table, scale=[1, 2, 3], random_seed=seed, **CHAINS)

    # The win probability is for a new prompt and rater, over both orders. A tie is half a win.
    lead, sd = strength[:, None] - strength, np.sqrt(1 + 2 * 0.4**2 + 0.3**2)
    wins = np.mean([ndtr((lead + b + c) / sd) for b in (-0.2, 0.2) for c in (-0.4, 0.4)], axis=0)
    means, pairs = (wins.sum(axis=1) - 0.5) / (n_systems - 1), fit.contrasts
    head_to_head = wins[pairs["group"].astype(int), pairs["other"].astype(int)]
    return {
        "groups": beside(means[fit.groups.index.astype(int)], fit.groups),
        "contrasts": beside(differences(means, pairs), pairs),
        "win probabilities": beside(head_to_head, pairs, "chance_"),
    }


@cache
def repeated(study):
    return [study(seed) for seed in range(STUDIES)]


def coverage(study, table, level=LEVEL):
    """Return the coverage of the intervals, resized to a normal's at ``level``, and its tolerance.

    One study's intervals are dependent, so the standard error comes from between studies.
    """
    truth, lower, upper = np.array([tables[table] for tables in repeated(study)]).T
    factor = ndtri((1 + level) / 2) / ndtri((1 + LEVEL) / 2)
    held = (np.abs(2 * truth - lower - upper) <= factor * (upper - lower)).mean(axis=0)
    return held.mean(), 3.5 * held.std(ddof=1) / STUDIES**0.5


TABLES = [
    *((reference_study, table) for table in ("items", "groups", "contrasts", "raters")),
    *((pair_study, table) for table in ("groups", "contrasts", "win probabilities")),
]


@pytest.mark.parametrize(("study", "table"), TABLES)
def test_the_intervals_hold_their_level(study, table):
    held, tolerance = coverage(study, table)
    assert held == pytest.approx(LEVEL, abs=tolerance)


@pytest.mark.parametrize("level", [0.8, 0.97])
@pytest.mark.parametrize(("study", "table"), TABLES)
def test_intervals_of_another_level_would_fail(study, table, level):
    held, tolerance = coverage(study, table, level)
    assert held != pytest.approx(LEVEL, abs=tolerance)
