"""The readers that a configuration describes: the first in the file itself, the others in `readers/`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from fpd.address import Address
from fpd.config import Config, further_readers, read_settings, reader_file
from fpd.errors import ConfigError
from fpd.results import FpdError
from fpd.service.reader.daemon import DEFAULT_READER


def reader_names(config_file: Path) -> list[str]:
    """There is always one, since even a classifier with no scanner examines clients' images."""
    further = further_readers(config_file)
    if further and is_vacant(config_file):
        return further
    first = first_reader(config_file)
    if first in further:
        own = reader_file(config_file, first)
        raise ConfigError(f"{config_file} and {own} both describe the reader {first}. Rename one.")
    return [first, *further]


def first_reader(config_file: Path) -> str:
    """The name of the reader in the file itself. Over TCP it is its key's."""
    config = Config(**_settings(config_file))
    with suppress(FpdError):  # the classifier says what is wrong with a key
        if config.server and (key := Address(config).key):
            return config.reader or key.name
    return config.reader or DEFAULT_READER


def is_vacant(config_file: Path) -> bool:
    """Whether the file itself describes no reader."""
    return not _settings(config_file).keys() & {"scanner", "reader"}


def check_instance(file: Path | None) -> None:
    """A unit whose reader is gone would take the first reader's scanner, and open the wrong door."""
    instance = os.environ.get("FPD_INSTANCE")
    if instance and file and not reader_file(file, instance).exists() and instance != first_reader(file):
        raise ConfigError(f"{file} has no reader {instance}. `sudo fpd install` starts those that it has.")


def _settings(config_file: Path) -> dict[str, Any]:
    return read_settings(config_file) if config_file.exists() else {}
