"""Installs the service under systemd, and removes it again without touching its data."""

import json
import os
import stat
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from fpd.config import READER_KEYS, SYSTEM_FILE, Config, further_readers, read_settings, read_text
from fpd.errors import ConfigError
from fpd.files import sync
from fpd.results import FpdError
from fpd.system.durable import make_folder, replace_text
from fpd.system.output_checks import check_sections
from fpd.system.reader_flags import check_readers, settings_from_flags
from fpd.system.readers import is_vacant, reader_names
from fpd.system.replication_checks import check_settings, credentials_drop_in
from fpd.system.settings_file import home_of, write_reader_settings
from fpd.system.units import (
    CLASSIFIERS,
    MATCHER,
    OUTPUTS,
    TEMPLATE,
    UNIT_FOLDER,
    WEB,
    enable_readers,
    instance_links,
    is_masked,
    move_drop_ins,
    reader_unit,
    wanted_clients,
    wanted_daemons,
)

FILES = Path(__file__).parent / "files"
UNITS = (MATCHER, CLASSIFIERS)  # what starts at boot
CLIENTS = (OUTPUTS, WEB)  # and these too, if they are wanted
OUTPUT_GROUP = "fpd-output"
UDEV_RULE = Path("/etc/udev/rules.d/70-fpd.rules")
PLACES = {unit: UNIT_FOLDER / unit for unit in (*UNITS, *CLIENTS, TEMPLATE)} | {
    "fpd.sysusers": Path("/etc/sysusers.d/fpd.conf"),
    "70-fpd.rules": UDEV_RULE,
}
CREDENTIALS = UNIT_FOLDER / f"{MATCHER}.d" / "fpd-site.conf"
SHIPPED_PROGRAM = "/opt/fpd/bin/fpd"  # as the units have it
LINK = Path("/usr/local/bin/fpd")  # on sudo's path too
HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # from the units, by their sandbox


class InstallError(FpdError):
    """Never travels over the protocol, so it has no code of its own."""


def this_program() -> Path:
    return Path(sysconfig.get_path("scripts"), "fpd")


def checked_settings(root: Path, flags: Mapping[str, object]) -> dict[str, object]:
    """One reader's settings. Raises `ConfigError`, before anything changes, if they cannot work."""
    config = _under(root, SYSTEM_FILE)
    if not config.exists():
        config = FILES / "fpd.toml"
    settings = settings_from_flags(config, flags)
    check_readers(config, settings)
    check_sections(config, _readers_after(config, settings))
    if root == Path("/"):  # an image's secrets may come later
        check_settings(Config(**read_settings(config)))
    return settings


def _readers_after(config: Path, settings: Mapping[str, object]) -> list[str]:
    if "reader" not in settings:
        return reader_names(config)
    reader = str(settings["reader"])
    return [reader] if is_vacant(config) and not further_readers(config) else [*reader_names(config), reader]


def units_to_enable(root: Path) -> list[str]:
    return [*UNITS, *wanted_clients(_under(root, SYSTEM_FILE), _under(root, UNIT_FOLDER))]


def installed_readers(root: Path) -> list[str]:
    return reader_names(_under(root, SYSTEM_FILE))


def write_files(
    root: Path, program: Path, settings: Mapping[str, object], web: bool | None = None
) -> list[Path]:
    """An existing configuration keeps every line but those of `settings`. `web` of None changes nothing."""
    quoted = json.dumps(str(program), ensure_ascii=False).replace("%", "%%")
    texts = {
        _under(root, place): read_text(FILES / name).replace(SHIPPED_PROGRAM, quoted)
        for name, place in PLACES.items()
    }
    console = _under(root, PLACES[WEB])
    if web is False and not is_masked(console):
        console.unlink(missing_ok=True)
    if not (web or console.exists()):
        del texts[console]
    config = _under(root, SYSTEM_FILE)
    if not config.exists():
        texts[config] = read_text(FILES / "fpd.toml")
    elif drop_in := credentials_drop_in(config, root):
        texts[_under(root, CREDENTIALS)] = drop_in
    else:
        _under(root, CREDENTIALS).unlink(missing_ok=True)
    written = [file for file in texts if not is_masked(file)]
    for file in written:
        replace_text(file, texts[file])
    if "output_group" not in read_settings(config):
        written.append(write_reader_settings(config, None, {"output_group": OUTPUT_GROUP}))
    if settings:
        written.append(_write_settings(config, settings))
    written += _set_up_instances(config, _under(root, UNIT_FOLDER))
    link = _under(root, LINK)
    if program != LINK and not os.path.lexists(link):
        make_folder(link.parent)
        link.symlink_to(program)
    return list(dict.fromkeys(written))


def _write_settings(config: Path, settings: Mapping[str, object]) -> Path:
    reader = str(settings["reader"]) if "reader" in settings else None
    if home_of(config, reader, is_new="scanner" in settings) == config:
        return write_reader_settings(config, None, settings)
    unnamed = {key: value for key, value in settings.items() if key != "reader"}  # the file's name says it
    return write_reader_settings(config, reader, unnamed)


