"""Tables of the matcher's error rates, beside the peer's. Prints are compared only within their own set."""

import zlib
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fpd.evaluation.errors import Curve, Trials
from fpd.match.entry import make_query
from fpd.match.index import Index
from fpd.match.scoring import score
from fpd.match.threshold import threshold
from fpd.verdict import CLASSES
from tests.benchmarks import peer
from tests.benchmarks.intervals import share, with_interval
from tests.benchmarks.live_prints import LivePrint, by_scanner

MOST_ENROLLED = 3  # impressions of a finger, as `fpd enroll` asks for
SMALL_GALLERY, LARGE_GALLERY = 1_000, 100_000  # templates; they only set the threshold
MODULE_SIZE_PX = 256, 288  # hard_touches.py measures the smaller modules
SCORE_LEVELS = (20, 30, 40, 50)


class ScoredSet(NamedTuple):
    """Every pair of one scanner's prints, in the order of `combinations`. No print is left out."""

    prints: list[LivePrint]
    fingers: np.ndarray  # (pairs, 2)
    ours: np.ndarray
    peers: np.ndarray

    @property
    def different(self):
        return np.not_equal(*self.fingers.T)


class Best(NamedTuple):
    """A search's highest scores."""

    own_finger: float
    other_finger: float


def our_scores(prints):
    entries = [one.entry for one in prints]
    return np.concatenate(
        [score(make_query(one.template).examine(entries[place + 1 :])) for place, one in enumerate(prints)]
    )


def peer_scores(prints, cache):
    images = [peer.as_png(one.frame) for one in prints]
    file = cache / f"peer-{prints[0].scanner}-{zlib.crc32(b''.join(images)):08x}.npy"
    if not file.exists():
        templates = [peer.extract(image) for image in images]
        np.save(file, [one.compare(other) for one, other in combinations(templates, 2)])
    return np.load(file)


def score_sets(prints, cache):
    sets = {}
    for name, group in by_scanner(prints).items():
        fingers = np.array([(one.finger, other.finger) for one, other in combinations(group, 2)])
        sets[name] = ScoredSet(group, fingers, our_scores(group), peer_scores(group, cache))
    return sets


def with_pooled(results):
    """Each set's name and list of results, and then all of the lists joined."""
    yield from results.items()
    if len(results) > 1:
        yield "pooled", [result for some in results.values() for result in some]


def fnmr_at_one_in_1000(curve):
    return curve.fnmr_at(0.001)


def pair_errors(sets):
    rows = [["Set", "Pairs of one finger", "FNMR", "NIST's", "EER", "NIST's"]]
    for name, parts in with_pooled({name: [scored] for name, scored in sets.items()}):
        fingers = np.concatenate([part.fingers for part in parts])
        ours = Trials(np.concatenate([part.ours for part in parts]), *fingers.T)
        peers = Trials(np.concatenate([part.peers for part in parts]), *fingers.T)
        cells = [
            with_interval(rate(trials.curve()), *trials.interval(rate))
            for rate in (fnmr_at_one_in_1000, Curve.equal_error_rate)
            for trials in (ours, peers)
        ]
        rows.append([name, ours.mates, *cells])
    return rows


def false_matches(sets):
    """Checks the scale: a score of S should be reached by at most 1 in 10^(S/10) pairs of two fingers."""
    rows = [["Set", "Pairs of two fingers", *(f"From {level} (allowed)" for level in SCORE_LEVELS)]]
    for name, found in with_pooled({name: scored.ours[scored.different] for name, scored in sets.items()}):
        scores = np.array(found)
        cells = [
            f"{(scores >= level).sum()} ({len(scores) / 10 ** (level / 10):.1f})" for level in SCORE_LEVELS
        ]
        rows.append([name, f"{len(scores):,}", *cells])
    return rows


def impression_numbers(prints):
    return range(1, max(one.impression for one in prints) + 1)


def split_enrolment(prints, first):
    """The places of the prints to enrol, and of those to search with.

    Up to three impressions of each finger are enrolled, from number `first` on, and at least one is left.
    """
    impressions = len(impression_numbers(prints))
    count = min(MOST_ENROLLED, impressions - 1)
    chosen = [(one.impression - first) % impressions < count for one in prints]
    enrolled = [place for place in range(len(prints)) if chosen[place]]
    known = {prints[place].finger for place in enrolled}
    touched = [place for place, one in enumerate(prints) if not chosen[place] and one.finger in known]
    return enrolled, touched


