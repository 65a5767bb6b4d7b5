"""Counts the right answers to each kind of imitated frame, beside release 0.5.0.

python -m tests.benchmarks.rejections DATA [--seed N]

The frames are made from live.csv, flat.csv's `train` split and SD4's whole prints. No model was fitted to
them, but the checks' thresholds were chosen on other draws from the same prints.
"""

import csv
from pathlib import Path

import numpy as np
import typer

from fpd.ridges.ridge_map import at_500_dpi, map_ridges
from sensor.frame import Frame
from sensor.images import read_image
from tests.benchmarks.live_prints import load_prints
from tests.benchmarks.two_releases import Worker, both_trees
from tests.quality import imitations
from training.results.page import markdown

EACH = 100
GOOD_QUALITY = 0.58
GOOD_CELLS = 900


def used(reason, *_):
    return reason is None


def rejected(reason, *_):
    return reason is not None


def several(reason, *_):
    return reason == "several_fingers"


def has_ridges(reason, *_):
    return reason not in ("not_a_fingerprint", "no_finger", "scrambled", "wrong_resolution")


def classified_or_named(reason, classes, true_class):
    return reason == "wrong_resolution" or (reason is None and true_class in classes)


def good(frames, rng):
    maps = (map_ridges(frames[index]) for index in rng.permutation(len(frames))[: 4 * EACH])
    return [one.image for one in maps if one.quality > GOOD_QUALITY and one.flow.mask.sum() > GOOD_CELLS][
        :EACH
    ]


def kinds(flat, rolled, rng):
    """Each has a name, the right answer in words and as a test, and its frames."""
    clear = good(flat, rng)
    cards = good(rolled, rng)

    def made(imitate):
        return [imitate(pixels, rng) for pixels in clear]

    for name in "speckled", "grainy", "dry", "wet":
        yield f"{name.title()} prints", "used", used, made(getattr(imitations, name))
    slivers = [imitations.with_a_sliver(one, cards[number - 1], rng) for number, one in enumerate(cards)]
    yield "Rolled, with a sliver of the next finger", "used", used, slivers
    yield "A strip of sharp ridges", "used, or too small", has_ridges, made(imitations.strip)
    slaps = [imitations.slap(clear[start : start + 4], rng) for start in range(0, len(clear) - 3, 4)]
    yield "Four fingers on a card", "`several_fingers`", several, slaps
    for name in "wrong_row_length", "lost_bytes", "shuffled_packets", "shuffled_blocks", "swapped_nibbles":
        yield (
            f"Uploads with {name.replace('_', ' ')}",
            "rejected",
            rejected,
            made(getattr(imitations, f"with_{name}")),
        )
    non_prints = imitations.memory_dump, imitations.noise, imitations.writing, imitations.pattern
    drawn = [draw(rng) for draw in non_prints for _ in range(EACH)]
    yield "Memory dumps, noise, writing and patterns", "rejected", rejected, drawn


def main(data: Path, seed: int = 2):
    rng = np.random.default_rng(seed)
    splits = ("live.csv", "train"), ("live.csv", "test"), ("flat.csv", "train")
    flat = [one.frame for split in splits for one in load_prints(data, *split)]
    listed = csv.DictReader((data / "sd4.csv").read_text().splitlines())
    rolled = [read_image(data / row["file"], float(row["dpi"])) for row in listed if row["form"] == "full"]
    old_tree, new_tree = both_trees()
    rows = [["Frames", "Right answer", "Of", "This release", "0.5.0"]]
    with Worker(old_tree) as old, Worker(new_tree) as new:

        def add(name, answer, is_right, frames, truths=None):
            cases = list(zip(frames, truths or frames, strict=True))
            counts = [
                sum(
                    is_right(*worker.call("classes", (frame.pixels, frame.dpi)), truth)
                    for frame, truth in cases
                )
                for worker in (new, old)
            ]
            rows.append([name, answer, len(cases), *counts])

        add("Real flat prints", "used", used, flat)
        add("Real rolled prints", "used", used, rolled)
        for name, answer, is_right, images in kinds(flat, rolled, rng):
            add(name, answer, is_right, [Frame(pixels) for pixels in images])
        whole = [at_500_dpi(frame) for frame in [*flat, *rolled][seed % 8 :: 8]]
        labels = [new.call("classes", (pixels, 500))[1][:1] for pixels in whole]
        halved = [Frame(imitations.scaled(pixels, 0.5)) for pixels in whole]
        add(
            "250 dpi, taken for 500",
            "its class is kept, or `wrong_resolution`",
            classified_or_named,
            halved,
            labels,
        )
    print(markdown(rows))


if __name__ == "__main__":
    typer.run(main)
