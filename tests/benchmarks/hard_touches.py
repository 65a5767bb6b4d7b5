"""Measures matching on distorted and poor prints and on small sensors, beside release 0.5.0.

python -m tests.benchmarks.hard_touches DATA [--sealed]

By default it scores live.csv's `test` fingers, which no network of the matcher saw, but which informed
choices. `--sealed` is only for figures to publish. Each release makes its own templates, and a print that it
rejects scores 0. Partitions play no part. Small sensors are imitated by cutting windows out of the prints.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from fpd.evaluation.errors import Trials
from fpd.match.comparison import JOINING_HANDICAP, compare_to_finger
from fpd.match.entry import make_entry, make_query
from fpd.match.joining import join
from fpd.match.patch import cut_patch
from fpd.match.scoring import score
from fpd.match.template import Template
from fpd.match.threshold import threshold
from fpd.registry.impressions import LiveImpressions
from tests.benchmarks.flat_prints import show
from tests.benchmarks.intervals import share, with_interval
from tests.benchmarks.live_prints import by_scanner, load_prints
from tests.benchmarks.match_accuracy import fnmr_at_one_in_1000, impression_numbers, split_enrolment
from tests.benchmarks.two_releases import Worker, release_tree

NEEDED = threshold(1_000)
SIDE_PX = 192
LEVELS = (20, 30, 40, 50)
CARELESS_PX = 25  # the spread of a daily touch round the print's middle
HINTED_PX = ((0, 0), (0, -50), (-50, 0), (50, 0), (0, 50), (0, -50))  # where a person is taken to follow each


def searchable(stored):
    return stored if stored and Template.from_bytes(stored).is_searchable else None


def all_scores(probes, entries):
    """Each stored template against each entry. None scores 0."""
    scores = np.zeros((len(probes), len(entries)))
    present = [place for place, entry in enumerate(entries) if entry]
    for row, probe in zip(scores, probes, strict=True):
        if probe:
            row[present] = score(make_query(Template.from_bytes(probe)).examine(filter(None, entries)))
    return scores


def entries_of(templates):
    return [stored and make_entry(Template.from_bytes(stored)) for stored in templates]


@dataclass
class Comparisons:
    """Every print of one set against every other, as (probes, enrolled)."""

    prints: list
    release: Worker

    @cached_property
    def fingers(self):
        return np.array([one.finger for one in self.prints])

    @cached_property
    def mates(self):
        return (self.fingers[:, None] == self.fingers) & ~np.eye(len(self.prints), dtype=bool)

    @cached_property
    def strangers(self):
        return self.fingers[:, None] != self.fingers

    @cached_property
    def old_templates(self):
        frames = [(one.frame.pixels, one.frame.dpi) for one in self.prints]
        return [searchable(self.release.call("result", frame)[3]) for frame in frames]

    @cached_property
    def templates(self):
        return [one.template.to_bytes() if one.searchable else None for one in self.prints]

    def old_scores(self, wanted):
        scores = np.zeros(wanted.shape)
        scores[wanted] = self.release.call("scores", self.old_templates, self.old_templates, wanted)
        return scores

    @cached_property
    def old(self):
        """Only of mates."""
        return self.old_scores(self.mates)

    @cached_property
    def new(self):
        return all_scores(self.templates, entries_of(self.templates))

    @cached_property
    def upgraded(self):
        """New probes against the templates that the release enrolled."""
        return all_scores(self.templates, entries_of(self.old_templates))

    def under_threshold(self, scores):
        rows, _ = np.nonzero(self.mates)
        return share(list(zip(self.fingers[rows], scores[self.mates] < NEEDED, strict=True)))

    def fnmr(self, scores):
        each_once = np.triu(self.mates | self.strangers)
        trials = Trials(scores[each_once], *(self.fingers[side] for side in np.nonzero(each_once)))
        return with_interval(fnmr_at_one_in_1000(trials.curve()), *trials.interval(fnmr_at_one_in_1000))

    def enrolments(self, stored):
        """Each touch's place, with the places of its finger's enrolled impressions."""
        fit = [bool(one) and Template.from_bytes(one).is_enrollable for one in stored]
        for first in impression_numbers(self.prints):
            enrolled, touched = split_enrolment(self.prints, first)
            for touch in touched:
                yield touch, [place for place in enrolled if fit[place] and self.mates[touch, place]]

    def missed_touches(self, stored, scores, joins):
        outcomes = []
        for touch, places in self.enrolments(stored):
            best = scores[touch, places].max(initial=0)
            if joins and 0 < best < NEEDED:
                impressions = [Template.from_bytes(stored[place]) for place in places]
                best = compare_to_finger(make_query(self.prints[touch].template), impressions, NEEDED)
            outcomes.append((self.fingers[touch], best < NEEDED))
        return share(outcomes)

    def joined_strangers(self):
        """Each touch against each other finger's first three impressions, joined, as a search counts that."""
        groups = [[one for one in self.prints if one.finger == name] for name in sorted(set(self.fingers))]
        groups = [[one for one in group if one.enrollable][:3] for group in groups]
        groups = [group for group in groups if len(group) > 1]
        joined = [join([cut_patch(one.template) for one in group]).query.bare_entry for group in groups]
        scores = all_scores(self.templates, joined) - JOINING_HANDICAP
        return scores[self.fingers[:, None] != [group[0].finger for group in groups]]


