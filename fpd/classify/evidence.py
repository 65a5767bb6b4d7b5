"""A ridge flow in, every view of it that an expert may ask for out, each built once."""

from dataclasses import dataclass

from fpd.ridges.flow import Flow
from fpd.ridges.ridge_map import RidgeMap


@dataclass(frozen=True, eq=False)
class Evidence:
    """`ridge_map` is None for a stored print, of which only the flow is kept."""

    flow: Flow
    ridge_map: RidgeMap | None = None
