"""Real daemons on real sockets in a scratch folder, and the means to wait for what they do."""

import itertools
import json
import os
import resource
import secrets
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

import cv2
import msgspec
import zmq

from fpd.classify.classifier import Classifier
from fpd.cli.serve import DAEMONS
from fpd.client import Client
from fpd.config import Config
from fpd.engine.pipeline import examine
from fpd.engine.stored_probe import PackedProbe
from fpd.events import Connected, Expired, Identified, ScannerState, TouchFailed
from fpd.keys import KeyRing
from fpd.match.residue import is_residue
from fpd.protocol import now
from fpd.service.reader_protocol import ReaderReport, ReportedTouch
from fpd.service.supervisor import Daemon
from sensor.synthetic.prints import draw_blank, draw_print

PATIENCE_S = 90  # only a failing test waits this long
VALID_S = 60  # so that no touch expires merely because the machine is busy
FPD = [sys.executable, "-m", "fpd"]
SMALL_BLANK = b"P5 64 64 255\n" + bytes([250]) * 64 * 64
PEOPLE = {"alice": "L1", "bob": "W7", "carol": "R4"}


@cache
def frame(finger, impression=0):
    """`finger` is a class and a seed, as in L1, or "blank"."""
    return draw_blank() if finger == "blank" else draw_print(finger[0], int(finger[1:]), impression)


def image(finger, impression=0):
    return cv2.imencode(".png", frame(finger, impression).pixels)[1].tobytes()


classifier = cache(Classifier)


@cache
def probe(finger, impression=0):
    return examine(frame(finger, impression), classifier())


_touched = defaultdict(lambda: [0, 1, 101, 102])  # the impressions that tests use by number


def new_impression(finger):
    """A reader refuses a print that lies where an earlier one lay, and a rare new one does by chance."""
    if finger == "blank":
        return 0
    earlier = [probe(finger, number).template.minutiae for number in _touched[finger]]
    number = _touched[finger][-1] + 1
    while is_residue(probe(finger, number).template.minutiae, earlier):
        number += 1
    _touched[finger].append(number)
    return number


