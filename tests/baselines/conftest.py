import numpy as np
import pytest

from crowdgrade.data.ratings import from_codes


@pytest.fixture(scope="session")
def make_ratings():
    """Build ratings from (item, worker, grade) positions."""

    def make(rows, n_grades):
        item, worker, grade = np.array(rows).T
        ids = range(item.max() + 1), range(worker.max() + 1), range(n_grades)
        return from_codes(*ids, (item, worker, grade))

    return make
