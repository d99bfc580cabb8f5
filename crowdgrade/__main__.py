"""The process of the ``crowdgrade`` command, which also runs as ``python -m crowdgrade``."""

import atexit
import gc

from crowdgrade.cli import main


def run() -> None:
    """Run the command, without work that is wasted on a process of a few seconds."""
    # The libraries make half a million objects that live to the end. By default the collector
    # would walk through them many times while they are imported, and again on leaving.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main(prog_name="crowdgrade")


if __name__ == "__main__":
    run()
