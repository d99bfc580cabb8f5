import numpy as np
import pytest

from crowdgrade.data.ratings import from_codes, keep_labels, vote_counts


@pytest.fixture
def ratings():
    codes = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 2, 2, 0]])
    return from_codes(["a", "b"], ["ann", "bob"], ["poor", "fair", "good"], codes, ["A note."])


def test_labels_are_sorted_by_item_worker_and_grade(ratings):
    table = ratings.to_frame()
    assert table.to_numpy().tolist() == [
        ["a", "ann", "poor"],
        ["a", "ann", "good"],
        ["a", "bob", "good"],
        ["b", "ann", "poor"],
    ]
    assert table["label"].max() == "good"


def test_repr_gives_counts_scale_and_notes(ratings):
    assert repr(ratings).splitlines() == [
        "4 labels on 2 items from 2 workers",
        "Scale: poor < fair < good",
        "A note.",
    ]


def test_vote_counts(ratings):
    assert vote_counts(ratings).tolist() == [[1, 0, 2], [1, 0, 0]]


def test_an_item_with_no_labels_left_keeps_its_place(ratings):
    kept = keep_labels(ratings, ratings.item_codes == 1)
    assert vote_counts(kept).tolist() == [[0, 0, 0], [1, 0, 0]]
    assert kept.workers.equals(ratings.workers)