def enrol(prints, places):
    index = Index()
    for place in places:
        if prints[place].enrollable:
            index.add(place, prints[place].probe.verdict.candidates, prints[place].entry)
    return index


def search(index, prints, touch, exhaustive=False):
    """A touch that would get `retry` scores nothing."""
    partitions = CLASSES if exhaustive else touch.probe.verdict.candidates
    hits = index.search(touch.template, partitions).hits if touch.searchable else []
    own = {place for place, one in enumerate(prints) if one.finger == touch.finger}
    return Best(
        own_finger=max((hit.score for hit in hits if hit.template_id in own), default=0.0),
        other_finger=max((hit.score for hit in hits if hit.template_id not in own), default=0.0),
    )


def identified(best, gallery_size):
    return best.own_finger >= threshold(gallery_size) and best.own_finger > best.other_finger


class Attempt(NamedTuple):
    finger: str
    partitioned: Best
    exhaustive: Best
    gallery_size: int


def attempts(prints):
    """The set is one gallery, enrolled anew from each impression number in turn."""
    found = []
    for first in impression_numbers(prints):
        enrolled, touched = split_enrolment(prints, first)
        index = enrol(prints, enrolled)
        for touch in (prints[place] for place in touched):
            partitioned = search(index, prints, touch)
            exhaustive = search(index, prints, touch, exhaustive=True)
            found.append(Attempt(touch.finger, partitioned, exhaustive, len(index)))
    return found


def peer_misses(scored):
    """The same touches, for the peer. It has no rule for a threshold, so it gets the kindest one.

    That is the lowest that no two different fingers of the set reach.
    """
    prints = scored.prints
    scores = np.zeros((len(prints), len(prints)))
    scores[np.triu_indices(len(prints), 1)] = scored.peers
    scores += scores.T
    highest_false_score = scored.peers[scored.different].max()
    outcomes = []
    for first in impression_numbers(prints):
        enrolled, touched = split_enrolment(prints, first)
        outcomes += [
            (prints[place].finger, scores[place, enrolled].max() <= highest_false_score) for place in touched
        ]
    return outcomes


def not_identified(tried, gallery_size, exhaustive=False):
    return share(
        [
            (one.finger, not identified(one.exhaustive if exhaustive else one.partitioned, gallery_size))
            for one in tried
        ]
    )


def missed_touches(sets):
    """The shares not identified, and how many touches another finger would have matched."""
    ours = with_pooled({name: attempts(scored.prints) for name, scored in sets.items()})
    peers = dict(with_pooled({name: peer_misses(scored) for name, scored in sets.items()}))
    rows = [["Set", "Touches", "At 1,000", "The same, no partitions", "At 100,000", "NIST's", "Wrong finger"]]
    for name, tried in ours:
        rows.append(
            [
                name,
                len(tried),
                not_identified(tried, SMALL_GALLERY),
                not_identified(tried, SMALL_GALLERY, exhaustive=True),
                not_identified(tried, LARGE_GALLERY),
                share(peers[name]),
                sum(one.exhaustive.other_finger >= threshold(one.gallery_size) for one in tried),
            ]
        )
    return rows


def small_windows(prints):
    """Imitates a UART module, both to enrol and to search."""
    rows = [["Set", "Window", "Refused at enrolment", "Not identified at 1,000"]]
    width, height = MODULE_SIZE_PX
    for name, group in by_scanner(prints).items():
        cut = [one.as_from_a_module(width, height) for one in group]
        refused = share([(one.finger, not one.enrollable) for one in cut])
        rows.append([name, f"{width}×{height}", refused, not_identified(attempts(cut), SMALL_GALLERY)])
    return rows


def across_scanners(prints):
    """Two sets of live.csv hold some of the same fingers."""
    groups = by_scanner(prints)
    rows = [["Enrolled on", "Touched on", "Fingers", "Not identified at 1,000"]]
    for enrolling, touching in (("crossmatch", "uareu"), ("uareu", "crossmatch")):
        gallery = groups[enrolling]
        shared = {one.finger for one in gallery} & {one.finger for one in groups[touching]}
        outcomes = []
        for first in impression_numbers(gallery):
            enrolled, _ = split_enrolment(gallery, first)
            index = enrol(gallery, enrolled)
            outcomes += [
                (one.finger, not identified(search(index, gallery, one), SMALL_GALLERY))
                for one in groups[touching]
                if one.finger in shared
            ]
        rows.append([enrolling, touching, len(shared), share(outcomes)])
    return rows
