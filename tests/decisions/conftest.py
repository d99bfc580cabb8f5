"""A week of an evaluation team: systems answer 80 prompts, before two judges and three people."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg

MERIT = {"old": 0.6, "same": 0.6, "bad": -1.4}
QUICK = {"cores": 1, "progressbar": False}


@pytest.fixture(scope="session")
def week():
    rng = np.random.default_rng(0)
    items = pd.MultiIndex.from_product([MERIT, range(80)], names=["system", "prompt"]).to_frame()
    items = items.set_axis(items["system"] + items["prompt"].astype(str)).rename_axis("item")
    latent = items["system"].map(MERIT) + rng.normal(0, 0.5, 80)[items["prompt"]]
    latent += rng.normal(0, 0.7, len(items))

    def labels(**noises):
        def rate(name):
            seen = np.rint(3 + rng.normal(latent, noises[name])).clip(1, 5).astype(int)
            return items.assign(worker=name, label=seen).reset_index()

        return pd.concat(map(rate, noises), ignore_index=True)

    return SimpleNamespace(
        judges=labels(keen=0.3, fair=0.8),
        people=labels(ann=0.6, bob=0.6, cat=0.6)[["item", "worker", "label", "system", "prompt"]],
        gold=np.rint(3 + latent).clip(1, 5).astype(int),
        items=items,
    )


@pytest.fixture(scope="session", params=["reference", "gold"])
def fits(request, week):
    """The old system with 40 items that people rated, and then the same with two new systems."""
    kind, is_old = request.param, week.judges["system"] == "old"

    def truth(system, prompts):
        chosen = week.items.query("system == @system and prompt in @prompts").index
        people = week.people[week.people["item"].isin(chosen)][["item", "worker", "label"]]
        return {kind: week.gold[chosen] if kind == "gold" else people}

    metadata = {"groups": "system", "prompts": "prompt", "scale": "1..5"}
    first = cg.fit(week.judges[is_old], **truth("old", range(40)), **metadata, **QUICK)
    later = first.update(week.judges[~is_old], **QUICK)
    return SimpleNamespace(kind=kind, first=first, later=later, truth=truth)
