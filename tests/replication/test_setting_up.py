"""The manual's server configuration, TLS and logins, bad settings, the installer and the console."""

import asyncio
import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import nats
import nkeys
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.config import Config, load_config
from fpd.errors import ConfigError, Unavailable
from fpd.gallery.sharing import Version
from fpd.service.replication.collecting import is_sound
from fpd.service.replication.messages import Change, SiteKey
from fpd.service.replication.settings import Settings
from fpd.service.replication.store import GALLERY, HEAD_SUBJECT, WITHDRAWALS_SUBJECT
from fpd.system.install import CREDENTIALS, remove_files, write_files
from tests.outputs.certificates import self_signed
from tests.replication.site import until
from tests.web.rig import Console

MANUAL = (Path(__file__).parents[2] / "docs" / "replicas.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def written(file, text):
    file.write_text(text)
    return file


def restart_server(site, settings):
    site.server.stop()
    site.server.settings = settings
    site.server.start()


def test_the_manuals_users_can_do_their_part_and_a_replica_no_more(site, enrolled_gallery):
    restart_server(site, block("text").split("\n", 2)[2])
    logins = {name: written(site.folder / name, f"{name}:{name}'s password\n") for name in ("hub", "gate")}
    hub = site.board("hub", "primary", enrolled_gallery, nats_login=logins["hub"]).up()
    gate = site.board("gate", nats=f"nats://gate:hunter2@127.0.0.1:{site.server.port}").up()
    assert "Authorization Violation" in gate.site.problem
    assert "hunter2" not in gate.site.problem + gate.log("matcher")
    gate.restart(nats=site.server.url, nats_login=logins["gate"])
    hub.client.suspend("alice")
    site.settle(hub, gate)
    gate.reader.touch("W7")
    until(hub.touches)
    assert "Violation" not in (site.server.folder / "log").read_text()

    async def overstep():
        refusals = asyncio.Queue()
        login = {"user": "gate", "password": "gate's password", "error_cb": refusals.put}
        async with await nats.connect(site.server.url, **login) as client:
            await client.subscribe("fpd.reports")
            for subject in (
                HEAD_SUBJECT,
                WITHDRAWALS_SUBJECT,
                f"$JS.API.STREAM.PURGE.{GALLERY}",
                "_INBOX.another",
            ):
                await client.publish(subject, b"")
            return [str(await refusals.get()) for _ in range(5)]

    assert all("permissions violation" in each for each in asyncio.run(overstep()))
    with pytest.raises(Unavailable, match="permissions violation"):
        gate.client.promote(force=True)
    assert (hub.site.role, gate.site.role) == ("primary", "replica")


def test_tls_checks_the_server_and_shows_the_boards_certificate(site):
    plain = site.board("plain", "primary", nats=site.server.url.replace("nats:", "tls:")).up()
    assert not plain.site.connected and "Cannot reach" in plain.site.problem
    certificate, key = self_signed(site.folder)
    both = written(site.folder / "board.pem", certificate.read_text() + key.read_text())
    files = f'cert_file: "{certificate}", key_file: "{key}", ca_file: "{certificate}"'
    restart_server(site, f"tls {{ {files}, verify: true }}\nauthorization {{ token: sesame }}")
    until(lambda: "certificate verify failed" in plain.site.problem)
    plain.restart(nats_ca=certificate, nats_login=written(site.folder / "login", "sesame"))
    assert plain.site.problem
    plain.restart(nats_certificate=both)
    until(lambda: not plain.site.problem)


def key_pair(letter, prefix):
    return nkeys.from_seed(nkeys.encode_seed(letter * 32, prefix))


def jwt(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {
        "iss": issuer.public_key.decode(),
        "sub": subject.public_key.decode(),
        "nats": claims | {"version": 2},
    }
    signed = b".".join(
        encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
    )
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


def test_an_nkey_and_a_creds_file_log_in(site):
    user = key_pair(b"u", nkeys.PREFIX_BYTE_USER)
    operator = key_pair(b"o", nkeys.PREFIX_BYTE_OPERATOR)
    account, system = (key_pair(letter, nkeys.PREFIX_BYTE_ACCOUNT) for letter in (b"a", b"s"))
    restart_server(site, f"authorization {{ users: [{{ nkey: {user.public_key.decode()} }}] }}")
    hub = site.board("hub", "primary", nats_login=written(site.folder / "seed", user.seed.decode())).up()
    until(lambda: not hub.site.problem)

    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "disk_storage", "mem_storage", "streams", "consumer"), -1)
    accounts = {
        account.public_key.decode(): jwt(operator, account, type="account", limits=limits),
        system.public_key.decode(): jwt(operator, system, type="account"),
    }
    restart_server(
        site,
        f'operator: "{jwt(operator, operator, type="operator")}"\nresolver: MEMORY\n'
        f"system_account: {system.public_key.decode()}\nresolver_preload: {json.dumps(accounts)}",
    )
    creds = (
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, type='user', **unlimited)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    hub.restart(nats_login=written(site.folder / "hub.creds", creds))
    until(lambda: not hub.site.problem)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"nats": None}, "needs the server"),
        ({"role": None}, "needs a role"),
        ({"site_key": None}, "/dev/urandom"),
        ({"site_key": "short"}, "is no site key"),
        ({"site_key": "missing"}, "missing or closed"),
        ({"site_key": "."}, "Is a directory"),
        ({"nats": "hub:4222"}, "nats://hub.local:4222"),
        ({"nats": "nats://u:hunter2@hub:port"}, "nats://hub.local:4222"),
        ({"nats_login": "lines"}, "one line"),
        ({"nats_ca": "lines"}, "no certificate"),
        ({"nats_certificate": "lines"}, "certificate and its open key"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, words):
    for name, text in {"good": "k" * 32, "short": "k" * 31, "lines": "a\nb"}.items():
        written(tmp_path / name, text)
    values = {"nats": "nats://127.0.0.1:1", "role": "replica", "site_key": "good"} | settings
    paths = {key: tmp_path / value for key, value in values.items() if value and key not in ("nats", "role")}
    with pytest.raises(ConfigError, match=words) as refusal:
        Settings.of(Config(**values | paths))
    assert "hunter2" not in str(refusal.value)


