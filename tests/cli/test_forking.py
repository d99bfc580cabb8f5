import multiprocessing
import os
import sys
import time

import pytest

from crowdgrade.cli.forking import side_by_side
from crowdgrade.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.mark.parametrize("cores", [1, 2, 3, 9])
def test_results_keep_their_order(cores):
    results = side_by_side([lambda n=n: (n, os.getpid()) for n in range(5)], cores)
    numbers, processes = zip(*results, strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert len(set(processes)) == min(cores, 5)


def refuse():
    raise InputError("The disk is full.")


def test_an_error_in_another_process_is_raised_here(capfd):
    with pytest.raises(InputError, match="disk is full"):
        side_by_side([int, refuse], 2)
    assert capfd.readouterr() == ("", "")


def test_an_error_here_ends_the_others():
    with pytest.raises(InputError):
        side_by_side([refuse, lambda: time.sleep(600)], 2)
    assert not multiprocessing.active_children()
