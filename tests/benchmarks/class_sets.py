"""Measures bin error and penetration beside release 0.5.0, on flat prints that no model learned from.

python -m tests.benchmarks.class_sets DATA [--sealed]

The prints are live.csv's `test` split, or with `--sealed` that of flat.csv, which is only for a figure to
publish. Hard touches are imitated from each print, and paired with the finger's other real prints.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from fpd.evaluation.classes import ClassSetCounts
from fpd.quality.skin import Skin
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import CLASSES
from tests.benchmarks.intervals import share, with_interval
from tests.benchmarks.live_prints import by_scanner, load_prints
from tests.benchmarks.two_releases import Worker, both_trees
from training.hard_touches import PLACINGS, hard_touch
from training.results.page import markdown

HEADING = ["Set", "Release", "Rejected", "Bin error", "… of hard touches", "Penetration"]


def hard_touches(prints):
    rng = np.random.default_rng(0)
    for one in prints:
        skin = Skin(map_ridges(one.frame))
        for place in PLACINGS if skin.has_ridges else ():
            yield one, hard_touch(skin.ridge_map, skin.restored, place(rng), rng)


def cells(prints, hard, worker, setting):
    def classes(frame):
        return set(worker.call("classes", (frame.pixels, frame.dpi), setting)[1])

    filed = {one: found for one in prints if (found := classes(one.frame))}
    sets = np.array([[label in found for label in CLASSES] for found in filed.values()])
    counts = ClassSetCounts.of(sets, [one.finger for one in filed])
    seen = counts.binning()
    low, high = counts.interval()
    hard_misses = [
        (one.finger, found.isdisjoint(filed[mate]))
        for one, frame in hard
        if (found := classes(frame))
        for mate in filed
        if mate.finger == one.finger and mate is not one
    ]
    return [
        f"{len(prints) - len(filed)} of {len(prints)}",
        with_interval(seen.bin_error, low.bin_error, high.bin_error),
        share(hard_misses, digits=2),
        with_interval(seen.penetration, low.penetration, high.penetration, digits=0),
    ]


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds live.csv and flat.csv.")],
    sealed: Annotated[bool, typer.Option(help="Score the `sealed` split, to publish.")] = False,
):
    prints = load_prints(data, "flat.csv", "sealed") if sealed else load_prints(data, "live.csv", "test")
    old_tree, new_tree = both_trees()
    rows = [HEADING]
    with Worker(old_tree) as old, Worker(new_tree) as new:
        releases = [("this", new, None), ("0.5.0", old, None), ("0.5.0, `bin_error = 0.001`", old, 0.001)]
        for name, group in by_scanner(prints).items():
            hard = list(hard_touches(group))
            rows += [
                [name, title, *cells(group, hard, worker, setting)] for title, worker, setting in releases
            ]
    print(markdown(rows))


if __name__ == "__main__":
    typer.run(main)
