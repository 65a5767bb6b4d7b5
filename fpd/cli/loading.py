"""Keeps the garbage collector away from modules and models, which stay until the program ends."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """The collector never looks at what is made in here, even on exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
