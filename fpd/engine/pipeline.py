"""The whole way from a frame to a probe, for the daemon and the library alike."""

from fpd.classify.classifier import Classifier
from fpd.match.extraction import extract_template
from fpd.match.probe import Probe
from fpd.ridges.memory import room_for
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import Status
from sensor.frame import Frame


def examine(frame: Frame, classifier: Classifier, verdict_only: bool = False) -> Probe:
    with room_for(frame):  # the arrays are freed when `_examine` returns, in time to be given back
        return _examine(frame, classifier, verdict_only)


def _examine(frame: Frame, classifier: Classifier, verdict_only: bool) -> Probe:
    ridge_map = map_ridges(frame)
    verdict, flow = classifier.classify_ridges(ridge_map)
    if verdict_only or verdict.status is Status.REJECTED:
        return Probe(verdict, None, b"", classifier.version)
    return Probe(verdict, extract_template(ridge_map, flow), flow.to_bytes(), classifier.version)
