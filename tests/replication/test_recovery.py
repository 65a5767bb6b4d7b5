"""Promotions, restores, new keys, and stores and galleries that were lost or set back."""

import shutil

import pytest

from fpd.errors import NotPrimary, Unavailable
from fpd.results import BadRequest
from fpd.service.replication.store import GALLERY
from tests.replication.site import until
from tests.replication.test_following import live_messages


def touch(board, finger):
    return board.name, f"{board.reader.session}-{board.reader.touch(finger).number}"


def test_a_promoted_replica_takes_over_and_the_old_primary_follows_it(site, hub, gate):
    yard = site.board("yard").up()
    touches = [touch(yard, "L1"), touch(hub, "W7")]
    refused = gate.fpd("promote")
    assert refused.returncode == 1 and "hub, is running" in refused.stderr
    gate.down()
    hub.client.suspend("alice")
    site.settle(hub, yard)
    hub.down()

    assert gate.up().fpd("promote").returncode == 0
    gate.enrol("dora", "L9")
    gate.restart()  # its setting still says replica
    site.settle(gate, yard)
    assert (yard.answer("L1"), yard.answer("L9")) == ("suspended", "match")

    hub.up()
    with pytest.raises(NotPrimary, match="gate"):
        hub.client.reinstate("alice")
    site.settle(gate, yard, hub)
    until(lambda: sorted(gate.touches()) == sorted(touches))

    hub.client.promote(force=True)
    hub.client.delete("dora")
    site.settle(hub, gate, yard)
    assert gate.site.role == "replica" and gate.answer("L9") == "no_match"


def test_what_a_cut_off_primary_changes_after_a_promotion_reaches_nobody(site, hub, gate):
    hub.client.suspend("alice")
    site.settle(hub, gate)
    hub.cut()
    gate.client.promote()
    hub.client.reinstate("alice")
    hub.mend()
    until(lambda: hub.site.role == "fenced")
    with pytest.raises(NotPrimary, match=r"gate is the primary now.* 1 in all, were not sent"):
        hub.client.suspend("bob")
    assert (hub.answer("W7"), gate.answer("L1")) == ("out_of_date", "suspended")
    until(lambda: "were not sent" in hub.log("matcher"))
    assert hub.log("matcher").count("gate is the primary now") == 1
    assert hub.restart().site.role == "fenced"
    site.settle(gate, hub.restart(role="replica"))
    assert hub.answer("L1") == "suspended"


def test_a_replica_is_promoted_on_a_new_server_or_leaves_the_site(site, hub, gate):
    yard = site.board("yard").up()
    site.settle(hub, yard)
    yard.down()
    hub.client.delete("bob")
    site.settle(hub, gate)
    hub.down()
    site.server.stop()
    with pytest.raises(Unavailable, match="Cannot reach NATS"):
        gate.client.promote()
    shutil.rmtree(site.server.store)
    site.server.start()
    with pytest.raises(BadRequest, match="never had the whole gallery"):
        site.board("new").up().client.promote()
    gate.client.promote()
    until(lambda: not gate.site.behind)
    gate.down()
    assert yard.up().answer("W7") == "no_match"

    yard.restart(nats=None, role=None)
    assert "`nats` is not set" in yard.site.problem
    assert yard.client.promote() is None
    yard.enrol("dora", "L9")


def test_promoting_a_replica_that_missed_withdrawals_gives_no_right_back(site, hub, gate):
    hub.enrol("dora", "L9")
    hub.client.set_group("staff")
    hub.client.edit("dora", groups=["staff"])
    yard = site.board("yard").up()
    site.settle(hub, gate, yard)
    gate.down()
    hub.client.suspend("alice")
    hub.client.delete("bob")
    hub.client.set_group("staff", readers=["hub"])
    site.settle(hub, yard)
    hub.down()
    site.server.stop()
    shutil.rmtree(site.server.store)
    site.server.start()
    until(lambda: "No primary has published" in (yard.site.problem or ""))
    with pytest.raises(BadRequest, match="yard has later changes"):
        gate.up().client.promote()

    gate.client.promote(force=True)
    until(lambda: [gate.answer("L1"), gate.answer("W7")] == ["suspended"] * 2)
    until(lambda: yard.answer("W7") == "suspended")
    until(lambda: "withholds" in (gate.site.replicas[0].problem or ""))
    assert yard.answer("L9") == "wrong_reader"
    assert "reinstate" not in [entry.action for entry in yard.client.audit()]
    gate.client.set_group("staff", readers=["gate"])
    gate.client.reinstate("bob")
    site.settle(gate, yard)
    assert [yard.answer(finger) for finger in ("L1", "W7", "R4")] == ["suspended", "match", "match"]
    until(lambda: not gate.site.replicas[0].problem and not gate.site.replicas[0].behind)


