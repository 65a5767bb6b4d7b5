"""Measures standard records beside release 0.5.0: what fpd misses, what bozorth3 misses, and the scale.

python -m tests.benchmarks.records DATA [--sealed] [--only PART]...

Without --sealed it takes live.csv's `test` prints, which trained nothing but informed choices. Prints are
compared within their scanner. One that a release rejects counts as a miss of that release.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from fpd.match.entry import make_entry, make_query
from fpd.match.records import FingerView, read_record, write_record
from fpd.match.scoring import score
from fpd.match.threshold import threshold
from tests.benchmarks.intervals import share
from tests.benchmarks.live_prints import load_prints
from tests.benchmarks.two_releases import Worker, both_trees
from training.matcher.makers import MAKERS, Extractions
from training.matcher.mindtct import for_bozorth3, nbis_record, with_standard_header
from training.matcher.trials import mates, same_scanner, some, strangers
from training.results.page import markdown

LEVELS = (20, 30, 40, 50)
NEEDED = threshold(1_000)
PEER_STRANGERS = 6_000  # pairs that set bozorth3's threshold
PEER_FALSE_MATCH_RATE = 0.001


@dataclass
class Sample:
    """The prints in every form. A template or an export is None where the print was rejected."""

    prints: list
    old: Worker
    new: Worker

    def templates(self, release):
        return [release.call("result", (one.frame.pixels, one.frame.dpi))[-1] for one in self.prints]

    @cached_property
    def old_templates(self):
        return self.templates(self.old)

    @cached_property
    def new_templates(self):
        return self.templates(self.new)

    @cached_property
    def nists(self):
        return [with_standard_header(nbis_record(one.frame)) for one in self.prints]

    @cached_property
    def same(self):
        return mates(self.prints) & same_scanner(self.prints)

    @cached_property
    def different(self):
        """Each pair once, since the two ways round succeed and fail together."""
        return np.triu(strangers(self.prints) & same_scanner(self.prints))

    def missed(self, pairs, misses):
        """The share of all pairs, and that of the worst scanner."""
        firsts = [self.prints[place] for place in np.nonzero(pairs)[0]]
        scanners = np.array([one.scanner for one in firsts])
        rate, worst = max((misses[scanners == name].mean(), name) for name in np.unique(scanners))
        return share(list(zip((one.finger for one in firsts), misses, strict=True))), f"{rate:.1%} {worst}"


def template_in(record):
    return read_record(record)[0].template


def our_misses(sample, data):
    def forms(release, images):
        exports = release.call("exported", images)
        return {
            "Two images": (images, images),
            "Image, mindtct's record": (images, sample.nists),
            "Two of mindtct's": (sample.nists, sample.nists),
            "Image, fpd's export": (images, exports),
            "Two exports": (exports, exports),
        }

    def cells(release, sides):
        return sample.missed(sample.same, release.call("scores", *sides, sample.same) < NEEDED)

    old = forms(sample.old, sample.old_templates)
    new = forms(sample.new, sample.new_templates)
    rows = [[f"Under {NEEDED:.0f}", "0.5.0", "Worst scanner", "Now", "Worst scanner"]]
    rows += [[name, *cells(sample.old, old[name]), *cells(sample.new, new[name])] for name in old]
    for name, exporter in (("0.5.0's export", sample.old), ("export of 0.5.0's template", sample.new)):
        sides = sample.new_templates, exporter.call("exported", sample.old_templates)
        rows.append([f"Image, {name}", "", "", *cells(sample.new, sides)])
    print(markdown(rows))
    secugen(sample, data)


def secugen(sample, data):
    """A real extractor that nothing was trained on. Its records fit none of our images."""
    files = sorted((data / "formats" / "templates" / "fvc2002-db1").glob("*.iso"))
    records = [file.read_bytes() for file in files]
    fingers = np.array([file.name.partition("_")[0] for file in files])
    same = (fingers[:, None] == fingers) & ~np.eye(len(files), dtype=bool)
    different = np.triu(fingers[:, None] != fingers)
    for name, release in (("0.5.0", sample.old), ("now", sample.new)):
        misses = release.call("scores", records, records, same) < NEEDED
        missed = share(list(zip(fingers[np.nonzero(same)[0]], misses, strict=True)))
        reached = found(release.call("scores", records, records, different))
        print(f"Two of SecuGen's, {name}: {missed} missed. Strangers from {LEVELS}: {reached}")
    print(f"The scale allows {allowed(different.sum())}.")


def from_left_to_right(record):
    template = template_in(record)
    return write_record([FingerView(0, replace(template, minutiae=np.sort(template.minutiae, order="x")))])


def peer_misses(sample, data):
    """mindtct's minutiae of one impression, against each kind of record of another."""
    old_exports = sample.old.call("exported", sample.old_templates)
    kinds = {
        "mindtct's own": sample.nists,
        "0.5.0's export": old_exports,
        "0.5.0's export, sorted by its reader": [one and from_left_to_right(one) for one in old_exports],
        "Export of 0.5.0's template": sample.new.call("exported", sample.old_templates),
        "Export now": sample.new.call("exported", sample.new_templates),
    }
    same = np.triu(sample.same)
    different = some(sample.different, PEER_STRANGERS, np.random.default_rng(0))
    probes = list(map(for_bozorth3, sample.nists))

    def scores(enrolled, pairs):
        return np.array([probes[a].compare(enrolled[b]) if enrolled[b] else 0 for a, b in np.argwhere(pairs)])

    rows = [["Record", "Missed by bozorth3 at 0.1% false matches", "Worst scanner", "Scores above"]]
    for name, records in kinds.items():
        enrolled = [record and for_bozorth3(record) for record in records]
        bar = np.quantile(scores(enrolled, different), 1 - PEER_FALSE_MATCH_RATE, method="higher")
        rows.append([name, *sample.missed(same, scores(enrolled, same) <= bar), int(bar)])
    print(markdown(rows))


