import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are other people's and so are not in the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CROWDGRADE_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data: point CROWDGRADE_DATA at a copy")
    return folder
