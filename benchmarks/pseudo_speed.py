"""Time and peak memory to read and rank TREC-sized runs, beside ir_measures on the same files.

    python benchmarks/pseudo_speed.py [--systems 130] [--topics 50] [--depth 1000]

Each job is a fresh process, timed from its start, imports included. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

RANK = """
from crowdgrade import pseudo
pseudo.rank_systems("runs", {qrels}).systems
"""
IR_MEASURES = """
from pathlib import Path
import ir_measures
evaluator = ir_measures.evaluator([ir_measures.AP], ir_measures.read_trec_qrels("full.qrels"))
for path in Path("runs").iterdir():
    evaluator.calc_aggregate(ir_measures.read_trec_run(str(path)))
"""
COMMAND = ["-m", "crowdgrade"]
JOBS = {
    "`rank_systems`, no judgments": ["-c", RANK.format(qrels=None)],
    "`rank_systems`, 20 judgments a topic": ["-c", RANK.format(qrels="'few.qrels'")],
    "`rank_systems`, depth-100 pool judged": ["-c", RANK.format(qrels="'full.qrels'")],
    "`crowdgrade rank`, writing every file": [*COMMAND, "rank", "runs", "--out", "out"],
    "`crowdgrade suggest`": [*COMMAND, "suggest", "runs", "--qrels", "few.qrels", "--out", "n.csv"],
    "ir_measures, AP, depth-100 pool judged": ["-c", IR_MEASURES],
}


def write_collection(folder: Path, n_systems: int, n_topics: int, depth: int) -> None:
    import pandas as pd

    from crowdgrade import pseudo

    def long_ids(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(doc_id="collection-en-" + table["doc_id"].str.zfill(11))

    runs, qrels = pseudo.simulate_runs(n_systems, n_topics, depth=depth, original=0.1)
    plain = {"sep": " ", "header": False, "index": False, "float_format": "%.6f"}
    (folder / "runs").mkdir()
    pool = set()
    for name, run in runs.items():
        run = run.assign(q0="Q0", rank=run.groupby("query_id").cumcount() + 1, tag=name)
        pool.update(run["doc_id"][run["rank"] <= 100])
        lines = long_ids(run)[["query_id", "q0", "doc_id", "rank", "score", "tag"]]
        lines.to_csv(folder / "runs" / name, **plain)
    qrels = long_ids(qrels[qrels["doc_id"].isin(pool)])
    qrels.insert(1, "iteration", 0)
    qrels.to_csv(folder / "full.qrels", **plain)
    few = qrels.sample(frac=1, random_state=0).groupby("query_id").head(20)
    few.to_csv(folder / "few.qrels", **plain)


def measure(arguments: list[str], folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-W", "ignore", *arguments]
    with tempfile.TemporaryFile() as log:
        job = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(job.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    unit = 1 if sys.platform == "darwin" else 1024
    return (
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * unit / 1e6,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"systems": 130, "topics": 50, "depth": 1000, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child starts with its parent's peak memory, so this process has to stay small.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_collection, folder, size.systems, size.topics, size.depth).result()
        print(f"{size.systems} runs × {size.topics} topics × {size.depth:,} documents, ", end="")
        print(f"fastest of {size.repeats}.\n")
        print("| Job | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
        for name, job in JOBS.items():
            seconds, cpu, peak = min(measure(job, folder) for _ in range(size.repeats))
            print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
