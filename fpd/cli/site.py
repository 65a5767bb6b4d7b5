"""What commands take from the site's status: its time zone, and which readers it has."""

import difflib
from collections.abc import Iterable
from zoneinfo import ZoneInfo

from fpd.cli.output import warn
from fpd.protocol import ServiceStatus
from fpd.time_zones import zone_named


def site_zone(status: ServiceStatus) -> ZoneInfo | None:
    return zone_named(status.clock.time_zone if status.clock else None)


def warn_of_unknown_readers(status: ServiceStatus, names: Iterable[str]) -> None:
    """It is no error, since a reader may be set up later. Only a service knows any."""
    known = status.reader_names
    for name in names:
        if known and name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(known)}."
            warn(f"No reader named {name} is known. {hint}")
