"""What `two_releases.Worker` runs. It uses only what this checkout and release 0.5.0 have in common."""

import pickle
import sys
from functools import cache

import cv2
import numpy as np

from fpd.classify.classifier import Classifier
from fpd.evaluation.speed import Stopwatch, examine, synthetic_gallery, time_touch
from fpd.match.entry import make_entry, make_query
from fpd.match.records import FingerView, read_record, write_record
from fpd.match.scoring import score
from fpd.match.template import Template
from sensor.frame import Frame

classifier = cache(Classifier)


@cache
def gallery(templates):
    return synthetic_gallery(templates, classifier())


def limit_lanes(lanes):
    for name, module in list(sys.modules.items()):
        if name.startswith("fpd.") and hasattr(module, "_limit_lanes"):
            module._limit_lanes(lanes)


def stage_seconds(frames, templates):
    """By stage, the CPU time of each frame. One more frame goes first, to warm the cache."""
    watch = Stopwatch()
    time_touch(Frame(*frames[-1]), classifier(), gallery(templates), Stopwatch())
    for frame in frames:
        time_touch(Frame(*frame), classifier(), gallery(templates), watch)
    return dict(watch.seconds)


def result(frame):
    """The reason to reject, the classes, their probabilities, and the stored template."""
    probe = examine(Frame(*frame), classifier())
    verdict = probe.verdict
    return (
        verdict.reason and str(verdict.reason),
        "".join(verdict.candidates),
        list(verdict.probabilities.values()),
        probe.template and probe.template.to_bytes(),
    )


def exported(templates):
    """Each stored template as a standard record. None stays None."""
    return [one and write_record([FingerView(0, Template.from_bytes(one))]) for one in templates]


def scores(probes, enrolled, wanted):
    """Of stored templates or standard records, in the order of `np.nonzero(wanted)`. None scores 0."""

    def read(data):
        return read_record(data)[0].template if data.startswith(b"FMR") else Template.from_bytes(data)

    queries = [one and make_query(read(one)) for one in probes]
    entries = [one and make_entry(read(one)) for one in enrolled]
    pairs = [(queries[first], entries[second]) for first, second in np.argwhere(wanted)]
    return np.array([score(query.examine([entry]))[0] if query and entry else 0 for query, entry in pairs])


def classes(frame, bin_error=None):
    """The reason to reject, or else the classes. The default setting is the tree's own."""
    chosen = classifier() if bin_error is None else classifier(bin_error=bin_error)
    verdict = chosen.classify(Frame(*frame))
    return verdict.reason and str(verdict.reason), "".join(verdict.candidates)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[function](*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
