"""Checks an installation, and gives each fault's remedy."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from fpd.address import runtime_dir
from fpd.client import Client
from fpd.config import SYSTEM_FILE, Config, find_config, load_config
from fpd.errors import ConfigError, Denied
from fpd.gallery.cipher import read_key
from fpd.gallery.database import Access
from fpd.gallery.gallery import Gallery
from fpd.outputs.sections import load_sections
from fpd.protocol import OutputStatus, ReaderStatus, ServiceStatus
from fpd.registry.site_clock import REMEDY
from fpd.results import FpdError, WrongKey
from fpd.system.device_checks import check_readers
from fpd.system.findings import Finding, Health
from fpd.system.install import PLACES, UNITS
from fpd.system.output_checks import check_outputs
from fpd.system.readers import reader_names
from fpd.system.replication_checks import check_site
from fpd.system.unit_checks import check_units
from fpd.system.units import MATCHER
from fpd.time_zones import local_time, zone_named

CONNECT_S = 1.0
MIN_FREE_BYTES = 50 << 20  # the event log's growth, and a thousand enrolments
AS_ROOT = "Run `sudo fpd doctor`."


def diagnose(file: Path | None, flags: Mapping[str, object], reader: str | None = None) -> Iterator[Finding]:
    """With `reader`, or a scanner among the flags, no other scanner is checked."""
    file = file or find_config()
    try:
        configs = _readers_configs(file, flags, reader)
        sections = load_sections(file)
    except ConfigError as error:
        yield Finding("configuration", Health.FAULT, str(error), "Mend that; nothing else was checked.")
        return
    config = configs[0]
    yield Finding("configuration", Health.OK, str(file or "the defaults"))
    if file == SYSTEM_FILE and not flags.get("runtime_dir") and _is_installed():
        yield from check_units()
    readers: list[ReaderStatus] | None = []
    outputs: list[OutputStatus] | None = None
    served = False
    status = None
    try:
        with Client(config=config, connect_s=CONNECT_S, timeout_s=5 * CONNECT_S) as client:
            status = client.status()
    except Denied as error:
        yield Finding("service", Health.FAULT, str(error), AS_ROOT)
        readers = None  # a classifier may well hold the scanner, and cannot be asked
    except FpdError as error:
        yield _absent_service(config, error)
    else:
        yield _running_service(status)
        yield from _check_tcp(status)
        yield from _check_clock(status)
        outputs = status.outputs
        served = not flags.get("gallery")
        if served:  # the service may have another than the configured one
            config = replace(config, gallery=Path(status.gallery_file))
        # A scanner given by hand is to be tried, unless it is the one in use.
        asked_for = str(flags.get("scanner") or "").split(":", 1)[-1]
        readers = [
            each for each in status.readers if asked_for in each.detail and reader in (None, each.reader)
        ]
    if not config.server:
        yield from check_sockets(runtime_dir(config))
    if readers is not None:
        yield from check_readers(configs, readers)
    yield from check_outputs(sections, outputs)
    yield from check_site(config, status)
    yield check_models(config)
    if not config.server:
        yield from check_gallery(config, served)


def _readers_configs(file: Path | None, flags: Mapping[str, object], only: str | None) -> list[Config]:
    """The settings of each reader that is to be checked. There is at least one."""
    config = load_config(file, reader=only, **flags)
    if not file or flags.get("scanner"):
        return [config]
    names = reader_names(file)
    if only is None:
        return [load_config(file, reader=name, **flags) for name in names]
    if only not in names:
        raise ConfigError(f"{file} has no reader {only}, only {', '.join(names)}.")
    return [config]


def _is_installed() -> bool:
    return PLACES[MATCHER].exists() and Path("/run/systemd/system").is_dir()


def _absent_service(config: Config, error: FpdError) -> Finding:
    if config.server:
        return Finding("service", Health.FAULT, str(error), "Check the network, and `tcp` on the matcher.")
    detail = f"no matcher answers in {runtime_dir(config)}"
    if PLACES[MATCHER].exists():
        remedy = f"sudo systemctl restart {' '.join(UNITS)}; `journalctl -u 'fpd-*'` says why it stopped."
        return Finding("service", Health.FAULT, detail, remedy)
    return Finding("service", Health.WARNING, detail, "Start one with `fpd run`, or `sudo fpd install`.")


def _running_service(status: ServiceStatus) -> Finding:
    if not status.readers:
        remedy = "Start fpd-classifier; `journalctl -u 'fpd-classifier@*'` says why it stopped."
        return Finding("service", Health.FAULT, "the matcher runs, but no classifier has joined it", remedy)
    if status.log_failure:
        return Finding("service", Health.FAULT, status.log_failure, "Free some space on the gallery's disk.")
    return Finding("service", Health.OK, f"the matcher has run for {status.uptime_s:,.0f} s")


def _check_clock(status: ServiceStatus) -> Iterator[Finding]:
    if status.clock and status.clock.problem:
        detail = f"rules with hours or dates refuse everyone. {status.clock.problem.removesuffix(REMEDY)}"
        yield Finding("clock", Health.FAULT, detail.strip(), REMEDY)
    elif status.clock:
        now = local_time(status.clock.time, zone_named(status.clock.time_zone))
        yield Finding("clock", Health.OK, f"the rules go by {now:%Y-%m-%d %H:%M %Z}")


def _check_tcp(status: ServiceStatus) -> Iterator[Finding]:
    """Either half alone locks remote doors out, as after a move to a new board."""
    if status.tcp and not status.keys:
        remedy = "Restore a backup that has the keys, or make new ones with `fpd keys new`."
        yield Finding("tcp", Health.WARNING, f"it listens on {status.tcp}, but knows no key", remedy)
    elif status.keys and not status.tcp:
        remedy = "Set `tcp` in the configuration and restart the matcher, or `fpd keys revoke` them."
        yield Finding("tcp", Health.WARNING, "it knows keys, but does not listen on TCP", remedy)


def check_sockets(folder: Path) -> Iterator[Finding]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return
    sockets = sorted(folder.glob("*.sock"))
    reachable = sockets if folder.stat().st_mode & stat.S_IXOTH else []
    if exposed := [str(path) for path in (folder, *reachable) if path.stat().st_mode & stat.S_IWOTH]:
        names = " ".join(exposed)
        yield Finding("sockets", Health.FAULT, f"every user can write to {names}", f"chmod o-rw {names}")
    elif sockets:
        yield Finding("sockets", Health.OK, f"{len(sockets)} in {folder}, closed to other users")


def check_models(config: Config) -> Finding:
    """Takes a synthetic print the whole way, which also proves the compiled kernels on this processor."""
    try:
        from fpd.classify.classifier import Classifier
        from fpd.engine.pipeline import examine
        from fpd.verdict import HenryClass
        from sensor.synthetic.prints import draw_print

        classifier = Classifier.configured(config)
        probe = examine(draw_print(HenryClass.WHORL, 1), classifier)
    except Exception as error:  # a damaged model or library can fail in any way
        detail = f"{type(error).__name__}: {error}"
    else:
        if HenryClass.WHORL in probe.verdict.candidates:
            return Finding("models", Health.OK, "they load, and take a synthetic whorl for a whorl")
        detail = "they do not take a synthetic whorl for a whorl"
    return Finding("models", Health.FAULT, detail, "Check `experts` and `rule`, or install fpd again.")


def check_gallery(config: Config, served: bool = False) -> Iterator[Finding]:
    path = config.gallery
    folder = next(parent for parent in path.parents if os.access(parent, os.F_OK))
    if not os.access(folder, os.X_OK):
        yield Finding("gallery", Health.WARNING, f"not checked: {folder} is closed to this user", AS_ROOT)
        return
    if (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
        yield Finding("gallery", Health.FAULT, f"its disk has {free >> 20} MiB left", "Free some space.")
    if served and not path.exists():
        remedy = "Put it back, or restart the service and `fpd restore` a backup."
        yield Finding("gallery", Health.FAULT, f"{path} was removed while the service uses it", remedy)
        return
    if not path.exists():
        yield Finding("gallery", Health.OK, f"none yet; the matcher will make {path}")
        return
    if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        yield Finding("gallery", Health.FAULT, f"{path} is open to other users", f"chmod 600 {path}")
    key = None
    try:
        key = read_key(config.key_file)
        with Gallery.open(path, Access.READ, key) as gallery:
            gallery.check()
            yield Finding("gallery", Health.OK, f"{path} is sound; people: {gallery.census().people:,}")
    except WrongKey as error:
        health = Health.FAULT if key or config.key_file else Health.WARNING
        yield Finding("gallery", health, str(error), "Name the gallery's key with --key-file.")
    except FpdError as error:
        yield Finding("gallery", Health.FAULT, str(error), "Keep the file, and `fpd restore` a backup.")
