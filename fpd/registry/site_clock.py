"""The time of day at the site, and whether it can be trusted.

A board with no battery clock starts at 1970, or at the time when it was switched off, until the network
tells it better. The second looks plausible, so it takes more than a look at the date.
"""

import ctypes
import os
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fpd.files import hand_over
from fpd.gallery.caller import Caller
from fpd.gallery.database import beside
from fpd.gallery.gallery import Gallery
from fpd.gallery.numbering import this_boot
from fpd.protocol import ClockStatus
from fpd.results import Action, BadRequest
from fpd.time_zones import local_time, zone_named

EARLIEST = 1_735_689_600  # 2025, before this was written
SLACK_S = 300.0  # a clock that is corrected by less was never far wrong
MARK_EVERY_S = 60.0
BATTERY_SLACK_S = 15 * 3600  # a battery clock may be kept in local time
SYSTEM = Path("/")
TIME_ERROR = 5  # what adjtimex returns while no time server has been heard
REMEDY = "Connect a time server, or set the time and run `fpd clock --confirm`."


class SiteClock:
    """Any thread may use it. The latest trusted time is kept as the date of an empty file."""

    def __init__(self, gallery: Gallery, time_zone: str | None) -> None:
        self.zone = zone_named(time_zone)
        self._gallery = gallery
        self._mark = beside(gallery.path, ".clock")

    def status(self) -> ClockStatus:
        zone = self.zone.key if self.zone else None
        return ClockStatus(time=time.time(), time_zone=zone, problem=self.problem())

    def problem(self) -> str | None:
        now = time.time()
        if now > EARLIEST and _is_synchronised():  # first, since a battery clock is slow to read
            return None
        latest = self.latest_trusted()
        is_behind = now < latest - SLACK_S
        is_unproven = _starts_in_the_past(now) and not self._audited[1]
        if not (is_behind or is_unproven):
            return None
        says = f"The clock says {local_time(now, self.zone):%Y-%m-%d %H:%M}"
        if is_behind:
            return f"{says}, but it has already been {local_time(latest, self.zone):%Y-%m-%d %H:%M}. {REMEDY}"
        return f"{says}, but this board has no battery clock and has heard no time server. {REMEDY}"

    def latest_trusted(self) -> float:
        return max(EARLIEST, self._audited[0], self._marked_at())

    def maintain(self) -> None:
        if self.problem() is None and abs(time.time() - self._marked_at()) > MARK_EVERY_S:
            self._set_mark()

    def confirm(self, caller: Caller) -> None:
        """It holds until the board restarts, and forgets any later time that a wrong clock once gave."""
        if time.time() < EARLIEST:
            raise BadRequest(
                f"The clock says {time.strftime('%Y-%m-%d')}, which cannot be right. Set it first."
            )
        with self._gallery.writing() as transaction:
            transaction.audit_log.record(caller, Action.CONFIRM_CLOCK, detail=_boot_name())
        self._set_mark()
        self.__dict__.pop("_audited", None)

    @cached_property
    def _audited(self) -> tuple[float, bool]:
        """The audit log's latest time since the last confirmation, and whether that was in this boot."""
        with self._gallery.reading() as transaction:
            confirmed = transaction.audit_log.last_of(Action.CONFIRM_CLOCK)
            latest = transaction.audit_log.latest_time(confirmed.number if confirmed else 0)
        return latest, confirmed is not None and confirmed.detail == _boot_name()

    def _marked_at(self) -> float:
        try:
            return self._mark.stat().st_mtime
        except OSError:
            return 0.0

    def _set_mark(self) -> None:
        now = time.time()
        with suppress(OSError):  # the audit log still tells
            if not self._mark.exists():
                self._mark.touch(0o600)
                hand_over(self._mark, like=self._gallery.path)
            os.utime(self._mark, (now, now))


def _boot_name() -> str:
    return f"boot {this_boot().hex()[:16]}"


def _starts_in_the_past(now: float) -> bool:
    """PCs and virtual machines, which have no device tree, get the time from their firmware or host."""
    if not (SYSTEM / "sys/firmware/devicetree").exists():
        return False
    for battery_clock in SYSTEM.glob("sys/class/rtc/*/since_epoch"):
        with suppress(OSError, ValueError):  # a Raspberry Pi 5 has the clock, but may lack the battery
            if abs(int(battery_clock.read_text()) - now) < BATTERY_SLACK_S:
                return False
    return True


def _is_synchronised() -> bool:
    """Whether a time server has been heard since the board started."""
    if (SYSTEM / "run/systemd/timesync/synchronized").exists():
        return True
    only_ask = ctypes.create_string_buffer(512)  # a `struct timex` with no mode set
    return 0 <= int(ctypes.CDLL(None).adjtimex(only_ask)) < TIME_ERROR
