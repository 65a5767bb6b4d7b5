"""A replica has the primary's people and rules, takes no change itself, and goes on when it is cut off."""

import json
import time
from datetime import date
from pathlib import Path

import pytest

from fpd import Engine
from fpd.access import PersonChange
from fpd.errors import NotPrimary
from fpd.events import Identified, Stale
from fpd.gallery.caller import Caller
from fpd.gallery.cipher import read_key
from fpd.gallery.database import Access
from fpd.registry.registry import Registry
from fpd.results import Record
from fpd.service.replication.store import GALLERY
from fpd.service.supervisor import StartFailed
from tests.registry.probes import verdict
from tests.replication.site import stored, until
from tests.service.rig import probe

REBOOTED = """
import time
from fpd.registry import board
from fpd.service.replication import replica
board.this_boot = replica.this_boot = lambda: b"{boot:016d}"
clock, gettime, booted = time.time, time.clock_gettime, time.clock_gettime(time.CLOCK_BOOTTIME)
time.time = lambda: clock() + {jump_s}
time.clock_gettime = lambda which: gettime(which) - booted
"""


def live_messages(site):
    async def read(jetstream):
        state = (await jetstream.stream_info(GALLERY, subjects_filter=">")).state
        return {subject: (await jetstream.get_last_msg(GALLERY, subject)).data for subject in state.subjects}

    return site.server.ask(read)


def bytes_under(folder):
    return b"".join(file.read_bytes() for file in Path(folder).rglob("*") if file.is_file())


def test_a_replica_follows_people_rules_and_the_time_zone_and_refuses_changes(site, hub, gate):
    assert [gate.answer(finger) for finger in ("L1", "W7", "L9")] == ["match", "match", "no_match"]
    hub.enrol("dora", "L9")
    hub.enrol("alice", "W3", "left-thumb")
    hub.client.delete("alice", finger="right-index")
    hub.client.set_group("office", readers=["hub"])
    hub.client.edit("bob", groups=["office"], name="Bob B", card="0042")
    hub.client.edit("carol", rename="caroline", valid_until=date(2025, 1, 1))
    hub.client.set_direction("gate", "in")
    hub.restart(time_zone="Pacific/Auckland")
    site.settle(hub, gate)
    answers = [gate.answer(finger) for finger in ("L9", "W3", "L1", "W7", "R4")]
    assert answers == ["match", "match", "no_match", "wrong_reader", "no_longer_valid"]
    assert [each.person for each in gate.client.find_people("carol").people] == ["caroline"]
    until(lambda: gate.client.status().clock.time_zone == "Pacific/Auckland")

    client = gate.client
    client.backup(backup := site.folder / "backup")
    for change in (
        lambda: client.enrol("eve", [stored("R8")]),
        lambda: list(client.enrol_live("eve")),
        lambda: client.import_records("eve", [Record(b"")]),
        lambda: client.suspend("bob"),
        lambda: client.reinstate("nobody"),
        lambda: client.delete("bob"),
        lambda: client.edit("bob", groups=[]),
        lambda: client.delete_group("office"),
        lambda: client.set_direction("gate", "out"),
        lambda: client.restore(backup, replace=True),
    ):
        with pytest.raises(NotPrimary, match="the primary, hub"):
            change()
    gate.down(kill=False)
    with Engine(gate.gallery) as engine, pytest.raises(NotPrimary, match="hub"):
        engine.delete_group("office")
    assert gate.contents() == hub.contents()


def test_a_suspension_withdraws_an_open_match_and_a_deletion_leaves_nothing_behind(site, hub, gate):
    hub.client.edit("alice", name="Alice Quillfeather")
    site.settle(hub, gate)
    template = probe("L1", 101).template.to_bytes()[20:60]
    assert template in bytes_under(gate.folder) and b"Quillfeather" in bytes_under(gate.folder)
    slow_listener = gate.listen()
    gate.reader.touch("L1")
    hub.client.suspend("alice")
    until(lambda: gate.answer("L1") == "suspended")
    assert slow_listener.next(Stale | Identified).__class__ is Stale

    before = live_messages(site)
    hub.client.delete("alice")
    site.settle(hub, gate)
    changed = [len(data) for subject, data in live_messages(site).items() if data != before[subject]]
    assert len(changed) == 2 and max(changed) < 300  # the person and the finger, with nothing in them
    until(
        lambda: template not in bytes_under(gate.folder) and b"Quillfeather" not in bytes_under(gate.folder)
    )

    until(hub.touches)
    opaque_id = hub.client.person("bob").opaque_id.encode()
    site.server.stop(kill=False)
    on_the_server = bytes_under(site.server.store)
    assert b"fpd.gallery.prints" in on_the_server and b"fpd.events" in on_the_server
    for secret in (template, b"Quillfeather", b"alice", b"right-index", b"identification", opaque_id):
        assert secret not in on_the_server


