"""What one of the doctor's checks can find."""

from enum import StrEnum

from msgspec import Struct


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"  # works, or could not be checked
    FAULT = "fault"


class Finding(Struct, frozen=True):
    check: str
    status: Health
    detail: str
    remedy: str | None = None
