"""Does each of the command's unusual savings still earn 5% of its CPU time?

    python benchmarks/shortcuts.py labels.csv [options of crowdgrade fit]

Runs the command as it is, and then without each saving in turn. The figures are medians.
"""

import os
import subprocess
import sys
import tempfile

import pandas as pd
from common import print_table

WITHOUT = {
    "nothing": "",
    "threshold": "import gc; gc.set_threshold = id",
    "exit": "import crowdgrade.__main__ as m; m._leave = int",
}
REPEATS = 3


def measure(change: str, arguments: list[str]) -> dict[str, float]:
    script = f"{change}\nfrom crowdgrade.__main__ import run; run()"
    with tempfile.TemporaryDirectory() as out:
        line = [sys.executable, "-c", script, "fit", *arguments, "--out", out]
        _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{line} failed")
    return {"CPU seconds": usage.ru_utime + usage.ru_stime, "peak MB": usage.ru_maxrss / 1000}


if __name__ == "__main__":
    runs = [
        {"without": name, **measure(change, sys.argv[1:])}
        for _ in range(REPEATS)
        for name, change in WITHOUT.items()
    ]
    print_table("The command.", pd.DataFrame(runs).groupby("without").median(), digits=1)
