"""What every process of fpd does first and last."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from fpd.results import FpdError

EX_CONFIG = 78  # from sysexits(3); the units do not restart on it


def use_one_thread() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads spin after every small product
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # its pool gains nothing on one print


@contextmanager
def exiting_on(*kinds: type[FpdError | OSError], status: int) -> Iterator[None]:
    """Ends the process with one line about such an error, in place of a traceback."""
    try:
        yield
    except kinds as error:
        from fpd.cli.output import complain  # it loads the option parser, which a daemon does without

        if isinstance(error, OSError) and error.filename:
            complain(f"{error.filename}: {error.strerror}")
        else:
            complain(str(error))
        raise SystemExit(status) from None
