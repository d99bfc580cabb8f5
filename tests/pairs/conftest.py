import numpy as np
import pandas as pd
import pytest


def _verdicts(
    strengths, n, seed=0, *, raters=30, prompts=40, interaction=0.0, favour=0.0, bias=0.0
):
    """Simulate verdicts. ``interaction`` is the SD of prompt × system and rater × system."""
    rng, strengths = np.random.default_rng(seed), np.asarray(strengths, float)
    first = rng.integers(len(strengths), size=n)
    second = (first + rng.integers(1, len(strengths), size=n)) % len(strengths)
    prompt, worker = rng.integers(prompts, size=n), rng.integers(raters, size=n)
    by_prompt, by_rater = (
        rng.normal(0, interaction, (k, len(strengths))) for k in (prompts, raters)
    )
    merit = strengths + favour + by_prompt[prompt] + by_rater[worker]
    seen = merit[range(n), second] - merit[range(n), first] - bias + rng.standard_normal(n)
    names = np.array([f"s{k}" for k in range(len(strengths))])
    table = {"prompt": prompt, "first": names[first], "second": names[second], "worker": worker}
    return pd.DataFrame(table).assign(label=1 + (seen > -0.4) * 1 + (seen > 0.4))


@pytest.fixture(scope="session")
def verdicts():
    return _verdicts
