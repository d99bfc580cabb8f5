"""Writing a command's outputs on several cores.

Drawing and formatting are Python, which threads cannot share out. A forked process has the fit
and the imports for free. Only the command forks, since a library cannot know what threads its
host has running, and only on Linux.
"""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

Job = Callable[[], Any]


def side_by_side(jobs: Sequence[Job], cores: int) -> list[Any]:
    """Return the jobs' results in order. They are dealt out in turn, starting with this process.

    A job that is dealt to another process changes nothing in this one.
    """
    hands, results = min(cores, len(jobs)) or 1, [None] * len(jobs)

    def play(hand: int, _: Connection | None = None) -> list[Any]:
        return [job() for job in jobs[hand::hands]]

    with ExitStack() as stack:
        pipes = [stack.enter_context(_forked(partial(play, hand))) for hand in range(1, hands)]
        results[::hands] = play(0)
        for hand, pipe in enumerate(pipes, 1):
            results[hand::hands] = _answer(pipe, partial(play, hand))
    return results


@contextmanager
def head_start(prepare: Job) -> Iterator[Callable[[Job], Job]]:
    """Have another process ``prepare`` for one job that is not yet known, on a core that is idle.

    Yields a function that hands the job over, as a pickle, and returns a way to wait for it.
    """

    def work(pipe: Connection) -> Any:
        prepare()
        return pipe.recv()()

    def hand_over(job: Job) -> Job:
        with suppress(OSError):
            pipe.send(job)
        return partial(_answer, pipe, job)

    with _forked(work) as pipe:
        yield hand_over


@contextmanager
def _forked(work: Callable[[Any], Any]) -> Iterator[Any]:
    """Yield a pipe that brings what ``work`` returns in another process, or else is closed."""
    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, multiprocessing.Pipe())
        if sys.platform == "linux":
            context = multiprocessing.get_context("fork")
            child = context.Process(target=_serve, args=(work, ours, theirs))
            with suppress(OSError):  # no memory or no process to spare
                child.start()
                stack.callback(child.join)
                stack.callback(child.kill)
        theirs.close()
        yield ours


def _serve(work: Callable[[Any], Any], parents: Connection, own: Connection) -> None:
    parents.close()  # or it would wait for ever on a parent that has been killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    with suppress(BaseException):
        own.send(work(own))


def _answer(pipe: Connection, job: Job) -> Any:
    with suppress(EOFError, OSError):
        return pipe.recv()
    return job()  # it failed or never began, and doing it here will say why
