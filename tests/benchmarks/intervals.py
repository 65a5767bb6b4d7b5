"""Rates with 95% intervals. Fingers are resampled, since one finger's prints succeed and fail together."""

import numpy as np

RESAMPLES = 2000


def with_interval(rate, low, high, digits=1):
    return f"{rate:.{digits}%} ({100 * low:.{digits}f}–{100 * high:.{digits}f})"


def share(outcomes, digits=1):
    """How often something happened, from a (finger, happened) pair for each try."""
    fingers = np.unique([finger for finger, _ in outcomes], return_inverse=True)[1]
    happened = np.bincount(fingers, [flag for _, flag in outcomes])
    tries = np.bincount(fingers)
    draws = np.random.default_rng(0).integers(len(tries), size=(RESAMPLES, len(tries)))
    low, high = np.percentile(happened[draws].sum(axis=1) / tries[draws].sum(axis=1), [2.5, 97.5])
    return with_interval(happened.sum() / tries.sum(), low, high, digits)
