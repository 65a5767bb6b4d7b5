"""Bounded waits for what a scanner does next."""

import time

PATIENCE_S = 20.0


def next_event(scanner):
    event = scanner.wait(PATIENCE_S)
    assert event is not None, "the scanner saw nothing"
    return event


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result
