"""The settings. A flag overrides the environment, which overrides the TOML file.

The file describes one reader. Each further reader has its own, `readers/NAME.toml` beside it.
Its sections are the outputs', and only `fpd.outputs.sections` reads them.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta, Struct
from msgspec.structs import replace

from fpd.defaults import (
    DEFAULT_BIN_ERROR,
    DEFAULT_EXPERTS,
    DEFAULT_FALSE_MATCH_RATE,
    DEFAULT_RULE,
    EXPERTS,
    MAX_BIN_ERROR,
    RULES,
)
from fpd.errors import ConfigError
from fpd.protocol import Name

SYSTEM_FILE = Path("/etc/fpd/fpd.toml")
# What one reader never takes over from another.
READER_KEYS = (
    *("scanner", "dpi", "vertical_dpi", "rotation", "mirror", "invert", "image_size"),
    *("password", "max_baud", "light", "always_on", "on_request", "key"),
)
SECTIONS = ("relay", "mqtt", "osdp", "webhook")
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Dpi = Annotated[float, Meta(ge=100, le=4000)]
Tcp = Annotated[str, Meta(pattern=r"^tcp://.+:\d{1,5}\Z")]
ImageSize = Annotated[str, Meta(pattern=r"^ *[0-9]{1,5} *[xX×*] *[0-9]{1,5} *\Z")]
TimeZone = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_+/ -]{1,64}\Z")]
CHOICES: dict[str, Sequence[object]] = {
    "log_level": ("debug", "info", "warning", "error"),
    "rotation": (0, 90, 180, 270),
    "max_baud": range(9600, 115_201, 9600),
    "experts": EXPERTS,
    "rule": RULES,
    "role": ("primary", "replica"),
}
EXAMPLES = {"mirror": "true", "invert": "true", "always_on": "true", "on_request": "true"} | {
    "tcp": '"tcp://0.0.0.0:7470"',
    "server": '"tcp://hub.local:7470"',
    "reader": '"front-door"',
    "image_size": '"208x288"',
    "light": "false",
    "nats": '"nats://hub.local:4222"',
    "board": '"gatehouse"',
    "time_zone": '"Europe/Berlin"',
}


class Config(Struct, frozen=True, kw_only=True):
    """docs/configuration.md explains each key."""

    runtime_dir: Path | None = None
    server: Tcp | None = None
    key: Path | None = None
    output_key: Path | None = None
    log_level: str = "info"
    valid_s: Positive = 10.0  # a UART module takes up to 7 s to send a frame

    gallery: Path = msgspec.field(default_factory=lambda: platformdirs.user_data_path("fpd") / "gallery.db")
    key_file: Path | None = None
    false_match_rate: Annotated[float, Meta(gt=0, lt=1)] = DEFAULT_FALSE_MATCH_RATE
    keep_events: Annotated[int, Meta(ge=0, le=10**9)] = 5_000_000  # 90 days of 7,000 people's four touches
    keep_days: Positive = 90.0
    time_zone: TimeZone | None = None
    pause_after: Annotated[int, Meta(ge=0, le=10**6)] = 10
    pause_s: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    requests_per_s: Annotated[float, Meta(ge=1, le=1e9)] = 200.0
    listen_group: str | None = None
    query_group: str | None = None
    reader_group: str | None = None
    output_group: str | None = None
    admin_group: str | None = None
    tcp: Tcp | None = None
    keys_dir: Path | None = None
    nats: Annotated[str, Meta(pattern=r"\w")] | None = None
    role: str | None = None
    site_key: Path | None = None
    board: Name | None = None
    offline_s: Annotated[float, Meta(ge=2, le=1e9)] = 4 * 86_400.0  # a hub that fails before a long weekend
    nats_login: Path | None = None
    nats_ca: Path | None = None
    nats_certificate: Path | None = None

    reader: Name | None = None
    scanner: str | None = None
    dpi: Dpi | None = None
    vertical_dpi: Dpi | None = None
    rotation: int = 0
    mirror: bool = False
    invert: bool = False
    password: int | str | None = None
    max_baud: int = 115_200
    image_size: ImageSize | None = None
    light: bool = True
    always_on: bool = False
    on_request: bool = False
    experts: Annotated[tuple[str, ...], Meta(min_length=1)] = DEFAULT_EXPERTS
    rule: str = DEFAULT_RULE
    bin_error: Annotated[float, Meta(ge=0, le=MAX_BIN_ERROR)] = DEFAULT_BIN_ERROR

    @property
    def known_keys(self) -> Path:
        return self.keys_dir or self.gallery.parent / "keys"


TYPES = {field.name: field.type for field in msgspec.structs.fields(Config)}


def load_config(file: Path | None = None, **flags: object) -> Config:
    """A flag that is None was not given. With `reader`, the scanner's settings are that reader's."""
    file = file or find_config()
    filed = read_settings(file) if file else {}
    values = {}
    for key in TYPES:
        variable = f"FPD_{key.upper()}"
        if text := os.environ.get(variable):
            values[key] = _convert(key, text, variable, Path())
    for key, value in flags.items():
        if value is not None:
            values[key] = _convert(key, value, "--" + key.replace("_", "-"), Path())
    if file and "reader" in values and os.access(own := reader_file(file, values["reader"]), os.F_OK):
        shared = {key: value for key, value in filed.items() if key not in READER_KEYS}
        filed = shared | read_settings(own, READER_KEYS)
    if "runtime_dir" in values and values["runtime_dir"] != filed.get("runtime_dir"):
        # Another folder means another matcher: not the file's server, nor the one that it opens to groups.
        filed.pop("server", None)
        if "runtime_dir" in filed:
            filed = {key: value for key, value in filed.items() if not key.endswith("_group")}
    return Config(**filed | values)


def for_gallery(config: Config, gallery: Path, key_file: Path | None) -> Config:
    """The settings for work on a gallery file. The configured keys belong to the configured gallery alone."""
    if gallery.resolve() == config.gallery.resolve():
        return replace(config, gallery=gallery, key_file=key_file or config.key_file)
    return replace(config, gallery=gallery, key_file=key_file, keys_dir=None)


def find_config() -> Path | None:
    if named := os.environ.get("FPD_CONFIG"):
        return Path(named)
    return next((file for file in (user_file(), SYSTEM_FILE) if os.access(file, os.F_OK)), None)


def user_file() -> Path:
    return platformdirs.user_config_path("fpd") / "fpd.toml"


def reader_file(file: Path, reader: str) -> Path:
    """Where a further reader's settings are, given the configuration file."""
    return file.parent / "readers" / f"{_convert('reader', reader, '--reader', Path())}.toml"


