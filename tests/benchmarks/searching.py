"""Measures what the index loses against a screen of every template, and how like real prints the fill is.

python -m tests.benchmarks.searching DATA TEMPLATES... [--sealed]

The real fingers are some that the matcher never learned from. Half of each one's impressions are enrolled
among real and synthetic strangers, as images and as mindtct's records, and the others search both ways. A
match is a pair that reaches the gallery's threshold and shares a partition. It is lost if the search misses
it, while release 0.5.0's screen would have shortlisted it.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer

from fpd.evaluation.fill import Fill
from fpd.evaluation.speed import SyntheticGallery
from fpd.match.entry import LISTS, Query, lists_of, make_query
from fpd.match.records import read_record
from fpd.match.scoring import score
from fpd.match.threshold import threshold
from fpd.verdict import CLASSES
from sensor.frame import Frame
from tests.benchmarks.live_prints import load_prints
from training.matcher.mindtct import nbis_record, with_standard_header

WEAK_MARGIN = 30  # above the threshold
LINEAR_SHARE = 1 / 400  # that release 0.5.0 compares in full,
LINEAR_LEAST = 64  # or this many
PLACES = (1, 4, 16, 32)


class Sample(NamedTuple):
    kind: str
    scanner: str
    finger: str
    partitions: tuple
    query: Query


def as_image(one):
    return Sample("image", one.scanner, one.finger, one.probe.verdict.candidates, make_query(one.template))


def samples_of(one):
    if not one.enrollable:
        return []
    (view,) = read_record(with_standard_header(nbis_record(one.frame)))
    return [as_image(one), Sample("record", one.scanner, one.finger, CLASSES, make_query(view.template))]


def load(data, sealed):
    """The samples to enrol, and those to search with."""
    fingers = defaultdict(list)
    for one in load_prints(data, "flat.csv", "sealed") if sealed else load_prints(data, "live.csv", "test"):
        fingers[one.scanner, one.finger].append(one)
    enrolled, probes = [], []
    for prints in fingers.values():
        half = len(prints) // 2
        enrolled += [sample for one in prints[:half] for sample in samples_of(one)]
        probes += [sample for one in prints[half : 2 * half] for sample in samples_of(one)]
    return enrolled, probes


def load_rivals(data):
    """The flat training prints, and their mirror images as further fingers."""
    prints = load_prints(data, "live.csv", "train") + load_prints(data, "flat.csv", "train")
    mirrored = [
        replace(one, finger=f"{one.finger}, mirrored", frame=Frame(one.frame.pixels[:, ::-1], one.frame.dpi))
        for one in prints
    ]
    return [as_image(one) for one in prints + mirrored if one.enrollable]


def compare_spread(enrolled, rivals):
    """The enrolled images search one print of each rival finger, and as many of the fill."""
    probes = [one for one in enrolled if one.kind == "image"]
    real = list({one.finger: one.query.entry for one in rivals}.values())
    read = np.concatenate([one.query.lists(8).ravel() for one in probes])
    for name, entries in [("real", real), ("fill", [entry for _, _, entry in Fill(len(real))])]:
        counts = np.bincount(np.concatenate([lists_of(entry) for entry in entries]), minlength=LISTS)
        crowding = counts[read].mean() / counts.mean()
        rival = np.median([one.query.screen(entries).max() for one in probes])
        print(
            f"{name}: {len(entries)} templates of {counts.sum() / len(entries):.0f} minutiae use"
            f" {np.count_nonzero(counts)} lists; those that are read are {crowding:.2f} times the mean;"
            f" the best stranger's screen is {rival:.0f}"
        )


def search(gallery, query, partitions, thorough):
    """The ids of the hits, those with the most votes in order, and the number searched."""
    nominated = []

    def read(ids):
        nominated.extend(ids)
        return gallery.entries(ids)

    with gallery.index.searching(query, partitions, thorough=thorough) as finish:
        found = finish(read)
    return {hit.template_id for hit in found.hits}, nominated, found.searched


def found_by_linear_screen(gallery, enrolled, misses):
    """`misses` are of a query, its partitions, the number searched and the mate's entry."""
    promises = [query.screen([entry])[0] for query, _, _, entry in misses]
    ahead = np.zeros(len(misses), int)
    real = [(0, one.partitions, one.query.entry) for one in enrolled]
    strangers = iter(gallery.fill)
    batch = real
    while batch and misses:
        for place, (query, partitions, _, _) in enumerate(misses):
            entries = [entry for _, filed, entry in batch if not set(partitions).isdisjoint(filed)]
            ahead[place] += np.count_nonzero(query.screen(entries) > promises[place])
        batch = list(islice(strangers, 2000))
    return ahead < [max(LINEAR_LEAST, LINEAR_SHARE * searched) for _, _, searched, _ in misses]


