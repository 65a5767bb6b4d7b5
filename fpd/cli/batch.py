"""Many image files in, their verdicts out in the same order, from one process a core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2

from fpd.classify.classifier import Classifier
from fpd.verdict import Verdict
from sensor.images import ImageError, read_image

FILES_A_PROCESS = 8  # fewer do not repay starting it

_task: tuple[Classifier, float]  # what a worker inherits


def _start_worker() -> None:
    """Left alone, a worker whose parent was killed would wait for ever, and hold its output open."""

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _classify(file: str) -> Verdict | str:
    classifier, dpi = _task
    try:
        return classifier.classify(read_image(Path(file), dpi))
    except ImageError as error:
        return error.cause


def classify_files(
    files: Sequence[str], dpi: float, classifier: Classifier, jobs: int
) -> Iterator[Verdict | str]:
    """A file that cannot be read gives the cause instead."""
    global _task
    _task = classifier, dpi
    cv2.setNumThreads(1)  # whole prints share out better than parts of one
    jobs = min(jobs, len(files) // FILES_A_PROCESS)
    if jobs < 2:
        yield from map(_classify, files)
        return
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker)
    try:
        yield from pool.map(_classify, files, chunksize=4)
    finally:
        pool.shutdown(cancel_futures=True)
