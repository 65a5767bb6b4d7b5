"""The ways in which the service fails, besides the registry's, and the exception for each error code."""

from fpd.results import FpdError


class ConfigError(FpdError):
    """Starting again cannot help until the configuration changes."""

    code = "config"


class Unavailable(FpdError):
    """The matcher, a classifier or a scanner is not there."""

    code = "unavailable"


class Denied(FpdError):
    code = "denied"


class NotPrimary(FpdError):
    """A change was sent to a board that is not its site's primary."""

    code = "not_primary"


class UnsupportedVersion(FpdError):
    code = "unsupported_version"


class TooLarge(FpdError):
    code = "too_large"


class Busy(FpdError):
    """Nothing was done, and the same request may be sent again shortly."""

    code = "busy"


class ReaderBusy(FpdError):
    code = "reader_busy"


class TimedOut(FpdError):
    code = "timed_out"


class Cancelled(FpdError):
    code = "cancelled"


def error_types(root: type[FpdError] = FpdError) -> dict[str, type[FpdError]]:
    """Each code with the most general exception that has it."""
    found = {code: kind for child in root.__subclasses__() for code, kind in error_types(child).items()}
    return found | {root.code: root}


def error_for(code: str, message: str) -> FpdError:
    """The exception for an error that came over the protocol."""
    return error_types().get(code, FpdError)(message)