def test_a_store_that_was_set_back_wiped_or_purged_is_filled_again(site, hub, gate):
    site.server.stop(kill=False)
    shutil.copytree(site.server.store, earlier := site.folder / "earlier")
    site.server.start()
    gate.cut()
    hub.client.suspend("alice")
    until(lambda: not hub.site.behind)
    site.server.stop()
    shutil.rmtree(site.server.store)
    earlier.rename(site.server.store)
    site.server.start()
    gate.mend()
    site.settle(hub, gate)

    touches = [touch(gate, "W7")]
    until(hub.touches)
    hub.down()
    touches.append(touch(gate, "R4"))
    until(lambda: site.server.ask(lambda js: js.stream_info("FPD_EVENTS")).state.messages > 1)
    site.server.stop()
    shutil.rmtree(site.server.store)
    site.server.start()
    hub.up().client.delete("bob")
    touches.append(touch(gate, "R4"))
    site.settle(hub, gate)
    until(lambda: sorted(hub.touches()) == touches)

    gate.down()
    before = live_messages(site)
    hub.client.suspend("carol")
    until(lambda: not hub.site.behind)
    (lost,) = [subject for subject, data in live_messages(site).items() if data != before.get(subject)]
    site.server.ask(lambda js: js.purge_stream(GALLERY, subject=lost))
    site.settle(hub, gate.up())
    assert gate.answer("R4") == "suspended"


def test_a_restore_reaches_the_replicas_and_gives_no_right_back(site, hub, gate):
    hub.client.backup(backup := site.folder / "backup")
    hub.client.delete("alice")
    hub.enrol("dora", "L9")
    site.settle(hub, gate)
    hub.client.restore(backup, replace=True)
    site.settle(hub, gate)
    assert [gate.answer(finger) for finger in ("L1", "L9", "W7")] == ["suspended", "no_match", "match"]
    until(
        lambda: len(live_messages(site)) == 9
    )  # the head, the settings, three people and fingers, and dora's end

    hub.client.suspend("bob")
    hub.enrol("eve", "W3")
    site.settle(hub, gate)
    hub.down()
    spare = site.board("spare", "primary").up()
    spare.client.restore(backup)
    until(lambda: "promote --force" in spare.site.problem and spare.site.role == "candidate")
    with pytest.raises(BadRequest, match="--force"):
        spare.client.promote()
    assert gate.answer("W7") == "suspended"
    spare.client.promote(force=True)
    site.settle(spare, gate)
    assert (spare.answer("W7"), gate.answer("W7"), gate.answer("W3")) == (
        "suspended",
        "suspended",
        "no_match",
    )


def test_a_primary_whose_file_was_set_back_publishes_nothing(site, hub, gate):
    hub.down(kill=False)
    shutil.copy(hub.gallery, earlier := site.folder / "earlier")
    hub.up().client.suspend("alice")
    site.settle(hub, gate)
    hub.down(kill=False)
    shutil.copy(earlier, hub.gallery)
    assert "old copy" in hub.up().site.problem
    assert (hub.answer("L1"), gate.answer("L1")) == ("out_of_date", "suspended")
    hub.restart(role="replica").client.promote()
    site.settle(hub, gate)
    assert hub.answer("L1") == "suspended"


def test_a_new_site_key_shuts_the_old_one_out(site, hub, gate):
    old = live_messages(site)
    hub.restart(site_key=(new_key := site.new_key("new.key")))
    hub.client.suspend("alice")
    until(lambda: "site_key" in (gate.site.problem or ""))
    touches = [touch(gate, "W7")]
    assert gate.answer("L1") == "match"
    until(lambda: live_messages(site).keys() & old.keys() == {"fpd.gallery.rights.primary"})
    site.settle(hub, gate.restart(site_key=new_key))
    assert gate.answer("L1") == "suspended"
    until(lambda: hub.touches() == touches)
