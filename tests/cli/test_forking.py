import multiprocessing
import os
import subprocess
import sys
import time

import pytest

from crowdgrade.cli.forking import head_start, side_by_side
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


def test_a_job_is_done_by_the_process_that_prepared(tmp_path):
    with head_start(lambda: (tmp_path / "ready").write_text(str(os.getpid()))) as hand_over:
        worker = hand_over(os.getpid)()
    assert worker == int((tmp_path / "ready").read_text()) != os.getpid()


def test_a_job_is_done_here_if_the_other_process_has_failed():
    with head_start(refuse) as hand_over:
        assert hand_over(os.getpid)() == os.getpid()
    with head_start(int) as hand_over, pytest.raises(InputError, match="disk is full"):
        hand_over(refuse)()


def test_a_process_that_waits_for_a_job_ends_with_a_parent_that_is_killed():
    code = (
        "import os; from crowdgrade.cli.forking import head_start\n"
        "with head_start(int): os.kill(os.getpid(), 9)"
    )
    # The output stays open, and this waits, for as long as the child lives.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (-9, b"")
