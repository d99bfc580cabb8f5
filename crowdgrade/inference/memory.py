"""How much memory there is, and giving back what a large fit has finished with."""

import ctypes
import gc
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from crowdgrade.data.ratings import Ratings

LARGE = 300_000  # labels, above which a fit takes shorter rounds and saves memory


def available_memory() -> float:
    """Return the bytes free on this machine, within a container's limit and ``ulimit -v``."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(max(limit - process.memory_info().vms, 0))
    return min(limits)


def release_memory(ratings: Ratings) -> None:
    """Free finished PyMC models, which are cycles, and the holes that allocators hold on to."""
    if len(ratings) <= LARGE:
        return
    gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)
