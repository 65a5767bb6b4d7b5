"""`fpd web` and its subcommands, as a person or systemd runs them."""

import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from fpd.web import settings
from fpd.web.settings import WebSettings
from tests.service.rig import FPD, PATIENCE_S, read_line
from tests.web.rig import PASSWORD, Console, server_events

NOBODY = 65534
# The console takes 127.0.0.1 for an address of the network, so that no test listens on one.
OFF_LOOPBACK = "import fpd.web.settings as s\ns.WebSettings.is_loopback = False"


def test_the_first_start_prints_a_link_and_a_signal_stops_it_cleanly(rig):
    process = rig.spawn(*FPD, "web", "--port", 0, "--state-dir", rig.folder / "state", stderr=subprocess.PIPE)
    lines = [read_line(process.stdout) for _ in range(3)]
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/welcome\?key=[\w-]{40,}\n", lines[2])
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 0
    assert process.stderr.read() == b""


def test_no_link_goes_to_the_journal(rig):
    reading, writing = os.pipe()
    pipe = os.fstat(writing)
    unit = {"JOURNAL_STREAM": f"{pipe.st_dev}:{pipe.st_ino}", "STATE_DIRECTORY": str(rig.folder / "state")}
    rig.spawn(*FPD, "web", stdout=writing, env=rig.environment | unit | {"FPD_WEB_PORT": "0"})
    os.close(writing)
    with os.fdopen(reading, "rb", buffering=0) as journal:
        read_line(journal)
        assert "`sudo fpd web link`" in read_line(journal)
    assert (rig.folder / "state" / "console.db").exists()


def test_a_forgotten_password_is_reset_from_the_terminal(console):
    operator = console.operator("desk")
    link = console.rig.fpd("web", "reset", operator.name, "--state-dir", console.state).stdout.split()[-1]
    assert not operator.is_signed_in()
    operator.form(link, password=PASSWORD[::-1], repeated=PASSWORD[::-1])
    assert operator.is_signed_in()
    assert console.accounts.operator(operator.name).role == "desk"
    unknown = console.rig.fpd("web", "--state-dir", console.state, "reset", "nobody")
    assert unknown.returncode == 1 and operator.name in unknown.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_the_state_to_its_user(rig):
    state = rig.folder / "state"
    state.mkdir(mode=0o700)
    os.chown(state, NOBODY, NOBODY)
    assert "/welcome?key=" in rig.fpd("web", "link", "--state-dir", state).stdout
    assert {(file.name, file.stat().st_uid) for file in state.iterdir()} == {("console.db", NOBODY)}


def test_the_installed_consoles_state_is_the_default_where_it_exists(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "own"))
    monkeypatch.setattr(settings, "SYSTEM_STATE", tmp_path / "installed")
    assert settings.default_state_dir() == tmp_path / "own" / "fpd" / "web"
    settings.SYSTEM_STATE.mkdir()
    assert settings.default_state_dir() == tmp_path / "installed"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "board.example.org", "127.0.0.1", "::1"])
def test_any_address_but_loopback_needs_tls(host):
    assert WebSettings(state_dir=Path(), host=host).uses_tls == (host not in ("127.0.0.1", "::1"))


def test_off_loopback_it_makes_a_certificate_keeps_it_and_guards_the_metrics(rig):
    console = Console(rig, patch=OFF_LOOPBACK, web_name="door.example.org")
    certificate = console.state / "certificate.pem"
    made = certificate.read_bytes()
    trusting = {"verify": ssl.create_default_context(cafile=certificate)}
    operator = console.operator(**trusting)
    assert console.url.startswith("https://") and certificate.stat().st_mode & 0o077 == 0
    assert all(cookie.secure for cookie in operator.cookies.jar)
    for host, status in {"door.example.org": 200, "192.0.2.7:7480": 200, "other.example.org": 400}.items():
        assert console.stranger(**trusting).get("/sign-in", headers={"host": host}).status_code == status
    assert console.stranger(**trusting).get("/metrics").status_code == 401
    assert console.program("view", **trusting).get("/metrics").status_code == 403
    assert "fpd_up 0.0" in console.program("metrics", **trusting).get("/metrics").text
    console.daemon.stop()
    console.daemon.start()
    assert certificate.read_bytes() == made


def test_a_taken_port_and_a_bad_certificate_are_named(rig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        failed = rig.fpd("web", "--port", port, "--state-dir", rig.folder / "state")
    assert failed.returncode == 1 and f"port {port}: Address already in use" in failed.stderr
    failed = rig.fpd("web", "--port", 0, "--state-dir", rig.folder / "state", "--certificate", rig.gallery)
    assert failed.returncode == 78 and "not a PEM certificate" in failed.stderr


def test_it_stops_without_complaint_while_a_stream_is_open(rig):
    rig.start("matcher")
    console = Console(rig)
    with console.program("view").stream("GET", "/api/events/stream") as response:
        events = server_events(response)
        next(events)
        console.daemon.stop()
        assert list(events) == []
    assert console.daemon.process.returncode == 0
    assert rig.log("web") == ""


def test_the_console_loads_nothing_heavy(console, admin):
    admin.get("/")
    loaded = Path(f"/proc/{console.daemon.process.pid}/maps").read_text()
    assert "zmq" in loaded
    assert not re.search("/(numpy|cv2|onnxruntime|PIL)/", loaded)


def test_the_daemons_load_nothing_of_the_web_or_of_the_option_parser():
    modules = "fpd.cli.serve, fpd.service.matcher.daemon, fpd.service.reader.daemon"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"typer", "litestar", "uvicorn", "jinja2", "argon2", "prometheus_client"}.isdisjoint(
        loaded.split()
    )