def test_without_jetstream_a_replica_still_loses_rights_and_gains_none(site, hub, gate):
    hub.enrol("dora", "L9")
    hub.enrol("eve", "W3")
    hub.client.set_group("staff")
    hub.client.set_group("guests", readers=["hub"])
    hub.client.edit("dora", groups=["staff"])
    hub.client.edit("eve", groups=["guests"])
    hub.client.suspend("carol")
    site.settle(hub, gate)
    site.server.stop()
    hub.client.reinstate("carol")
    hub.client.edit("carol", name="Carol")
    hub.client.set_group("guests", readers=["gate"])
    hub.client.set_group("staff", readers=["hub"])
    hub.client.edit("bob", valid_until=date(2025, 1, 1))
    site.server.start(has_jetstream=False)
    until(lambda: gate.answer("W7") == "no_longer_valid")
    hub.client.delete("alice")
    until(lambda: gate.answer("L1") == "no_match")
    assert [gate.answer(each) for each in ("L9", "R4", "W3")] == ["wrong_reader", "suspended", "wrong_reader"]

    site.server.stop()
    site.server.start()
    site.settle(hub, gate)
    until(lambda: not hub.site.replicas[0].behind)


def test_a_replayed_message_gives_no_right_back(site, hub, gate):
    old = live_messages(site)
    hub.client.suspend("alice")
    hub.client.delete("bob")
    hub.client.delete("carol", finger="right-index")
    site.settle(hub, gate)
    expected = hub.contents()
    hub.down()

    async def replay(jetstream):
        for subject, data in [*old.items(), ("fpd.gallery.rights.x", b"noise")]:
            await jetstream.publish(subject, data)

    site.server.ask(replay)
    gate.restart()
    assert gate.site.connected and not gate.site.behind
    assert gate.contents() == expected
    assert [gate.answer(finger) for finger in ("L1", "W7", "R4")] == ["suspended", "no_match", "no_match"]


def test_a_replica_goes_on_alone_and_obeys_what_it_missed_before_it_answers(site, hub, gate):
    site.server.stop()
    hub.client.suspend("alice")
    hub.down()
    gate.down()
    gate.up()
    assert gate.answer("L1") == "match" and "Cannot reach NATS" in gate.site.problem
    touch = gate.reader.touch("W7")
    touched_at = time.time()
    name = f"{gate.reader.session}-{touch.number}"
    gate.down()

    with Engine(hub.gallery) as engine:
        engine.delete("carol")
        assert engine.enrol("dora", [stored("L9", 101)])
    site.server.start()
    hub.up()
    door = hub.listen()
    until(lambda: not hub.site.behind)
    gate.up()
    assert [gate.answer(finger) for finger in ("L1", "R4", "L9")] == ["suspended", "no_match", "match"]

    assert door.next(Stale | Identified) == Stale(door.seen[-1].sequence, "gate", "gate")
    (event,) = hub.client.find_events(person="bob")
    assert (event.touch, event.reader, event.board, event.status) == (name, "gate", "gate", "match")
    assert event.touched_at <= event.time <= touched_at and event.valid_s == 0
    today = hub.client.attendance(date.fromtimestamp(event.touched_at), date.fromtimestamp(event.touched_at))
    assert [day.person for day in today.days] == ["bob"]


