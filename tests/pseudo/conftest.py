import warnings

import pytest

from crowdgrade import pseudo


@pytest.fixture(scope="session")
def rank():
    """rank_systems without its warnings; tests read them from ``notes``."""

    def quietly(*args, **kwargs):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            return pseudo.rank_systems(*args, **kwargs)

    return quietly


@pytest.fixture(scope="session")
def collection():
    return pseudo.simulate_runs(8, 6, depth=20, random_seed=1)


@pytest.fixture(scope="session")
def judge():
    """Answer for the documents asked about, with 0 for any that the qrels lack."""

    def answer(documents, qrels):
        return documents.merge(qrels, how="left").fillna({"relevance": 0})

    return answer