def test_a_single_board_loads_none_of_it_and_a_missing_extra_gets_one_line(tmp_path):
    script = """
import sys
import fpd.service.matcher.daemon
assert not [name for name in sys.modules if "replication" in name or name == "nats"]
sys.modules["nats"] = None
from fpd.cli.serve import main
main("matcher")
"""
    settings = {"FPD_CONFIG": "/dev/null", "FPD_NATS": "nats://127.0.0.1:1", "FPD_RUNTIME_DIR": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (78, 1) and "fpd[nats]" in ended.stderr


def test_the_installer_hands_roots_secrets_to_the_matcher(tmp_path, monkeypatch):
    (folder := tmp_path / "etc/fpd").mkdir(parents=True)
    config = written(folder / "fpd.toml", block("toml"))
    drop_in = tmp_path / CREDENTIALS.relative_to("/")
    write_files(tmp_path, Path("/opt/fpd/bin/fpd"), {})
    loaded = dict(re.findall(r"^LoadCredential=(.*?):(.*)", drop_in.read_text(), re.MULTILINE))
    assert loaded == {"site-key": "/etc/fpd/site.key", "nats-login": "/etc/fpd/nats.login"}

    (credentials := tmp_path / "credentials").mkdir()
    written(credentials / "site-key", "k" * 32)
    written(credentials / "nats-login", "gate:a:b")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    settings = Settings.of(load_config(config))
    assert (settings.site_key, settings.options) == (b"k" * 32, {"user": "gate", "password": "a:b"})
    assert drop_in in remove_files(tmp_path, Path("/opt/fpd/bin/fpd"))
    write_files(tmp_path, Path("/opt/fpd/bin/fpd"), {})
    config.write_text("")
    write_files(tmp_path, Path("/opt/fpd/bin/fpd"), {})
    assert not drop_in.exists()


def test_the_console_and_the_metrics_cover_the_site(site, hub, gate):
    gate.reader.touch("L1")
    until(lambda: hub.touches() and hub.client.status().reader_names)
    admin = Console(hub).operator()
    overview = admin.get("/").text
    assert "hub is the primary" in overview and "last contact" in overview and "alice" in overview
    assert "<option >gate</option>" in admin.get("/history").text
    readers = admin.get("/readers").text
    assert (
        "In step" in readers and "On the replica gate" in readers and "/reader/direction?name=gate" in readers
    )
    metrics = admin.get("/metrics").text
    assert 'fpd_replica_lag_seconds{replica="gate"} 0.0' in metrics and "fpd_primary 1.0" in metrics
    assert 'fpd_replica_last_contact_seconds{replica="gate"}' in metrics

    hub.client.set_group("office", readers=["hub"])
    site.settle(hub, gate)
    at_the_gate = Console(gate).operator()
    assert "unknown reader" not in at_the_gate.get("/").text
    for path, offer in {
        "/": "/people/new",
        "/people": "/people/import",
        "/person?id=alice": "/person/suspend",
        "/groups": "New group",
        "/readers": "/reader/direction",
    }.items():
        assert offer in admin.get(path).text
        assert offer not in at_the_gate.get(path).raise_for_status().text
    assert "Make changes at the primary, hub" in at_the_gate.get("/people").text


@given(st.binary(max_size=400), st.integers(0, 279))
def test_only_an_untouched_message_opens_and_only_under_its_key_and_subject(noise, place):
    key = SiteKey(b"k" * 32)
    change = Change("site", "person 1", Version(1, 2), None)
    sealed = key.seal("a", change)
    altered = sealed[:place] + bytes([sealed[place] ^ 1]) + sealed[place + 1 :]
    assert key.open("a", sealed, Change) == change
    assert not any(key.open("a", data, Change) for data in (noise, altered, sealed[:place]))
    assert not key.open("b", sealed, Change) and not SiteKey(b"l" * 32).open("a", sealed, Change)


@pytest.mark.parametrize(
    "fault", [{"event": "new kind"}, {"time": 1e300}, {"reader": "a\nb"}, {"filed_at": "x"}, {"count": None}]
)
def test_an_event_that_the_log_could_not_show_is_left_out(fault):
    event = {"event": "lost", "epoch": "e", "sequence": 1, "reader": "gate", "time": 1.0, "count": 1}
    assert is_sound(event) and not is_sound(event | fault)
