"""Compiling the kernels, and saying when that is why a fit waits."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache


class _SpareCache(FunctionCache):
    """A cache that a full disk does not turn into a failed fit."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return ``numba.njit`` for a function that frees the GIL, so that chains can be threads.

    It is cached wherever Numba can write. Where it can write nowhere, each process compiles it.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError):  # no folder is writable
            compiled._cache = _SpareCache(function)
        return compiled

    return decorate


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
