"""The matcher on real prints, and the ways in which other matchers have failed their users."""

import csv
from collections import defaultdict
from itertools import permutations

import cv2
import numpy as np
import pytest

from fpd.classify.classifier import Classifier
from fpd.engine.pipeline import examine
from fpd.match.comparison import compare
from fpd.match.entry import make_entry
from fpd.match.index import Index
from fpd.match.threshold import SAME_FINGER_SCORE, threshold
from sensor.frame import Frame
from sensor.images import read_image
from tests.match.synthetic import template_of


@pytest.fixture(scope="module")
def classifier():
    return Classifier()


@pytest.fixture(scope="module")
def frames(data):
    """For each CrossMatch test finger, its eight impressions."""
    fingers = defaultdict(list)
    for row in csv.DictReader((data / "live.csv").read_text().splitlines()):
        if (row["set"], row["split"]) == ("crossmatch", "test"):
            fingers[row["finger"]].append(read_image(data / row["file"]))
    return list(fingers.values())


@pytest.fixture(scope="module")
def probes(frames, classifier):
    return [[examine(frame, classifier) for frame in finger] for finger in frames]


def gallery(probes):
    index = Index()
    for finger, (first, *_) in enumerate(probes):
        index.add(finger, first.verdict.candidates, make_entry(first.template))
    return index


def answer(index, probe):
    """The finger, or None for a retry or no match."""
    if probe.template is None or not probe.template.is_searchable:
        return None
    hits = index.search(probe.template).hits
    return hits[0].template_id if hits[0].score >= threshold(len(index)) else None


def test_right_finger_ranks_first_in_its_partitions(probes):
    index, first = gallery(probes), []
    for finger, (_, *others) in enumerate(probes):
        for probe in others:
            hits = index.search(probe.template, probe.verdict.candidates).hits if probe.template else []
            first.append(bool(hits) and hits[0].template_id == finger)
    assert len(first) == 105
    assert np.mean(first) >= 0.95


def test_unenrolled_fingers_are_never_matched(probes):
    index = gallery(probes[:8])
    assert {answer(index, probe) for finger in probes[8:] for probe in finger} == {None}


def test_every_template_that_can_be_enrolled_matches_itself(probes):
    accepted = [probe.template for finger in probes for probe in finger if probe.template]
    scores = [compare(template, template) for template in accepted if template.is_enrollable]
    assert len(scores) > 110
    assert min(scores) > threshold(1_000_000)


@pytest.mark.parametrize("dpi", [250, 380, 700, 1000])
def test_another_resolution_matches_if_stated_and_is_nobody_else_if_not(frames, probes, classifier, dpi):
    index = gallery(probes)
    for finger in (0, 7):
        pixels = cv2.resize(
            frames[finger][1].pixels, None, fx=dpi / 500, fy=dpi / 500, interpolation=cv2.INTER_AREA
        )
        assert answer(index, examine(Frame(pixels, dpi), classifier)) == finger
        assert answer(index, examine(Frame(pixels), classifier)) in (finger, None)


def pressed(frames, classifier, thicker_px):
    """Each finger's second impression, with its ridges made thicker."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (thicker_px + 1,) * 2)
    return [examine(Frame(cv2.erode(finger[1].pixels, disc)), classifier) for finger in frames]


@pytest.mark.parametrize(("thicker_px", "least_found"), [(2, 15), (4, 13), (6, 4)])
def test_a_finger_pressed_too_hard_is_itself_or_nobody(frames, probes, classifier, thicker_px, least_found):
    index = gallery(probes)
    answers = [answer(index, probe) for probe in pressed(frames, classifier, thicker_px)]
    assert all(found in (finger, None) for finger, found in enumerate(answers))
    assert sum(found is not None for found in answers) >= least_found


def test_a_finger_whose_ridges_have_run_together_is_rejected(frames, classifier):
    assert [probe.template for probe in pressed(frames, classifier, 10)] == [None] * 15


def test_finger_enrolled_on_one_scanner_is_found_from_another(data, probes):
    index = gallery(probes[:4])
    others = [
        template_of(read_image(data / "live" / "uareu" / f"017_{n}_1.png").pixels) for n in (3, 4, 5, 6)
    ]
    best = [index.search(template).hits[0] for template in others]
    assert [hit.template_id for hit in best if hit.score >= threshold(1_000)] == [0, 1, 2, 3]


def with_banding(pixels, _):
    return pixels + 20 * np.sin(np.arange(len(pixels)) / 1.5)[:, None]


def with_residue(pixels, earlier):
    return pixels * (0.8 + 0.2 * np.roll(earlier, 150, axis=1) / 255)


@pytest.mark.parametrize("spoil", [with_banding, with_residue])
def test_what_a_scanner_adds_to_every_frame_makes_no_strangers_match(frames, classifier, spoil):
    earlier, *others = (finger[0].pixels for finger in frames)
    spoiled = [Frame(np.clip(spoil(pixels, earlier), 0, 255).astype(np.uint8)) for pixels in others]
    templates = list(filter(None, (examine(frame, classifier).template for frame in spoiled)))
    assert len(templates) >= 10
    assert max(compare(*pair) for pair in permutations(templates, 2)) < SAME_FINGER_SCORE
