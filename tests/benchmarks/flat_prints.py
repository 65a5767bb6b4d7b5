"""Measures the matcher on flat prints of people that it was not trained on.

python -m tests.benchmarks.flat_prints DATA [--sealed] [--cache FOLDER]

It prints the flat-print tables of docs/matching.md. Work on live.csv's `test` split,
which is the default. `--sealed` is only for a figure to publish: nothing may be changed for its result.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import cv2
import typer

from tests.benchmarks import match_accuracy
from tests.benchmarks.intervals import share
from tests.benchmarks.live_prints import by_scanner, load_prints
from tests.benchmarks.match_accuracy import with_pooled
from training.results.page import markdown


def refusals(prints):
    rows = [["Set", "Fingers", "Prints", "Rejected", "Refused at enrolment"]]
    for name, group in with_pooled(by_scanner(prints)):
        rows.append(
            [
                name,
                len({one.finger for one in group}),
                len(group),
                share([(one.finger, not one.probe.verdict.candidates) for one in group]),
                share([(one.finger, not one.enrollable) for one in group]),
            ]
        )
    return rows


def show(title, table):
    print(f"{title}\n\n{markdown(table)}", flush=True)


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds flat.csv.")],
    sealed: Annotated[bool, typer.Option(help="Score the `sealed` split, to publish.")] = False,
    cache: Annotated[Path | None, typer.Option(help="Keeps the peer's scores between runs.")] = None,
):
    cv2.setNumThreads(1)
    prints = load_prints(data, "flat.csv", "sealed") if sealed else load_prints(data, "live.csv", "test")
    show("Refusals", refusals(prints))
    with tempfile.TemporaryDirectory() as scratch:
        cache = cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        sets = match_accuracy.score_sets(prints, cache)
    show("Pairs; FNMR is at 0.1% false matches", match_accuracy.pair_errors(sets))
    show("Scores of different fingers", match_accuracy.false_matches(sets))
    show("Touches not identified, by the gallery size for the threshold", match_accuracy.missed_touches(sets))
    show("Imitated small windows", match_accuracy.small_windows(prints))


if __name__ == "__main__":
    typer.run(main)
