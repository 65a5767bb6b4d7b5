"""The site's time zone. None stands for the board's own, as it does in `datetime`."""

import difflib
import os
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from fpd.errors import ConfigError


@cache
def zone_named(name: str | None) -> ZoneInfo | None:
    if name is None:
        return None
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    known = {zone.lower(): zone for zone in available_timezones()}
    wanted = name.strip().lower().replace(" ", "_")
    if wanted in known:
        return ZoneInfo(known[wanted])
    if re.search(r"[+-] ?\d", wanted):  # Etc/GMT+2, the nearest name, is two hours behind
        raise ConfigError(f"time_zone {name!r} is an offset. Name a place, such as Europe/Berlin.")
    close = [zone for zone in known if zone.endswith(f"/{wanted}")] or difflib.get_close_matches(
        wanted, known
    )
    remedy = f"Did you mean {known[close[0]]}?" if close else "`timedatectl list-timezones` lists them."
    raise ConfigError(f"time_zone {name!r} is not known. {remedy}")


def board_zone_name() -> str | None:
    """As the C library finds it. None if it has no name."""
    place = os.environ.get("TZ", "").removeprefix(":") or os.path.realpath("/etc/localtime")
    name = re.sub(r".*zoneinfo/(posix/)?", "", place)
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name).key
    return None


def local_time(seconds: float, zone: ZoneInfo | None) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone)


def start_of(day: date, zone: ZoneInfo | None) -> float:
    """In seconds since 1970."""
    return datetime.combine(day, time(), zone).timestamp()
