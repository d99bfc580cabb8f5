"""The process of the ``crowdgrade`` command, which also runs as ``python -m crowdgrade``."""

import atexit
import gc
import os
import sys

from crowdgrade.cli import main


def run() -> None:
    """Run the command, without work that is wasted on a process of a few seconds.

    The libraries make most of a million objects that live to the end. By default the collector
    would walk through them many times, and Python would free them one by one on leaving. Each of
    these is over a tenth of a small fit's CPU time (``benchmarks/shortcuts.py``).
    """
    gc.set_threshold(1_000_000)
    atexit.register(_leave)  # before the libraries register theirs, so that it runs after them
    try:
        main(prog_name="crowdgrade")
    except BaseException as ending:
        if not isinstance(ending, SystemExit) or ending.code:
            atexit.unregister(_leave)
        raise


def _leave() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(0)


if __name__ == "__main__":
    run()