def free_ports():
    """A loopback address whose port and the next are free, below those that the kernel hands out."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            socket.create_server(("127.0.0.1", port + 1)).close()
            return f"tcp://127.0.0.1:{port}"


def curve(key_file):
    """The options of a `Wire` that connects with this key."""
    key = json.loads(key_file.read_text())
    names = {"curve_serverkey": "server", "curve_publickey": "public", "curve_secretkey": "secret"}
    return {option: key[name].encode() for option, name in names.items()}


def read_line(stream):
    """From an unbuffered pipe."""
    assert select.select([stream], [], [], PATIENCE_S)[0], "no line came"
    return stream.readline().decode()


class Listener:
    """A subscriber that is connected once it is made. `seen` holds all that it has read."""

    def __init__(self, client, **options):
        self._events = client.events(for_s=options.pop("for_s", 3 * PATIENCE_S), **options)
        self.seen = []
        self.next(Connected)

    def next(self, kind=object, **fields):
        for event in self._events:
            self.seen.append(event)
            if isinstance(event, kind) and all(getattr(event, k) == v for k, v in fields.items()):
                return event
        raise AssertionError(f"no {kind} with {fields} after {self.seen[-5:]}")

    def answer(self):
        return self.next(Identified | Expired | TouchFailed)

    def close(self):
        self._events.close()


class Wire:
    """A bare socket, as a client in another language would have."""

    def __init__(self, endpoint, kind=zmq.DEALER, **options):
        self.socket = zmq.Context.instance().socket(kind)
        for name, value in {"linger": 0, "rcvtimeo": 1000 * PATIENCE_S, **options}.items():
            setattr(self.socket, name, value)
        self.socket.connect(endpoint)

    def send(self, *frames, **fields):
        self.socket.send_multipart(frames or [msgspec.json.encode({"id": secrets.token_hex(8)} | fields)])

    def receive(self):
        return json.loads(self.socket.recv_multipart()[-1])

    def ask(self, *frames, **fields):
        self.send(*frames, **fields)
        return self.receive()

    def code(self, *frames, **fields):
        return self.ask(*frames, **fields).get("error", {}).get("code")

    def close(self):
        self.socket.close()


class ScriptedReader:
    """Speaks for a classifier, with probes that a real one made, so that a test can choose their age."""

    def __init__(self, wire, name, session=None):
        self.wire, self.name, self.session = wire, name, session or secrets.token_hex(8)
        self._numbers = itertools.count(1)
        self.orders, self._heard_at = {"epoch": None, "answered": 0}, 0
        self.report()
        self.await_orders()

    def report(self, touch=None):
        report = ReaderReport(
            id="r",
            reader=self.name,
            session=self.session,
            model=classifier().version,
            state=ScannerState.READY,
            epoch=self.orders["epoch"],
            touch=touch,
        )
        self.wire.send(msgspec.json.encode(report))

    def await_orders(self):
        self.orders, self._heard_at = self.wire.receive(), now()
        assert self.orders.get("type") == "orders", self.orders

    def touch(self, finger, impression=None, age_s=0, **fields):
        """Returns the touch once the matcher has answered it."""
        if impression is None:
            impression = new_impression(finger)
        fields = {"probe": PackedProbe.of(probe(finger, impression))} | fields
        clock = self.orders["clock"] + now() - self._heard_at - age_s
        touch = ReportedTouch(number=next(self._numbers), clock=clock, **fields)
        self.report(touch)
        while self.orders["answered"] < touch.number:
            self.await_orders()
        return touch


class Rig(ExitStack):
    """Stops what it started. Its folder is short, since a socket's path has only 107 bytes."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="fpd-", dir="/tmp"))
        self.callback(shutil.rmtree, self.folder)
        self.folder.chmod(0o711)
        self.runtime, self.gallery, self.inbox = (self.folder / name for name in ("run", "g.db", "inbox"))
        self.inbox.mkdir()
        self.keys = KeyRing(self.folder / "keys")
        self.settings = {"config": os.devnull, "runtime_dir": self.runtime, "gallery": self.gallery}
        self.settings |= {"valid_s": VALID_S, "requests_per_s": 1e6}
        self.environment = os.environ | {"FPD_CONFIG": os.devnull, "FPD_RUNTIME_DIR": str(self.runtime)}
        config = Config(runtime_dir=self.runtime)
        self.client = self.enter_context(Client(config=config, timeout_s=PATIENCE_S, connect_s=PATIENCE_S))
        self._files = itertools.count()

    def start(self, name, patch=None, **settings):
        """`patch` is Python that the daemon runs first, to bring about a fault."""
        log = self.enter_context((self.folder / f"{name}.log").open("ab"))
        daemon = Daemon(name, self.settings | settings, log)
        if name not in DAEMONS:
            daemon.command = [*FPD, name]
        if patch:
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            (folder / "sitecustomize.py").write_text(patch)
            daemon.environment["PYTHONPATH"] = os.pathsep.join([str(folder), *sys.path])
        try:
            return self.enter_context(daemon)
        except Exception as error:
            error.add_note(self.log(name))
            raise

    def start_reader(self, state=ScannerState.READY, **settings):
        """A classifier on the inbox, once the matcher has seen its scanner in that state."""
        with closing(Listener(self.client)) as events:
            daemon = self.start("classifier", **{"scanner": f"folder:{self.inbox}"} | settings)
            while getattr(events.next(), "state", None) != state:
                pass
        return daemon

    def await_lease_end(self):
        beats = self.wire("events", zmq.SUB, subscribe=b"")
        while any(reader.enrolling for reader in self.client.status().readers):
            beats.receive()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def listen(self, client=None, **options):
        return self.enter_context(closing(Listener(client or self.client, **options)))

    def wire(self, channel, kind=zmq.DEALER, **options):
        endpoint = channel if "://" in channel else f"ipc://{self.runtime}/{channel}.sock"
        return self.enter_context(closing(Wire(endpoint, kind, **options)))

    def scripted_reader(self, name="scripted", session=None):
        return ScriptedReader(self.wire("reader"), name, session)

    def drop(self, data, name=None):
        """Puts a file where the folder scanner finds it."""
        path = self.inbox / (name or f"{next(self._files)}.png")
        path.write_bytes(data)
        return path

    def touch(self, finger, name=None):
        """Presents a new impression of the finger at the folder scanner."""
        return self.drop(image(finger, new_impression(finger)), name)

    def key(self, name, *rights, readers=()):
        self.keys.add(name, list(rights), file := self.folder / f"{name}.key", readers)
        return file

    def fpd(self, *arguments, **options):
        options = {"env": self.environment, "timeout": PATIENCE_S} | options
        return subprocess.run([*FPD, *map(str, arguments)], capture_output=True, text=True, **options)

    def spawn(self, *command, **options):
        """A child whose output `read_line` can wait for."""
        options = {"env": self.environment, "stdout": subprocess.PIPE, "bufsize": 0} | options
        process = self.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.callback(process.kill)
        return process


def resident_mb(process, field="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def cap_memory(process, more_mb):
    cap = round(resident_mb(process, "VmData") + more_mb) << 20
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))