def found(scores):
    return [int((scores >= level).sum()) for level in LEVELS]


def allowed(pairs):
    return [round(float(pairs) / 10 ** (level / 10), 1) for level in LEVELS]


def scores_of(queries, entries, wanted):
    """In the order of `np.nonzero`."""
    rows = [
        query.examine(entries[place] for place in np.flatnonzero(partners))
        for query, partners in zip(queries, wanted, strict=True)
        if partners.any()
    ]
    return score(np.concatenate(rows))


def scale(sample, data):
    """Whether a score means the same for every kind of record. No print is left out."""
    extractions = [
        Extractions(one.scanner, one.finger, one.template, template_in(record))
        for one, record in zip(sample.prints, sample.nists, strict=True)
    ]

    def ready(templates):
        return list(map(make_query, templates)), list(map(make_entry, templates))

    images = ready([one.ours for one in extractions])
    rng = np.random.default_rng(0)
    rows = [["Records", "Pair", *(f"Strangers from {level}" for level in LEVELS), f"Under {NEEDED:.0f}"]]
    rows.append(["allowed", f"{sample.different.sum():,}", *allowed(sample.different.sum()), ""])
    for maker in MAKERS:
        records = ready([maker(one, rng) for one in extractions])
        pairs = {
            "image-record": (images, records),
            "record-image": (records, images),
            "two": (records, records),
        }
        for name, ((queries, _), (_, entries)) in pairs.items():
            missed, _ = sample.missed(sample.same, scores_of(queries, entries, sample.same) < NEEDED)
            rows.append([maker.__name__, name, *found(scores_of(queries, entries, sample.different)), missed])
    print(markdown(rows))


PARTS = {"misses": our_misses, "bozorth3": peer_misses, "scale": scale}


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
    sealed: Annotated[bool, typer.Option(help="Measure on the `sealed` prints, to publish.")] = False,
):
    if unknown := set(only or ()) - set(PARTS):
        raise typer.BadParameter(f"{', '.join(unknown)}: not one of {', '.join(PARTS)}")
    cv2.setNumThreads(1)
    prints = load_prints(data, "flat.csv", "sealed") if sealed else load_prints(data, "live.csv", "test")
    old_tree, new_tree = both_trees()
    with Worker(old_tree) as old, Worker(new_tree) as new:
        sample = Sample(prints, old, new)
        print(
            f"{len({one.finger for one in prints})} fingers, {sample.same.sum() // 2:,} pairs of one finger"
        )
        for name in only or PARTS:
            print(f"\n== {name}", flush=True)
            PARTS[name](sample, data)


if __name__ == "__main__":
    typer.run(main)
