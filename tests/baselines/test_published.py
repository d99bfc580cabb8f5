import numpy as np
import pandas as pd
import pytest

from crowdgrade import read_ratings
from crowdgrade.methods.baselines import crowdsvm, minimax_entropy
from crowdgrade.methods.registry import find_method

# Error rates on Web, from Table 1 in the appendix of Chen, Zhang, Lin, Huang and Heng, ICML 2017.
PUBLISHED = {"majority": 0.2693, "ds-em": 0.1574, "minimax-entropy": 0.1040, "crowdsvm": 0.0799}


@pytest.mark.parametrize("name", PUBLISHED)
def test_error_on_web_is_near_the_published_one(name, real_data, monkeypatch):
    # The settings that the searches choose here. Searching would take ten times as long.
    monkeypatch.setattr(crowdsvm, "choose_cost", lambda *_: 0.125)
    monkeypatch.setattr(crowdsvm, "_CHAINS", 1)
    monkeypatch.setattr(minimax_entropy, "choose_strength", lambda *_: 0.25)
    folder = real_data / "crowd" / "web"
    ratings = read_ratings(pd.read_csv(folder / "labels.csv"))
    gold = pd.read_csv(folder / "gold.csv")
    estimate = find_method(name).estimate(
        ratings, np.full(len(ratings.items), -1), np.random.default_rng(0)
    )

    scored = estimate.probabilities[ratings.items.get_indexer(gold["item"])]
    modes = scored == scored.max(axis=1, keepdims=True)
    right = modes[np.arange(len(gold)), ratings.scale.get_indexer(gold["label"])]
    assert 1 - (right / modes.sum(axis=1)).mean() <= PUBLISHED[name] + 0.015