def test_the_offline_limit_holds_over_restarts_and_jumps_of_the_clock(site, hub, gate):
    hub.down()
    gate.restart(REBOOTED.format(boot=1, jump_s=3 * 86_400))
    assert gate.answer("L1") == "match"
    gate.restart(REBOOTED.format(boot=2, jump_s=5 * 86_400))
    assert gate.answer("L1") == "out_of_date"
    gate.restart(REBOOTED.format(boot=3, jump_s=-86_400), offline_s=2)
    until(lambda: gate.answer("L1") == "out_of_date")
    with Registry.open(gate.gallery, Access.READ) as registry:
        until(lambda: registry.board.membership().contact.age_s > 2)  # it is saved now and then
        assert registry.identify(probe("L1")).reason == "out_of_date"
    gate.down()
    gate.up(REBOOTED.format(boot=4, jump_s=-86_400))
    assert gate.answer("L1") == "out_of_date"
    assert "lets nobody in" in gate.fpd("status").stdout
    hub.up()
    until(lambda: gate.answer("L1") == "match")


def test_a_replica_derives_refiles_and_encrypts_its_own_copy(site, hub):
    other_release = """
import fpd.service.replication.copies as copies
real = copies.TemplateCopy
copies.TemplateCopy = lambda *fields: real(*fields[:4], "another", b"of no use here")
"""
    hub.restart(other_release)
    hub.enrol("dora", "L9")
    gate = site.board("gate").up()
    site.settle(hub, gate)
    assert gate.answer("L9") == "match"

    gate.down(kill=False)
    with Registry.open(gate.gallery, Access.WRITE) as registry:
        assert registry.refile("later", lambda flow: verdict("AT")) == 7
        registry.gallery.change_key(read_key(key := site.new_key("gallery.key")), Caller("test"))
    hub.client.edit("dora", name="Dora")
    dora = gate.up(key_file=key).client.person("dora")
    assert dora.name == "Dora" and {"A", "T", "L"} <= set(dora.fingers[0].partitions)
    assert gate.answer("L9") == "match" and b"Dora" not in bytes_under(gate.folder)


def test_a_board_with_other_people_or_another_key_changes_nothing(site, hub, enrolled_gallery):
    stranger = site.board("stranger", gallery=enrolled_gallery)
    with pytest.raises(StartFailed) as failure:
        stranger.up()
    assert failure.value.status == 78 and "holds people" in stranger.log("matcher")

    before = live_messages(site)
    stranger.up(role="primary")
    assert "another site" in stranger.site.problem and stranger.answer("L1") == "match"
    with pytest.raises(NotPrimary, match="hub"):
        stranger.enrol("dora", "L9")
    stranger.client.suspend("bob")
    stranger.restart(site_key=site.new_key("wrong.key"))
    assert "site_key" in stranger.site.problem
    stranger.restart(role="replica")
    assert "site_key" in stranger.site.problem and stranger.answer("L1") == "out_of_date"
    stranger.restart(site_key=site.key)
    assert "another site" in stranger.site.problem and len(list(stranger.client.people())) == 3
    assert live_messages(site) == before and not hub.site.replicas


def test_a_returning_replica_has_every_suspension_before_it_answers_however_much_it_missed(site, hub, gate):
    go = site.folder / "go"
    held_up = f"""
import os
from fpd.service.replication import following, replication
apply = following.Following._apply
async def held_up(self, *arguments):
    self._member.started.set()
    while not os.path.exists("{go}"):
        await following.asyncio.sleep(0.02)
    await apply(self, *arguments)
following.Following._apply = held_up
replication.CATCH_UP_S = 0
"""
    gate.down()
    hub.client.edit_people([PersonChange(f"person {number}") for number in range(1000)])
    until(lambda: not hub.site.behind)
    hub.client.suspend("alice")
    until(lambda: not hub.site.behind)
    answers = [gate.up(held_up).answer("L1")]
    go.touch()
    until(lambda: answers.append(gate.answer("L1")) or answers[-1] == "suspended")
    assert set(answers) == {"out_of_date", "suspended"}


def test_status_and_doctor_show_lag_and_last_contact(site, hub, gate):
    gate.reader.touch("L1")
    until(lambda: "gate" in hub.client.status().reader_names and not hub.site.replicas[0].behind)
    assert "up to date" in hub.fpd("status").stdout
    gate.down()
    hub.client.suspend("bob")
    hub.restart()
    until(lambda: hub.site.replicas[0].is_away, every_s=0.2)
    (replica,) = json.loads(hub.fpd("status", "--json").stdout)["replication"]["replicas"]
    assert replica["board"] == "gate" and replica["behind"] >= 1 and replica["lag_s"] > 1
    assert "The replica gate was last heard" in " ".join(hub.fpd("doctor").stdout.split())
    hub.client.forget_reader("gate")
    assert not hub.site.replicas
