"""Measures the CPU time that each stage takes on a frame."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fpd.classify.classifier import Classifier
from fpd.engine.pipeline import examine
from fpd.evaluation.fill import PATTERNS, Fill
from fpd.match.entry import make_entry, make_query
from fpd.match.extraction import extract_template
from fpd.match.index import LeanIndex, Search
from fpd.match.template import Template
from fpd.quality.faults import fault_of
from fpd.quality.skin import Skin
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import HenryClass
from sensor.frame import Frame
from sensor.synthetic.prints import draw_print

VERDICT = "frame to verdict"
IDENTITY = "frame to identity"

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    stage: str
    median_ms: float
    p99_ms: float


class Stopwatch:
    """Keeps the CPU seconds of every run, by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def run(self, stage: str, work: Callable[[], T]) -> T:
        started = time.process_time()
        result = work()
        self.seconds[stage].append(time.process_time() - started)
        return result

    def add_up(self, total: str, *stages: str) -> None:
        """Note the sum of the last runs of `stages` as a run of `total`."""
        self.seconds[total].append(sum(self.seconds[stage][-1] for stage in stages))

    def timings(self) -> list[Timing]:
        timings = []
        for stage, seconds in self.seconds.items():
            milliseconds = 1000 * np.percentile(seconds, [50, 99])
            median_ms, p99_ms = milliseconds.round(3).tolist()
            timings.append(Timing(stage, median_ms, p99_ms))
        return timings


def synthetic_frames(impression: int) -> list[Frame]:
    return [draw_print(pattern, finger, impression) for finger, pattern in enumerate(PATTERNS)]


class SyntheticGallery:
    """Some prints among strangers. A search makes the entries that a matcher would read from its file."""

    def __init__(self, size: int, enrolled: Sequence[tuple[Sequence[HenryClass], bytes]]) -> None:
        """`enrolled` are partitions and entries. They get the ids -1, -2 and so on."""
        self.fill = Fill(size - len(enrolled))
        self.index = LeanIndex()
        self._enrolled = enrolled
        for number, partitions, entry in self.fill:
            self.index.add(number, partitions, entry)
        for place, (its_partitions, entry) in enumerate(enrolled):
            self.index.add(~place, its_partitions, entry)

    def __len__(self) -> int:
        return len(self.index)

    def entries(self, ids: Sequence[int]) -> dict[int, bytes]:
        return {id: self._enrolled[~id][1] if id < 0 else self.fill.entry(id) for id in ids}

    def search(self, template: Template, partitions: Iterable[HenryClass]) -> Search:
        with self.index.searching(make_query(template), partitions) as finish:
            return finish(self.entries)


def synthetic_gallery(size: int, classifier: Classifier) -> SyntheticGallery:
    """It holds the fingers of `synthetic_frames`."""
    probes = [examine(frame, classifier) for frame in synthetic_frames(impression=0)]
    fingers = [(probe.verdict.candidates, make_entry(probe.template)) for probe in probes if probe.template]
    return SyntheticGallery(size, fingers[:size])


def time_touch(frame: Frame, classifier: Classifier, gallery: SyntheticGallery, watch: Stopwatch) -> None:
    """Time `examine` and a search, a stage at a time. The frame must be one that is not rejected."""
    ridge_map = watch.run("ridge map", lambda: map_ridges(frame))
    skin = Skin(ridge_map)
    flow = watch.run("restorer", lambda: skin.restored)  # first, as the checks of a poor print would run it
    watch.run("checks", lambda: fault_of(skin))
    verdict = watch.run("experts and fusion", lambda: classifier.classify_flow(flow, ridge_map.image))
    watch.add_up(VERDICT, "ridge map", "checks", "restorer", "experts and fusion")
    template = watch.run("template", lambda: extract_template(ridge_map, flow))
    watch.run("search", lambda: gallery.search(template, verdict.candidates))
    watch.add_up(IDENTITY, VERDICT, "template", "search")
