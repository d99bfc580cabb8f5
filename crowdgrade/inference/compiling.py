"""Compiling the kernels, and saying when that is why a fit waits."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic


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


@intrinsic
def prefetch(_: Any, table: Any, row: Any) -> Any:
    """In a kernel, start loading both ends of a table's row, which changes no result.

    Labels point all over the workers' tables. Once those outgrow the cache, waiting for each row
    in turn takes three quarters of a pass. The row need not exist.
    """

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        array, number = context.make_array(table)(context, builder, given[0]), ir.IntType(32)
        stride = cgutils.unpack_tuple(builder, array.strides)[0]
        offset = builder.mul(context.cast(builder, given[1], row, types.intp), stride)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[number] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        for end in (offset, builder.add(offset, builder.sub(stride, array.itemsize))):
            address = cgutils.pointer_add(builder, array.data, end, cgutils.voidptr_t)
            builder.call(hint, [address, number(0), number(3), number(1)])  # read, keep, data

    return types.void(table, row), build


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
