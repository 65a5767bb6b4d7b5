"""A site of real matchers and real NATS servers on loopback, with links that a test can cut."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import nats

from fpd.engine.stored_probe import to_stored
from fpd.errors import Unavailable
from fpd.events import Expired, Identified
from fpd.gallery.database import Access
from fpd.gallery.gallery import Gallery
from fpd.service.replication.store import GALLERY
from tests.replication.forked import start_matcher
from tests.service.rig import PATIENCE_S, Rig, free_ports, probe

NATS_SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")


def free_port():
    return int(free_ports().rsplit(":", 1)[1])


def until(holds, patience_s=PATIENCE_S, every_s=0.02):
    """Gives the first true value. Boards announce no such thing as being equal, so it is asked for."""
    deadline = time.monotonic() + patience_s
    while not (value := holds()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(every_s)
    return value


def stored(finger, impression=0):
    """A print that a matcher can use without a classifier."""
    return to_stored(probe(finger, impression))


class Server:
    def __init__(self, folder, settings=""):
        self.folder = folder
        self.store = folder / "store"
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.settings = settings
        self.process = None
        folder.mkdir()

    def start(self, has_jetstream=True):
        config = self.folder / "nats.conf"
        jetstream = f'jetstream {{ store_dir: "{self.store}" }}' if has_jetstream else ""
        config.write_text(f'listen: "127.0.0.1:{self.port}"\n{jetstream}\n{self.settings}')
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([NATS_SERVER, "-c", config], stdout=log, stderr=log)
        until(self._listens)

    def stop(self, kill=True):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()

    def ask(self, question):
        """Gives the result of a coroutine function of JetStream."""

        async def run():
            async with await nats.connect(self.url) as client:
                return await question(client.jetstream())

        return asyncio.run(run())

    def has_caught_up(self):
        """Whether every copy of the gallery's stream is current."""
        with suppress(nats.errors.Error, TimeoutError):
            cluster = self.ask(lambda jetstream: jetstream.stream_info(GALLERY)).cluster
            return bool(cluster.leader) and all(each.current for each in cluster.replicas)
        return False

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


class Link:
    """Relays a port of its own to another. While it is cut, it swallows whatever it is sent."""

    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self.is_cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_cut = True

    def mend(self):
        self.is_cut = False
        self._hang_up()

    def close(self):
        self._sockets.append(self._listener)
        self._hang_up()

    def _hang_up(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                self._sockets.append(near)
                try:
                    far = socket.create_connection(self._target)
                except OSError:
                    near.close()
                    continue
                self._sockets.append(far)
                for source, target in ((near, far), (far, near)):
                    with suppress(OSError):
                        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=(source, target), daemon=True).start()

    def _relay(self, source, target):
        has_lost = False  # TCP never goes on after a hole
        with suppress(OSError):
            while data := source.recv(1 << 16):
                has_lost |= self.is_cut
                if not has_lost:
                    target.sendall(data)
        with suppress(OSError):
            if not self.is_cut:
                target.shutdown(socket.SHUT_RDWR)


