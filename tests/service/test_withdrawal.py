"""Taking a right away waits for nothing, and nothing that was waiting gives it back."""

import base64
import json
import os

import pytest

from fpd.dump import Assembly
from fpd.events import Identified, Stale
from fpd.service.transport.limits import MAX_PENDING
from tests.service.rig import image

HELD_UP = """
from fpd.registry.enrolment import EnrolmentRequest
_judge = EnrolmentRequest._judge
def judge(*arguments):
    with open({pipe!r}) as pipe:
        pipe.read()
    EnrolmentRequest._judge = _judge
    return _judge(*arguments)
EnrolmentRequest._judge = judge
"""


def test_a_suspension_and_a_deletion_pass_a_full_queue_which_does_not_undo_them(rig):
    os.mkfifo(pipe := rig.folder / "pipe")
    rig.start("matcher", patch=HELD_UP.format(pipe=str(pipe)))
    rig.start_reader()
    records = [{"data": record.data} for record in rig.client.export_records("bob")]
    admin, others = rig.wire("admin"), [rig.wire("admin") for _ in range(4)]
    admin.send(type="import", person="bob", records=records, replace=True)
    with pipe.open("w"):
        for wire in others:
            for _ in range(MAX_PENDING // 4):
                wire.send(type="export", person="carol")
            wire.send(type="ping", id="all sent")
            while wire.receive()["id"] != "all sent":
                pass
        assert rig.wire("admin").code(type="people") == "busy"
        rig.client.suspend("alice")
        assert rig.client.delete("bob").erased
        assert [rig.client.identify(image(finger)).status for finger in ("L1", "W7")] == [
            "suspended",
            "no_match",
        ]
    assert admin.receive()["error"]["code"] == "cancelled"
    assert rig.client.identify(image("W7")).status == "no_match"


def test_a_suspension_is_not_charged_to_the_rate_that_an_import_has_used_up(rig):
    rig.start("matcher", requests_per_s=1)
    admin = rig.wire("admin")
    while admin.code(type="people") != "busy":
        pass
    assert admin.code(type="suspend", person="alice") is None


def test_a_deletion_passes_a_backup_and_is_erased_after_it(rig):
    rig.start("matcher")
    admin = rig.wire("admin")
    assert admin.ask(type="backup", transfer="t", in_parts=True)["result"]["people"] == 3
    assert not rig.client.delete("alice").erased
    offset = 0
    while part := admin.ask(type="download", transfer="t", offset=offset)["result"]:
        assert admin.ask(type="download", transfer="t", offset=offset)["result"] == part
        offset += len(part.rstrip("=")) * 3 // 4
    assert rig.client.delete("bob").erased
    assert not any(b"alice" in file.read_bytes() for file in rig.folder.glob("g.db*"))


def test_a_chunk_may_follow_the_json_in_place_of_base64(rig):
    rig.start("matcher")
    admin = rig.wire("admin")
    admin.ask(type="backup", transfer="t")
    chunk = base64.b64decode(admin.ask(type="download", transfer="t", offset=0)["result"])
    admin.send(type="download", transfer="t", offset=0, attached=True)
    assert admin.socket.recv_multipart()[-1].partition(b"\0")[2] == chunk

    def with_chunk(**fields):
        admin.socket.send(json.dumps({"id": "1", **fields}).encode() + b"\0" + chunk)
        return admin.receive()

    for fields in ({"type": "people"}, {"type": "upload", "transfer": "u", "offset": 0, "data": "AAAA"}):
        refusal = with_chunk(**fields)
        assert (refusal["id"], refusal["error"]["code"]) == ("1", "bad_request")
    assert with_chunk(type="upload", transfer="u", offset=0)["result"] == len(chunk)
    assert admin.ask(type="restore", transfer="u", replace=True)["result"]["people"] == 3


def test_a_backup_that_is_broken_off_holds_up_nothing(rig, tmp_path, monkeypatch):
    rig.start("matcher")
    monkeypatch.setattr(Assembly, "add", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rig.client.backup(tmp_path / "copy.db")
    assert not rig.wire("admin").ask(type="discard", transfer="comes after the client's")["result"]
    assert rig.client.delete("alice").erased


def test_a_match_that_waits_in_a_listener_is_withdrawn_with_its_persons_right(rig):
    rig.start("matcher")
    reader, slow = rig.scripted_reader(), rig.listen()
    for finger in ("L1", "W7", "R4"):
        reader.touch(finger)
    rig.client.suspend("alice")
    rig.client.delete("carol")
    rig.client.reinstate("alice")
    reader.touch("L1")
    heard = [slow.next(Identified | Stale) for _ in range(4)]
    assert [getattr(each, "person", None) for each in heard] == [None, "bob", None, "alice"]