def further_readers(file: Path) -> list[str]:
    """The names of the readers that have their own files."""
    names = [own.stem for own in sorted(file.parent.glob("readers/[!.]*.toml"))]
    return [_convert("reader", name, str(file.parent / "readers" / f"{name}.toml"), Path()) for name in names]


def read_settings(file: Path, allowed: Container[str] = TYPES) -> dict[str, Any]:
    return parse_settings(read_text(file), file, allowed)


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{file}: save it as UTF-8, which TOML requires") from error


def parse_toml(text: str, file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f'{file}: {error}. Write each setting once, as key = "text" or key = 1.') from error


def place_of(key: str, text: str, file: Path, start: int = 0) -> str:
    """For a message: the file, and the first line after `start` that has this key or section."""
    pattern = re.compile(rf"^[ \t\[\"']*{re.escape(key)}[ \t\"']*[=.\]]", re.MULTILINE)
    found = pattern.search(text, start)
    return f"{file}, line {text.count(chr(10), 0, found.start()) + 1}" if found else str(file)


def parse_settings(text: str, file: Path, allowed: Container[str] = TYPES) -> dict[str, Any]:
    values = {}
    for key, value in parse_toml(text, file).items():
        place = place_of(key, text, file)
        if key in SECTIONS and allowed is TYPES:
            continue
        if key in SECTIONS:
            raise ConfigError(f"{place}: [{key}] does not belong in a reader's file. Put it in fpd.toml.")
        if isinstance(value, dict):
            raise ConfigError(f"{place}: unknown section [{key}]. {suggest(key, SECTIONS)}")
        if key not in TYPES:
            raise ConfigError(f"{place}: unknown key {key!r}. {suggest(key, TYPES)}")
        if key not in allowed:
            raise ConfigError(f"{place}: {key} does not belong in a reader's file. Set it in fpd.toml.")
        values[key] = _convert(key, value, place, file.parent)
    return values


def typed_value(value: object, kind: object, folder: Path) -> Any:
    """Paths are relative to `folder`. Raises `msgspec.ValidationError`."""

    def path(_: type, text: object) -> Path:
        if not isinstance(text, str) or not text or "\0" in text:
            raise TypeError("Expected a path")
        return (folder / os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on ~unknown)

    return msgspec.convert(value, kind, strict=False, dec_hook=path)


def _convert(key: str, value: object, place: str, folder: Path) -> Any:
    def refuse(bad: object, remedy: str) -> ConfigError:
        return ConfigError(
            f"{place}: bad value{'' if key in ('password', 'nats') else f' {bad!r}'} for {key}. {remedy}"
        )

    if isinstance(value, Path):
        value = str(value)
    if isinstance(value, str) and key in CHOICES:
        value = re.findall(r"[^,\s]+", value.lower()) if key == "experts" else value.strip().lower()
    try:
        typed = typed_value(value, TYPES[key], folder)
    except msgspec.ValidationError as error:
        raise refuse(value, f"Write it like {EXAMPLES[key]}." if key in EXAMPLES else f"{error}.") from error
    for item in typed if key == "experts" else [typed]:
        if key in CHOICES and item not in CHOICES[key]:
            raise refuse(item, suggest(item, CHOICES[key]))
    return typed


def suggest(given: object, known: Iterable[object]) -> str:
    names = [str(name) for name in known]
    close = difflib.get_close_matches(given.lower(), names, n=1) if isinstance(given, str) else []
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(names)}."
