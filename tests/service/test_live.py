"""Enrolment and queries at a reader."""

import json
import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest

from fpd.errors import Cancelled, ReaderBusy, TimedOut, Unavailable
from fpd.events import Classified, Identified, ReaderChanged, ScannerState
from fpd.protocol import Stage
from fpd.service.matcher.live_enrolment import DISAGREEMENT
from tests.match.synthetic import window
from tests.service.rig import FPD, PATIENCE_S, PEOPLE, image, read_line


def guided(service, person, touches, **options):
    """Yields each step, and touches the scanner whenever it is asked to."""
    touches, waiting_since = iter(touches), None
    for progress in service.client.enrol_live(person, **options):
        yield progress
        if progress.stage == Stage.PLACE and waiting_since != (progress.taken, progress.reason):
            waiting_since = progress.taken, progress.reason
            service.touch(next(touches))


def assert_nothing_stored_and_identifying(service):
    events = service.listen()
    service.touch("L1")
    assert events.answer().person == "alice"
    assert {each.person for each in service.client.people()} == set(PEOPLE)


def test_three_good_touches_enrol_once_and_none_is_identified(service):
    events, changes = service.listen(), len(list(service.client.audit()))
    touches = ["blank", "R5", "L1", "R5", "R5"]
    steps = list(guided(service, "dave", touches))
    assert (steps[-1].result.status, steps[-1].result.impressions) == ("enrolled", 3)
    assert {step.reason for step in steps} == {None, "no_finger", "different_fingers"}
    assert all(step.advice for step in steps if step.reason)
    outline = steps[-1].outline
    assert (
        len(outline) <= 20 and outline[len(outline) // 2].strip(".").count("#") > 5 and outline[0][0] == "."
    )
    assert len(list(service.client.audit())) == changes + 1
    service.touch("R5")
    assert events.next(Identified).person == "dave"
    assert [event.enrolment for event in events.seen if isinstance(event, Classified)] == [True] * 5 + [False]


def test_a_small_sensor_gives_hints_and_enrols_three_touches_if_no_more_come(service):
    windows = (cv2.imencode(".png", window("R5", number, 0, 0))[1].tobytes() for number in range(3))
    steps = []
    for progress in service.client.enrol_live("dave", guided=True, wait_s=2):
        is_asking_anew = not any((s.stage, s.taken) == (Stage.PLACE, progress.taken) for s in steps)
        if progress.stage == Stage.PLACE and is_asking_anew and progress.taken < 3:
            service.drop(next(windows))
        steps.append(progress)
    assert (3, 6) in {(step.taken, step.needed) for step in steps if step.hint}
    assert (steps[-1].result.status, steps[-1].result.impressions, steps[-1].needed) == ("enrolled", 3, 3)


def test_a_stray_first_touch_is_left_out_and_nobody_is_blamed(service):
    steps = list(guided(service, "dave", ["W20", "R5", "R5", "R5"]))
    assert (steps[-1].result.status, steps[-1].result.impressions) == ("enrolled", 3)
    assert {step.advice for step in steps} == {None, DISAGREEMENT}
    assert service.client.identify(image("R5")) and not service.client.identify(image("W20"))


def test_a_duplicate_is_named_and_an_enrolled_finger_is_refused_before_any_touch(service):
    result = list(guided(service, "mallory", ["W7", "W7", "W7"]))[-1].result
    assert result.status == "duplicate" and [each.person for each in result.duplicates] == ["bob"]
    (refusal,) = service.client.enrol_live("bob")
    assert refusal.result.reason == "already_enrolled"
    assert_nothing_stored_and_identifying(service)


def test_cancelling_even_after_the_last_touch_stores_nothing(service):
    steps = guided(service, "dave", ["R5", "R5", "R5"])
    lease = next(step for step in steps if step.stage == Stage.CHECKING).lease
    for attempt in (service.client.identify, lambda: next(service.client.enrol_live("erin"))):
        with pytest.raises(ReaderBusy):
            attempt()
    assert service.client.cancel_enrolment(lease) is None
    with pytest.raises(Cancelled):
        next(steps)
    assert_nothing_stored_and_identifying(service)


def test_an_enrolment_times_out(service):
    with pytest.raises(TimedOut, match="Nothing was stored"):
        list(service.client.enrol_live("dave", wait_s=0.1))
    service.await_lease_end()
    assert_nothing_stored_and_identifying(service)


def test_the_reader_goes_back_to_identifying_when_the_client_dies(service):
    command = service.spawn(*FPD, "enroll", "--person", "dave", stderr=subprocess.PIPE)
    while "Place the finger" not in read_line(command.stderr):
        pass
    command.send_signal(signal.SIGSTOP)
    events = service.listen()
    for _ in range(3):
        service.touch("R5")
        events.next(Classified)
    command.kill()
    service.await_lease_end()
    assert_nothing_stored_and_identifying(service)


def test_the_terminal_guides_and_ctrl_c_cancels(service):
    screen, terminal = pty.openpty()
    service.callback(os.close, screen)
    environment = service.environment | {"TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"}
    command = service.spawn(*FPD, "enroll", "--person", "[red]\x1b[2Jdave", stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""

    def await_text(text):
        nonlocal shown
        while text.encode() not in shown:
            shown += os.read(screen, 4096)

    await_text("Place the finger")
    service.touch("blank")
    await_text("Place a finger on the scanner.")
    service.touch("R5")
    await_text("Place the same finger again")
    assert "█".encode() in shown and b"1 of 3" in shown and rb"[red]\x1b[2Jdave" in shown
    command.send_signal(signal.SIGINT)
    await_text("Cancelled. Nothing was stored")
    assert command.wait(PATIENCE_S) == 1
    service.await_lease_end()


def test_a_touch_from_an_enrolment_that_has_ended_is_not_identified(rig):
    rig.start("matcher")
    reader, events = rig.scripted_reader(), rig.listen()
    reader.touch("L1", lease="from before a restart")
    reader.touch("W7")
    assert events.next(Identified).person == "bob"


def test_an_on_request_scanner_looks_only_while_a_client_asks(rig):
    rig.start("matcher")
    daemon = rig.start_reader(ScannerState.ON_REQUEST, on_request=True)
    events = rig.listen()
    rig.touch("W7")
    command = rig.spawn(*FPD, "identify", "--json")
    events.next(ReaderChanged, state="ready")
    rig.touch("L1")
    assert json.loads(read_line(command.stdout))["person"] == events.next(Identified).person == "alice"
    with pytest.raises(TimedOut, match="No finger touched reader main"):
        rig.client.identify(wait_s=0.05)
    with ThreadPoolExecutor() as threads:
        enrolment = threads.submit(list, rig.client.enrol_live("dave"))
        while not rig.client.status().readers[0].enrolling:
            pass
        daemon.process.kill()
        with pytest.raises(Unavailable, match="went offline"):
            enrolment.result(PATIENCE_S)
