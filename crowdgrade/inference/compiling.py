"""Saying when the kernels are being compiled."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("crowdgrade")
        if ours and not _CompileNotice.given:
            _CompileNotice.given = True
            print("Compiling the sampler. Later runs load it from a cache.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, once, if a kernel is compiled and not found in Numba's cache."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield
