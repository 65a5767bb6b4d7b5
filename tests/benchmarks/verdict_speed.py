"""Times each stage and `fpd classify` beside release 0.5.0, on one core.

python -m tests.benchmarks.verdict_speed DATA

The two take turns, a few frames at a time, so both meet the same load. A frame's time is its median CPU time
over the rounds, so the 99th percentile shows hard frames, and not a busy machine.
"""

import csv
import os
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

from fpd.evaluation.speed import IDENTITY, VERDICT
from sensor.images import read_image
from tests.benchmarks.two_releases import Worker, both_trees

TURN_FRAMES = 10
COMMAND_RUNS = 11


def listed_files(data, scanner, split):
    """Of live.csv, or else SD4's whole prints in the folds that inform no choice."""
    if scanner == "sd4":
        rows = csv.DictReader((data / "sd4.csv").read_text().splitlines())
        chosen = [row for row in rows if row["form"] == "full" and int(row["fold"]) > 2]
    else:
        rows = csv.DictReader((data / "live.csv").read_text().splitlines())
        chosen = [row for row in rows if (row["set"], row["split"]) == (scanner, split)]
    return [(data / row["file"], float(row["dpi"])) for row in chosen]


def stage_ms(workers, frames, templates, rounds):
    """For each worker and stage, each frame's time."""
    seconds = [defaultdict(list) for _ in workers]
    for first in list(range(0, len(frames), TURN_FRAMES)) * rounds:
        for worker, stages in zip(workers, seconds, strict=True):
            turn = worker.call("stage_seconds", frames[first : first + TURN_FRAMES], templates)
            for stage, times in turn.items():
                stages[stage] += times
    return [
        {stage: 1000 * np.median(np.reshape(times, (rounds, -1)), axis=0) for stage, times in stages.items()}
        for stages in seconds
    ]


def command_ms(tree, file, bytecode):
    """The CPU time of a whole `fpd classify`, with its decoder's. Bytecode is kept, as if installed."""
    settings = {"PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-P", "-m", "fpd", "classify", file]
    subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def show(work, old_ms, new_ms):
    print(f"| {work} | {old_ms:.1f} ms | {new_ms:.1f} ms | {old_ms / new_ms:.2f} × |", flush=True)


def main(
    data: Path,
    scanner: str = "crossmatch",
    split: str = "test",
    templates: int = 10_000,
    rounds: int = 3,
    lanes: int = 16,
    command: bool = True,
):
    """SCANNER is a set of live.csv, or sd4. LANES of 8 keeps this checkout's kernels from AVX-512."""
    trees = both_trees()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    files = listed_files(data, scanner, split)
    frames = [(read_image(file, dpi).pixels, dpi) for file, dpi in files]
    with Worker(trees[0]) as old_worker, Worker(trees[1]) as new_worker:
        workers = old_worker, new_worker
        new_worker.call("limit_lanes", lanes)
        usable = [frame for frame in frames if not any(one.call("result", frame)[0] for one in workers)]
        old, new = stage_ms(workers, usable, templates, rounds)
    print(f"{len(usable)} frames of {scanner}; load average {os.getloadavg()[0]:.1f}")
    print("| Work | 0.5.0 | Now | Faster |\n|---|---|---|---|")
    for stage in old:
        show(stage, np.median(old[stage]), np.median(new[stage]))
        if stage in (VERDICT, IDENTITY):
            show(f"{stage}, 99th percentile", np.percentile(old[stage], 99), np.percentile(new[stage], 99))
    if command:
        with tempfile.TemporaryDirectory() as bytecode:
            runs = [[command_ms(tree, files[0][0], bytecode) for tree in trees] for _ in range(COMMAND_RUNS)]
        show("`fpd classify` of one file", *np.median(runs, axis=0))


if __name__ == "__main__":
    typer.run(main)
