"""Runs a test with each width of vector. A width that this processor lacks falls back to a narrower one."""

import pytest

from fpd.graphs import _charge
from fpd.match import _phase, _surroundings
from fpd.ridges import _bands, _gabor, _planes

WIDEST = 16


def limit_lanes(lanes):
    for module in (_bands, _charge, _gabor, _phase, _planes, _surroundings):
        module._limit_lanes(lanes)


@pytest.fixture(params=[4, 8, WIDEST], autouse=True)
def each_width(request):
    limit_lanes(request.param)
    yield
    limit_lanes(WIDEST)
