"""Running any sampler's chains as jobs, with progress bars in a terminal or a notebook."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_PAUSE = 0.2  # seconds between a notebook's frames
_POLL = 0.1  # seconds between looks at the jobs


@dataclass
class Watch:
    """Lets a caller in the same process follow a job, and stop it."""

    draws: int = 0
    stopped: bool = False


def gather(
    executor: Executor, bar: Progress, jobs: Sequence[Callable[[Watch], Any]], length: int
) -> list[Any]:
    """Return the jobs' results in order. An error or Ctrl-C stops those in this process at their
    next draw, and cancels any that have not begun elsewhere."""
    title = "Sampling for longer" if bar.tasks else f"Sampling {len(jobs)} chains"
    task = bar.add_task(title, total=len(jobs) * length)
    watches, futures = [Watch() for _ in jobs], []
    results: list[Any] = []
    try:
        for job, watch in zip(jobs, watches, strict=True):
            futures.append(executor.submit(partial(job, watch)))
        while len(results) < len(jobs):
            waiting = futures[len(results)]
            with suppress(TimeoutError):
                waiting.exception(_POLL)
            if waiting.done():
                watches[len(results)].draws = length  # another process counted on a copy
                results.append(waiting.result())
            bar.update(task, completed=sum(watch.draws for watch in watches))
    finally:
        for watch in watches:
            watch.stopped = True
        for future in futures:
            future.cancel()
    return results


@contextmanager
def progress_bars(shown: bool) -> Iterator[Progress]:
    """Yield a display. Call its ``add_task`` for each bar, and its ``update`` at any rate."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    if not shown:
        yield Progress(*columns, console=console, disable=True)
        return
    with (_InNotebook if console.is_jupyter else Progress)(*columns, console=console) as bars:
        yield bars


class _InNotebook(Progress):
    """Redraws one output of the cell. Rich's own way to do that needs ipywidgets."""

    def start(self) -> None:
        from IPython.display import display

        self.output, self.drawn = display(self, display_id=True), 0.0

    def update(self, *args: Any, **options: Any) -> None:
        super().update(*args, **options)
        if time.monotonic() > self.drawn + _PAUSE:
            self.refresh()

    def refresh(self) -> None:
        self.output.update(self)
        self.drawn = time.monotonic()

    def stop(self) -> None:
        self.refresh()
