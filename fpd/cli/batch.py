"""Does one thing to many files, on every core, and gives the results in order."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from fpd.cli.exits import INPUT_ERRORS
from fpd.cli.loading import loading
from fpd.results import FpdError

T = TypeVar("T")
Given = TypeVar("Given")
FILES_A_PROCESS = 8  # fewer do not repay starting it
FILES_A_MESSAGE = 4
REQUESTS_AT_ONCE = 2  # as many images as a classifier examines at once

_task: Callable[[str], Any]  # what a worker inherits


def processes_for(files: Sequence[str], jobs: int | None = None) -> int:
    return max(1, min(jobs or len(os.sched_getaffinity(0)), len(files) // FILES_A_PROCESS))


def for_each_file(task: Callable[[str], T], files: Sequence[str], jobs: int | None) -> Iterator[T | FpdError]:
    """A file that cannot be used gives its error instead."""
    global _task
    _task = task
    if not files:
        return
    with loading():  # the first file loads the models, which the workers then share
        first = _inherited(files[0])
    yield first
    processes = processes_for(files, jobs)
    if processes == 1:
        yield from map(_inherited, files[1:])
        return
    import multiprocessing  # slow to load, and one file does without it
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker)
    try:
        yield from pool.map(_inherited, files[1:], chunksize=FILES_A_MESSAGE)
    finally:
        pool.shutdown(cancel_futures=True)


def ask_for_each_file(ask: Callable[[str], T], files: Sequence[str]) -> Iterator[T | FpdError]:
    """The same where the service does the work, which needs no more than to be asked for several at once."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(processes_for(files), REQUESTS_AT_ONCE))
    try:
        yield from pool.map(partial(answer_or_error, ask), files)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def answer_or_error(task: Callable[[Given], T], given: Given) -> T | FpdError:
    try:
        return task(given)
    except INPUT_ERRORS as error:
        return error


def _inherited(file: str) -> Any:
    return answer_or_error(_task, file)


def _start_worker() -> None:
    """Left alone, a worker whose parent was killed would wait for ever, and hold its output open."""
    import multiprocessing

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