def pairs(sets):
    rows = [["Set", "Pairs", "Under 70, 0.5.0", "Now", "Enrolled by 0.5.0", "FNMR, 0.5.0", "Now"]]
    for name, one in sets.items():
        under = map(one.under_threshold, (one.old, one.new, one.upgraded))
        old = one.old + one.old_scores(np.triu(one.strangers))
        rows.append([name, one.mates.sum() // 2, *under, one.fnmr(old), one.fnmr(one.new)])
    return rows


def touches(sets):
    rows = [["Set", "0.5.0", "Now", "Without joining", "Enrolled by 0.5.0"]]
    for name, one in sets.items():
        ways = [
            (one.old_templates, one.old, False),
            (one.templates, one.new, True),
            (one.templates, one.new, False),
            (one.old_templates, one.upgraded, True),
        ]
        rows.append([name, *(one.missed_touches(*way) for way in ways)])
    return rows


def false_matches(whole, small):
    rows = [["Comparisons of two fingers", "Count", *(f"From {level} (allowed)" for level in LEVELS)]]
    for size, sets in (("whole prints", whole), ("windows", small)):
        kinds = {
            size: [one.new[one.strangers] for one in sets.values()],
            f"{size}, enrolled by 0.5.0": [one.upgraded[one.strangers] for one in sets.values()],
            f"{size}, joined": [one.joined_strangers() for one in sets.values()],
        }
        for name, parts in kinds.items():
            scores = np.concatenate(parts)
            cells = [f"{(scores >= s).sum()} ({len(scores) / 10 ** (s / 10):.1f})" for s in LEVELS]
            rows.append([name, f"{len(scores):,}", *cells])
    return rows


def enrol_live(impressions, guided):
    """The templates that a live enrolment takes, if each touch is another of these impressions."""
    taken = LiveImpressions(guided)
    for one in impressions:
        shift = HINTED_PX[len(taken.agreeing)] if taken.hint else (0, 0)
        taken.add(one.as_from_a_module(SIDE_PX, SIDE_PX, shift).probe)
        if len(taken.agreeing) >= taken.needed:
            break
    return [probe.template for probe in taken.agreeing]


def guidance(prints):
    """Of eight impressions, six may be enrolled and two are careless touches, in four turns."""
    rng = np.random.default_rng(0)
    rows = [["Set", "Three in the middle", "Guided", "Mean touches enrolled"]]
    for name, group in by_scanner(prints).items():
        outcomes = {False: [], True: []}
        counts = []
        for finger in sorted({one.finger for one in group}):
            own = [one for one in group if one.finger == finger]
            for turn in range(0, len(own), 2):
                turned = own[turn:] + own[:turn]
                shifts = rng.normal(0, CARELESS_PX, (2, 2))
                daily = [turned[k].as_from_a_module(SIDE_PX, SIDE_PX, shifts[k]) for k in range(2)]
                for guided, missed in outcomes.items():
                    enrolled = enrol_live(turned[2:], guided)
                    # More impressions of everybody raise the threshold.
                    needed = threshold(round(1_000 * max(len(enrolled), 3) / 3))
                    for touch in daily:
                        is_usable = enrolled and touch.searchable
                        best = is_usable and compare_to_finger(make_query(touch.template), enrolled, needed)
                        missed.append((finger, (best or 0) < needed))
                counts.append(len(enrolled))
        rows.append([name, *map(share, outcomes.values()), f"{np.mean(counts):.1f}"])
    return rows


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    sealed: Annotated[bool, typer.Option(help="Score flat.csv's `sealed` split, to publish.")] = False,
):
    cv2.setNumThreads(1)
    prints = load_prints(data, "flat.csv", "sealed") if sealed else load_prints(data, "live.csv", "test")
    windows = [one.as_from_a_module(SIDE_PX, SIDE_PX) for one in prints]
    with Worker(release_tree()) as release:
        whole, small = (
            {name: Comparisons(group, release) for name, group in by_scanner(some).items()}
            for some in (prints, windows)
        )
        show("Pairs of one finger; FNMR is at 0.1% false matches", pairs(whole))
        show(f"Touches missed on {SIDE_PX}×{SIDE_PX} windows, up to three enrolled", touches(small))
        show("The scale of scores", false_matches(whole, small))
    if not sealed:  # those fingers have too few impressions
        show("Careless touches missed on the same windows", guidance(prints))


if __name__ == "__main__":
    typer.run(main)
