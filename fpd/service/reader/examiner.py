"""Turns a touch or a job into the message for the matcher. Images go no further."""

import logging
import subprocess
import sys
import threading
import time

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from fpd.classify.classifier import Classifier
from fpd.config import Config
from fpd.engine.pipeline import examine
from fpd.engine.stored_probe import PackedProbe
from fpd.match.probe import Probe
from fpd.protocol import Failure, now
from fpd.reports import Explanation
from fpd.results import BadImage, FpdError
from fpd.ridges.orientation_field import OrientationField
from fpd.service.reader.outbox import Outbox
from fpd.service.reader_protocol import MAX_TEXT_CHARS, Job, JobResult, ReportedTouch
from fpd.verdict import Reason, Verdict
from sensor import scanner
from sensor.frame import Frame
from sensor.images import ImageError, captions, decode_image

OUTLINE_CELLS = 20  # on the longer side; each is two ridges wide or more
EXPLAIN_S = 50.0  # under the time that the matcher waits for a job
_FAULT = "the classifier failed on this image; its log says how"

logger = logging.getLogger(__name__)


class Examiner:
    def __init__(self, config: Config, outbox: Outbox) -> None:
        cv2.setNumThreads(1)  # a pool costs more CPU than it saves on one small frame
        self.classifier = Classifier.configured(config)
        self._config = config
        self._outbox = outbox
        self._explaining = threading.Lock()

    def touch(self, event: scanner.Touch | scanner.BadTouch) -> ReportedTouch:
        age_s = time.monotonic() - event.touched_at if isinstance(event, scanner.Touch) else 0.0
        clock = now() - age_s
        file = getattr(event, "file", None)
        touch = ReportedTouch(
            number=0, clock=clock, lease=self._outbox.lease_at(clock), file=file and file[-MAX_TEXT_CHARS:]
        )
        if isinstance(event, scanner.BadTouch):
            logger.warning("%s", event)
            return replace(touch, error=str(event)[-MAX_TEXT_CHARS:])
        try:
            probe = examine(event.frame, self.classifier)
        except Exception:
            logger.exception("A touch could not be examined.")
            return replace(touch, error=_FAULT)
        if touch.lease:
            return replace(touch, probe=PackedProbe.of(probe), outline=outline(probe))
        return replace(touch, probe=replace(PackedProbe.of(probe), flow=b""))  # only a gallery needs the flow

    def job(self, job: Job) -> JobResult:
        try:
            if job.explain:
                return JobResult(
                    job=job.job, explanation=self._explain(decode_image(job.image, "image", job.dpi))
                )
            if job.list_only:
                return JobResult(
                    job=job.job, positions=[one.position for one in captions(job.image, "image")]
                )
            if job.flow is None:
                frame = decode_image(job.image, "image", job.dpi, index=job.index)
                probe = examine(frame, self.classifier, job.verdict_only)
                return JobResult(job=job.job, probe=PackedProbe.of(probe))
            return JobResult(
                job=job.job, probe=PackedProbe(self._reclassify(job.flow), self.classifier.version)
            )
        except ImageError as error:
            return JobResult(job=job.job, error=Failure(BadImage.code, error.cause))
        except Exception:
            logger.exception("A client's image could not be examined.")
            return JobResult(job=job.job, error=Failure(FpdError.code, _FAULT))

    def _explain(self, frame: Frame) -> Explanation:
        """In a process of its own, since drawing needs every expert and would double this daemon for good."""
        height, width = frame.pixels.shape
        settings = self._config.experts, self._config.rule, self._config.bin_error
        question = msgspec.msgpack.encode((settings, frame.pixels.tobytes(), height, width, frame.dpi))
        command = [sys.executable, "-P", "-m", "fpd.explain"]
        with self._explaining:
            done = subprocess.run(
                command, input=question, stdout=subprocess.PIPE, check=True, timeout=EXPLAIN_S
            )
        return msgspec.msgpack.decode(done.stdout, type=Explanation)

    def _reclassify(self, stored: bytes) -> Verdict:
        try:
            flow = OrientationField.from_bytes(stored)
        except ValueError:
            return Verdict.rejected(Reason.NOT_A_FINGERPRINT)  # the registry then files it under every class
        return self.classifier.classify_flow(flow)


def outline(probe: Probe) -> tuple[str, ...]:
    """Where the finger lay, far too coarsely to show a ridge."""
    if not probe.flow:
        return ()
    mask = OrientationField.from_bytes(probe.flow).mask.astype(np.float32)
    rows, columns = (max(1, round(side * OUTLINE_CELLS / max(mask.shape))) for side in mask.shape)
    cells = cv2.resize(mask, (columns, rows), interpolation=cv2.INTER_AREA)
    return tuple("".join("#" if cell > 0.5 else "." for cell in row) for row in cells)
