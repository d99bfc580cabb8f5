"""Where the time of one ``crowdgrade fit`` goes. Takes that command's arguments.

python benchmarks/stages.py labels.csv --out out
"""

import gc
import os
import sys
import time
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

STAGES = {
    "Reading": "crowdgrade:read_ratings",
    "Loading the kernels, and the panel's pilot": "crowdgrade.methods.variants:find_panel",
    "Sampling and diagnosis": "crowdgrade.inference.crowd_sampler:sample_crowd_model",
    "The model of the true grade": "crowdgrade.methods.bayesian:Bayesian.finish",
    "Tables, report and files": "crowdgrade.cli.grading:write_fit",
}
spent: dict[str, list[float]] = {}


def clocks() -> tuple[float, float]:
    return time.perf_counter(), sum(os.times()[:4])


def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        before, result = clocks(), function(*args, **kwargs)
        spent[stage] = [now - then for now, then in zip(clocks(), before, strict=True)]
        return result

    return wrapper


def instrument() -> None:
    for stage, target in STAGES.items():
        owner, name = target.rsplit("." if "." in target.split(":")[1] else ":", 1)
        setattr(resolve_name(owner), name, timed(stage, resolve_name(target)))
    resolve_name("crowdgrade.api")


def main() -> None:
    gc.set_threshold(1_000_000)  # as the command does
    timed("Imports, but for Matplotlib", instrument)()
    resolve_name("crowdgrade.cli:main")(["fit", *sys.argv[1:]], standalone_mode=False)


if __name__ == "__main__":
    timed("In all", main)()
    total = spent.pop("In all")
    rest = [whole - sum(row[i] for row in spent.values()) for i, whole in enumerate(total)]
    print("\n| Stage | seconds | CPU seconds |\n|---|---|---|")
    for stage, (wall, cpu) in (spent | {"The rest": rest, "In all": total}).items():
        print(f"| {stage} | {wall:.2f} | {cpu:.2f} |")