def measure(gallery, enrolled, probes, thorough):
    needed = threshold(len(gallery))
    held = {~place: one for place, one in enumerate(enrolled) if ~place in gallery.index}
    matches, places, misses, missed_rows = Counter(), [], [], []
    for probe in probes:
        partitions = CLASSES if thorough else probe.partitions
        own = {id: one for id, one in held.items() if one.finger == probe.finger}
        entries = gallery.entries(list(own))
        scores = dict(zip(own, score(probe.query.examine(entries.values())), strict=True)) if own else {}
        mates = [id for id in own if scores[id] >= needed and set(own[id].partitions) & set(partitions)]
        if not mates:
            continue
        hits, nominated, searched = search(gallery, probe.query, partitions, thorough)
        for id in mates:
            rows = ["all", f"{probe.kind} to {own[id].kind}"]
            if scores[id] < needed + WEAK_MARGIN:
                rows.append("weak")
            matches.update(rows)
            ahead = nominated[: nominated.index(id)] if id in nominated else None
            places.append(np.inf if ahead is None else len(set(ahead) - set(own)))
            if id not in hits:
                misses.append((probe.query, partitions, searched, entries[id]))
                missed_rows.append(rows)
        matches["fingers"] += 1
        matches["fingers missed"] += hits.isdisjoint(mates)
    was_found = found_by_linear_screen(gallery, held.values(), misses)
    missed = Counter(row for rows in missed_rows for row in rows)
    lost = Counter(row for rows, found in zip(missed_rows, was_found, strict=True) if found for row in rows)
    print(f"\n{len(gallery):,} templates, {'duplicate check' if thorough else 'identification'}:")
    print(
        f"  {matches.pop('fingers missed')} of {matches.pop('fingers')} touches found none of their matches"
    )
    for row, count in sorted(matches.items()):
        print(f"  {row}: {count} matches, {missed[row]} missed, {lost[row]} lost ({lost[row] / count:.2%})")
    rates = (f"{place}: {np.mean(np.array(places) < place):.1%}" for place in PLACES)
    print("  among the best by votes,", ", ".join(rates), flush=True)


def main(
    data: Path,
    templates: list[int],
    sealed: Annotated[bool, typer.Option(help="Use the `sealed` prints, to publish.")] = False,
):
    cv2.setNumThreads(1)
    enrolled, probes = load(data, sealed)
    rivals = load_rivals(data)
    compare_spread(enrolled, rivals)
    enrolled += rivals
    for size in templates:
        gallery = SyntheticGallery(size, [(one.partitions, one.query.entry) for one in enrolled])
        measure(gallery, enrolled, probes, thorough=False)
        measure(gallery, enrolled, probes, thorough=True)
        print("\nWithout the records, where a search does less:", end="")
        for place, one in enumerate(enrolled):
            if one.kind == "record":
                gallery.index.remove(~place)
        measure(gallery, enrolled, [one for one in probes if one.kind == "image"], thorough=False)


if __name__ == "__main__":
    typer.run(main)