def _set_up_instances(config: Path, folder: Path) -> list[Path]:
    """Enables each reader's unit. Returns the drop-ins that were moved to one."""
    names = reader_names(config)
    units = [reader_unit(name) for name in names]
    enabled = [link.name for link in instance_links(folder)]
    gone = [unit for unit in enabled if unit not in units]
    new = [unit for unit in units if unit not in enabled]
    moved = []
    if len(gone) == len(new) == 1:  # a reader was renamed
        moved += move_drop_ins(folder, gone[0], new[0])
    moved += move_drop_ins(folder, CLASSIFIERS, units[0])  # they do nothing where they are
    enable_readers(folder, names)
    return moved


def remove_files(root: Path, program: Path) -> list[Path]:
    """The configuration, the gallery and the users who own it stay."""
    files = [_under(root, place) for place in (*PLACES.values(), CREDENTIALS) if _under(root, place).exists()]
    files += instance_links(_under(root, UNIT_FOLDER))
    link = _under(root, LINK)
    if link.is_symlink() and link.readlink() == program:
        files.append(link)
    for file in files:
        file.unlink()
    return files


def remove_reader_files(root: Path, reader: str) -> Path:
    """Returns the file that held its settings. Its drop-ins stay."""
    config = _under(root, SYSTEM_FILE)
    names = reader_names(config)
    if reader not in names:
        raise ConfigError(f"{config} has no reader {reader}, only {', '.join(names)}.")
    home = home_of(config, reader)
    if home != config:
        home.unlink()
        sync(home.parent)
    elif is_vacant(config):
        raise ConfigError(f"The reader {reader} has no scanner, so there is nothing to remove.")
    else:
        keys = {"reader", *READER_KEYS} - {"key"}  # this board's clients use the key too
        write_reader_settings(config, None, dict.fromkeys(keys))
    enable_readers(_under(root, UNIT_FOLDER), reader_names(config))
    return home


def check_machine() -> None:
    if not Path("/run/systemd/system").is_dir():
        raise InstallError("systemd is not running here. Use `fpd run`, or --root to prepare an image.")
    if os.geteuid() != 0:
        raise InstallError("This changes the system's services. Run it with sudo.")


def check_reachable(*paths: Path) -> None:
    """Otherwise the units would be installed, and then fail with nothing but a status code."""
    for path in (*paths, *(path.resolve() for path in paths)):
        closed = any(not each.stat().st_mode & stat.S_IXOTH for each in (path, *path.parents))
        if closed or any(path.is_relative_to(folder) for folder in HIDDEN):
            raise InstallError(
                f"The service's users could not reach {path}. Install fpd in a venv that everyone can read, "
                "made by the system's Python: sudo /usr/bin/python3 -m venv /opt/fpd"
            )


def install(settings: Mapping[str, object], web: bool | None = None) -> list[Path]:
    check_machine()
    check_reachable(this_program(), Path(sys.executable), Path(__file__).parent)
    if web is False and PLACES[WEB].is_file():
        _run("systemctl", "disable", "--now", WEB)
    files = write_files(Path("/"), this_program(), settings, web)
    _run("systemd-sysusers", str(PLACES["fpd.sysusers"]))
    _apply_udev_rules()
    _run("systemctl", "daemon-reload")
    wanted = wanted_daemons(SYSTEM_FILE) + wanted_clients(SYSTEM_FILE)
    if not is_masked(PLACES[CLASSIFIERS]):
        wanted.append(CLASSIFIERS)
    if gone := [unit for unit in _running_readers() if unit not in wanted]:
        _run("systemctl", "stop", *gone)
    for unit in (*UNITS, *CLIENTS):
        if unit in wanted:
            _run("systemctl", "enable", unit)
            _run("systemctl", "restart", unit)
        elif PLACES[unit].is_file():
            _run("systemctl", "disable", "--now", unit)
    if wanted:
        _run("systemctl", "start", *wanted)  # a reader's failure shows only when it is asked for by name
    return files


def _running_readers() -> list[str]:
    listing = _run("systemctl", "list-units", "--plain", "--no-legend", "--full", reader_unit("*"))
    return [line.split()[0] for line in listing.splitlines()]


def remove_reader(reader: str) -> Path:
    """The matcher and the other readers carry on undisturbed."""
    check_machine()
    home = remove_reader_files(Path("/"), reader)
    _run("systemctl", "stop", reader_unit(reader))
    _run("systemctl", "daemon-reload")
    if not is_masked(PLACES[CLASSIFIERS]):
        _run("systemctl", "start", CLASSIFIERS)  # the last reader gives way to one with no scanner
    return home


def uninstall() -> list[Path]:
    check_machine()
    _run("systemctl", "stop", reader_unit("*"))
    if units := [unit for unit in (*UNITS, *CLIENTS) if PLACES[unit].is_file()]:
        _run("systemctl", "disable", "--now", *units)
    files = remove_files(Path("/"), this_program())
    _apply_udev_rules()
    _run("systemctl", "daemon-reload")
    return files


def _under(root: Path, place: Path) -> Path:
    return root / place.relative_to("/")


def _apply_udev_rules() -> None:
    if Path("/run/udev/control").exists():
        _run("udevadm", "control", "--reload")
        _run("udevadm", "trigger", "--settle", "--subsystem-match=usb", "--subsystem-match=gpio")


def _run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise InstallError(f"`{' '.join(command)}` failed: {' '.join(result.stderr.split())}")
    return result.stdout
