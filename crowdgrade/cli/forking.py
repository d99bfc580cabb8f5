"""Writing a command's outputs on several cores.

Drawing and formatting are Python, which threads cannot share out. A forked process has the fit
and the imports for free. Only the command forks, since a library cannot know what threads its
host has running, and only on Linux.
"""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any

Jobs = Sequence[Callable[[], Any]]


def side_by_side(jobs: Jobs, cores: int) -> list[Any]:
    """Return the jobs' results in order. They are dealt out in turn, starting with this process.

    A job that is dealt to another process changes nothing in this one.
    """
    hands = min(cores, len(jobs))
    if hands < 2 or sys.platform != "linux":
        return [job() for job in jobs]
    context, results = multiprocessing.get_context("fork"), [None] * len(jobs)
    with ExitStack() as stack:
        answers = []
        for hand in range(1, hands):
            reader, writer = map(stack.enter_context, context.Pipe(duplex=False))
            child = context.Process(target=_work, args=(jobs[hand::hands], reader, writer))
            try:
                child.start()
            except OSError:  # no memory or no process to spare, so its jobs are done here
                pass
            else:
                stack.callback(child.join)
                stack.callback(child.kill)
            writer.close()
            answers.append(reader)
        results[::hands] = [job() for job in jobs[::hands]]
        for hand, reader in enumerate(answers, 1):
            try:
                results[hand::hands] = reader.recv()
            except EOFError:  # it failed, and doing its jobs here will say why
                results[hand::hands] = [job() for job in jobs[hand::hands]]
    return results


def _work(jobs: Jobs, reader: Connection, writer: Connection) -> None:
    reader.close()  # or it would wait for ever on a parent that has been killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    with suppress(BaseException):
        writer.send([job() for job in jobs])
