import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.data import duplicates


@pytest.mark.parametrize("block", [2, 500])
def test_copies_are_found_across_blocks_of_workers(monkeypatch, block):
    monkeypatch.setattr(duplicates, "_BLOCK", block)
    labels = np.random.default_rng(0).integers(5, size=(7, 90))
    labels[6, 1:], labels[3, :80] = labels[0, 1:], labels[2, :80] * (np.arange(80) > 50)
    rows = [(item, worker, label) for (worker, item), label in np.ndenumerate(labels)]
    ratings = cg.read_ratings(pd.DataFrame(rows, columns=["item", "worker", "label"]))
    assert duplicates.near_duplicates(ratings).to_numpy().tolist() == [[0, 6, 90], [6, 0, 90]]