class Board(Rig):
    """A matcher, whose reader is scripted and has the name of the board."""

    def __init__(self, name, **settings):
        super().__init__()
        self.name = name
        self.settings |= {"board": name, "pause_after": 0} | settings
        self.links = []
        self.matcher = None
        self._reader = None

    def up(self, patch=None, **settings):
        self.settings |= settings
        self.matcher = start_matcher(self.settings, self.folder / "matcher.log", patch)
        self.callback(self.down)
        self._reader = None
        self.client.close()
        return self

    def down(self, kill=True):
        self.matcher.kill() if kill else self.matcher.terminate()
        self.matcher.join(PATIENCE_S)
        assert kill or self.matcher.exitcode == 0

    def restart(self, patch=None, **settings):
        self.down(kill=False)
        return self.up(patch, **settings)

    def cut(self):
        for link in self.links:
            link.cut()

    def mend(self):
        for link in self.links:
            link.mend()

    @property
    def site(self):
        return self.client.status().replication

    @property
    def reader(self):
        self._reader = self._reader or self.scripted_reader(self.name)
        return self._reader

    def enrol(self, person, finger, name="right-index", **options):
        assert self.client.enrol(person, [stored(finger, 101)], finger=name, **options)

    def answer(self, finger):
        """The status, or for a denial its reason."""
        found = self.client.identify(stored(finger), reader=self.name)
        return str(found.reason or found.status)

    def touches(self):
        """Those in its log, as (board, touch)."""
        events = self.client.find_events()
        return [(each.board, each.touch) for each in events if isinstance(each, Identified | Expired)]

    def contents(self):
        """All that boards must have in common, read from the file."""
        with closing(Gallery.open(self.gallery, Access.READ)) as gallery, gallery.reading() as tables:
            templates = sorted(
                (row.person, row.finger, row.enrolled_at, tables.templates.features(row).template)
                for row in tables.templates.every()
            )
            people = sorted(tables.people.every(), key=lambda row: row.id)
            return people, templates, tables.groups.every(), tables.directions.every()


class Site(ExitStack):
    def __init__(self, servers=1, settings=""):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="fpd-site-")))
        self.key = self.new_key("site.key")
        self.servers = [Server(self.folder / f"nats-{number}", settings) for number in range(servers)]
        self.server = self.servers[0]
        self.boards = []
        self.routes = {}  # the links between servers, by (from, to)
        if servers > 1:
            self._cluster()
        for server in self.servers:
            self.callback(server.stop)

    def __enter__(self):
        try:
            for server in self.servers:
                server.start()
        except BaseException:
            self.close()
            raise
        return self

    def new_key(self, name):
        file = self.folder / name
        file.write_bytes(os.urandom(32))
        file.chmod(0o600)
        return file

    def board(self, name, role="replica", gallery=None, has_links=True, **settings):
        """It is not started yet."""
        board = self.enter_context(Board(name, role=role, site_key=self.key))
        if has_links:
            board.links = [self.enter_context(closing(Link(server.port))) for server in self.servers]
        ports = [each.port for each in board.links or self.servers]
        board.settings |= {"nats": ",".join(f"nats://127.0.0.1:{port}" for port in ports)} | settings
        if gallery:
            shutil.copy(gallery, board.gallery)
        self.boards.append(board)
        return board

    def settle(self, primary, *replicas):
        """Returns when the replicas have all of the primary's gallery, and know it."""

        def is_settled():
            with suppress(Unavailable):
                return not primary.site.behind and all(map(is_equal, replicas))
            return False

        def is_equal(replica):
            site = replica.site
            is_in_touch = not (site.problem or site.out_of_date) and site.primary == primary.name
            return is_in_touch and replica.contents() == primary.contents()

        try:
            until(is_settled)
        except AssertionError as error:
            for board in (primary, *replicas):
                error.add_note(f"{board.site}\n{board.log('matcher')[-3000:]}")
            raise

    def _cluster(self):
        """A server dials only those after it, so each pair has one route, and that goes through a link."""
        ports = [free_port() for _ in self.servers]
        nowhere = self.enter_context(socket.socket())  # holds a port on which nothing listens
        nowhere.bind(("127.0.0.1", 0))
        closed = nowhere.getsockname()[1]
        for number, server in enumerate(self.servers):
            for other in range(number + 1, len(ports)):
                self.routes[number, other] = self.enter_context(closing(Link(ports[other])))
            dialled = [link.port for (source, _), link in self.routes.items() if source == number] or [closed]
            routes = ", ".join(f'"nats://route:secret@127.0.0.1:{port}"' for port in dialled)
            server.settings += f"""
                server_name: n{number}
                cluster {{
                    name: fpd, listen: "127.0.0.1:{ports[number]}", advertise: "127.0.0.1:{closed}"
                    authorization {{ user: route, password: secret }}
                    routes: [{routes}]
                }}
            """
