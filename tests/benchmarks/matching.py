"""Measures the matcher's speed, and what only live.csv can show.

python -m tests.benchmarks.matching DATA [--only PART]... [--cache FOLDER]

The error rates to publish come from tests.benchmarks.flat_prints. live.csv's `test` prints informed choices,
so figures on them are optimistic, but only they hold distorted touches and one finger on two scanners.

The cache keeps the peer's scores. Times are always taken anew, in CPU seconds.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import cv2
import typer

from tests.benchmarks import match_accuracy, match_speed
from tests.benchmarks.live_prints import load_prints
from training.results.page import markdown

PARTS = ("distortion", "scanners", "speed")


def print_error_rates(prints, cache):
    sets = match_accuracy.score_sets(prints, cache)
    print(markdown(match_accuracy.pair_errors(sets)))
    print(markdown(match_accuracy.missed_touches(sets)))


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
    cache: Path | None = None,
):
    if unknown := set(only or ()) - set(PARTS):
        raise typer.BadParameter(f"{', '.join(unknown)}: not one of {', '.join(PARTS)}")
    cv2.setNumThreads(1)
    prints = load_prints(data, "live.csv", "test")
    distorted = [one for one in prints if one.scanner == "fvc2004-db1"]
    with tempfile.TemporaryDirectory() as scratch:
        (cache := cache or Path(scratch)).mkdir(parents=True, exist_ok=True)
        parts = {
            "distortion": lambda: print_error_rates(distorted, cache),
            "scanners": lambda: print(markdown(match_accuracy.across_scanners(prints))),
            "speed": lambda: match_speed.extraction(prints),
        }
        for name in only or PARTS:
            print(f"\n== {name}", flush=True)
            parts[name]()


if __name__ == "__main__":
    typer.run(main)
