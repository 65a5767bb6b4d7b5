"""A site under random kills and cut links. FPD_STRESS=1 has a cluster of three servers, and otherwise one."""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from fpd.client import Client
from fpd.config import Config
from fpd.errors import Busy, TimedOut, Unavailable
from fpd.results import NotEnrolled
from tests.replication.site import NATS_SERVER, Site, stored, until
from tests.service.rig import PATIENCE_S, SMALL_BLANK

FULL = bool(os.environ.get("FPD_STRESS"))
FAULTS = 200
SERVERS, REPLICAS, BETWEEN_S = (3, 2, 1.5) if FULL else (1, 1, 0.1)  # an election takes several seconds
LONGEST_OUTAGE = 3  # in faults
FINGERS = {"p0": "L1", "p1": "W7", "p2": "R4", "p3": "L9"}
PEOPLE = [*FINGERS, *(f"q{number}" for number in range(20))]

pytestmark = pytest.mark.skipif(not NATS_SERVER, reason="needs nats-server")


class Desk:
    """Makes random changes at the primary, and keeps what was acknowledged."""

    def __init__(self, hub):
        self._config = Config(runtime_dir=hub.runtime)
        self._random = random.Random(1)
        self.expected = {}  # by person: name, suspended, has a finger
        self.changes = 0

    def work(self, stopping):
        with Client(config=self._config, timeout_s=PATIENCE_S, connect_s=PATIENCE_S) as client:
            while not stopping.wait(self._random.uniform(0, BETWEEN_S / 2)):
                self._change(client, self._random.choice(PEOPLE), self._random.random())
                self.changes += 1

    def _change(self, client, person, chance):
        name, suspended, has_finger = self.expected.get(person, (None, False, False))
        if person in FINGERS and chance < 0.3:
            assert insist(client.enrol, person, [stored(FINGERS[person], 101)], replace=True)
            has_finger = True
        elif person not in self.expected or chance < 0.5:
            insist(client.edit, person, name=(name := f"name {self.changes}"))
        elif chance < 0.8:
            suspended = not suspended
            insist(client.suspend if suspended else client.reinstate, person)
        elif chance < 0.9:
            insist(client.set_group, person, readers=[f"door-{self.changes}"])
        else:
            with suppress(NotEnrolled):  # if it had to be asked twice
                insist(client.delete, person)
            del self.expected[person]
            return
        self.expected[person] = name, suspended, has_finger


def insist(call, *arguments, **options):
    while True:
        with suppress(Busy, TimedOut, Unavailable):
            return call(*arguments, **options)


def keep_touching(board, stopping):
    """Through a real classifier, which keeps its touches while the matcher is away."""
    count = 0
    while not stopping.wait(BETWEEN_S * 2):
        board.touch("L1") if FULL and count % 10 == 0 else board.drop(SMALL_BLANK)
        count += 1
    return count


@pytest.mark.timeout(1200)
def test_nothing_is_lost_or_doubled_whatever_is_killed_or_cut():
    with Site(SERVERS) as site, ThreadPoolExecutor() as pool:
        hub = site.board("hub", "primary").up()
        replicas = [site.board(f"door-{number}").up() for number in range(REPLICAS)]
        site.settle(hub, *replicas)
        for replica in replicas:
            replica.start_reader(reader=replica.name)
        faults = [(server.stop, server.start) for server in site.servers]
        faults += [(link.cut, link.mend) for link in site.routes.values()]
        faults += [(board.cut, board.mend) for board in site.boards]
        faults += [(board.down, board.up) for board in site.boards]
        stopping = threading.Event()
        desk = Desk(hub)
        changing = pool.submit(desk.work, stopping)
        touching = [pool.submit(keep_touching, replica, stopping) for replica in replicas]
        try:
            followed = wreak(faults, hub, replicas[0])
        finally:
            stopping.set()
        changing.result()
        made = {replica.name: each.result() for replica, each in zip(replicas, touching, strict=True)}

        site.settle(hub, *replicas)
        people = {
            each.person: (each.name, each.suspended, bool(each.fingers)) for each in hub.client.people()
        }
        assert people == desk.expected
        until(lambda: Counter(board for board, _ in set(hub.touches())) == made, every_s=0.5)
        until(lambda: not any(each.events_waiting for each in hub.site.replicas))
        assert len(hub.touches()) == sum(made.values())
        assert not any("Traceback" in board.log("matcher") for board in site.boards)
        assert followed > 5, "the replica must have been following between the faults"
        print(f"\n{FAULTS} faults, {desk.changes} changes, {sum(made.values())} touches; followed {followed}")


def wreak(faults, hub, replica):
    """Says after how many of the faults the replica's gallery had changed."""
    chance = random.Random(2)
    repairs = {}  # with the step at which each is due
    seen = None
    followed = 0
    try:
        for step in range(FAULTS):
            cause, repair = chance.choice([each for each in faults if each[1] not in repairs])
            cause()
            repairs[repair] = step + chance.choice([0, 0, 0, chance.randint(1, LONGEST_OUTAGE)])
            time.sleep(chance.uniform(0, BETWEEN_S))
            for due in [each for each, at in repairs.items() if at <= step]:
                del repairs[due]
                due()
            time.sleep(chance.uniform(0, BETWEEN_S))
            contents = replica.contents()
            followed += contents != seen
            seen = contents
    finally:
        for repair in repairs:
            repair()
    return followed


def test_twenty_replicas_follow_one_primary():
    with Site(SERVERS) as site:
        hub = site.board("hub", "primary", has_links=False).up()
        hub.enrol("alice", "L1")
        replicas = [site.board(f"door-{number}", has_links=False).up() for number in range(20)]
        hub.client.suspend("alice")
        site.settle(hub, *replicas)
        assert {replica.answer("L1") for replica in replicas} == {"suspended"}
        until(lambda: [each.behind for each in hub.site.replicas] == [0] * 20)


@pytest.mark.skipif(not FULL, reason="needs a cluster, whose elections take long")
@pytest.mark.timeout(1200)
def test_changes_reach_the_replicas_whichever_server_is_lost():
    """A frozen server closes no connection, like one whose power has failed."""
    with Site(SERVERS) as site:
        hub = site.board("hub", "primary", has_links=False).up()
        replicas = [site.board(f"door-{number}", has_links=False).up() for number in range(REPLICAS)]
        hub.client.edit("alice", name="Alice")

        def obeyed_after_s(change, is_suspended):
            started = time.monotonic()
            change("alice")
            until(lambda: all(each.client.person("alice").suspended == is_suspended for each in replicas))
            return time.monotonic() - started

        for loss in (signal.SIGKILL, signal.SIGSTOP):
            for server in site.servers:
                site.settle(hub, *replicas)
                server.process.send_signal(loss)
                suspension_s = obeyed_after_s(hub.client.suspend, True)
                reinstatement_s = obeyed_after_s(hub.client.reinstate, False)
                print(
                    f"\n{loss.name}: suspended in {suspension_s:.3f} s, reinstated in {reinstatement_s:.1f} s"
                )
                server.stop()
                server.start()
                until(server.has_caught_up, every_s=0.5)
