"""Through the real library and its virtual driver."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sensor.scanner import BadTouch, Lifted, Outage, ScannerResting, ScannerUnavailable
from sensor.synthetic.prints import draw_print
from tests.sensor import virtual_reader as virtual
from tests.sensor.waiting import next_event, until


@pytest.fixture
def driver(bindings):
    from sensor.libfprint import scanner

    return scanner


def capturing(scanner):
    """The virtual driver loses what it is sent while no capture is pending."""
    from sensor.libfprint.library import FPrint

    def needs_finger():
        assert scanner.wait(0) is None
        reader = scanner._device._reader
        return reader and reader.get_finger_status() & FPrint.FingerStatusFlags.NEEDED

    until(needs_finger)
    return scanner


def assert_captures(reader, scanner):
    pixels = draw_print("L", 1).pixels
    capturing(scanner)
    reader.touch(pixels)
    frame = next_event(scanner).frame
    np.testing.assert_array_equal(frame.pixels, pixels)
    assert next_event(scanner) == Lifted()
    return frame


def test_a_touch_arrives_unchanged_with_the_configured_resolution(virtual_reader, opened):
    scanner = opened("libfprint", always_on=True, dpi=512)
    assert [assert_captures(virtual_reader, scanner).dpi for _ in range(2)] == [512, 512]


def test_a_blank_frame_and_a_retry_become_advice(virtual_reader, opened):
    scanner = capturing(opened("libfprint", always_on=True))
    virtual_reader.touch(np.full((200, 200), 255, np.uint8))
    with pytest.raises(BadTouch, match="No fingerprint"):
        next_event(scanner)
    assert next_event(scanner) == Lifted()
    capturing(scanner)
    virtual_reader.command(virtual.RETRY, 2)
    with pytest.raises(BadTouch, match="middle"):
        next_event(scanner)


def test_a_reader_on_request_is_off_between_requests(virtual_reader, opened):
    scanner = opened("libfprint", on_request=True)
    reader = scanner._device._reader
    assert not reader.get_finger_status()
    capturing(scanner).pause()
    until(lambda: not reader.get_finger_status())
    assert_captures(virtual_reader, scanner)


def test_a_hot_reader_rests_through_new_requests_and_then_resumes(
    virtual_reader, opened, driver, monkeypatch
):
    monkeypatch.setattr(driver, "REST_S", 1.5)
    scanner = capturing(opened("libfprint", on_request=True))
    virtual_reader.command(virtual.DEVICE_ERROR, virtual.TOO_HOT)
    with pytest.raises(ScannerResting) as first:
        next_event(scanner)
    scanner.pause()
    with pytest.raises(ScannerResting) as second:
        next_event(scanner)
    assert 0 < second.value.rest_s < first.value.rest_s <= 1.5
    assert_captures(virtual_reader, scanner)


def test_an_always_on_reader_outlives_the_timer_without_a_rest(virtual_reader, opened, driver, monkeypatch):
    monkeypatch.setattr(driver, "MIN_SPELL_S", 0.0)
    scanner = capturing(opened("libfprint", always_on=True))
    first_opening = scanner._device._opened_at
    virtual_reader.command(virtual.DEVICE_ERROR, virtual.TOO_HOT)
    until(lambda: scanner._device._opened_at > first_opening)
    virtual_reader.disconnect()
    assert_captures(virtual_reader, scanner)


@pytest.mark.skipif(not os.environ.get("FPD_TEST_HEAT"), reason="takes ten minutes; set FPD_TEST_HEAT=1")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("setting", ["on_request", "always_on"])
def test_a_reader_left_waiting_past_the_real_timer_still_captures(virtual_reader, opened, setting):
    scanner = opened("libfprint", **{setting: True})
    if setting == "on_request":
        with pytest.raises(ScannerResting) as resting:
            scanner.wait(200)
        assert scanner.wait(resting.value.rest_s) is None
    else:
        assert scanner.wait(200) is None
    assert_captures(virtual_reader, scanner)


def test_an_always_on_reader_that_is_hot_at_once_still_rests(virtual_reader, opened):
    scanner = capturing(opened("libfprint", always_on=True))
    virtual_reader.command(virtual.DEVICE_ERROR, virtual.TOO_HOT)
    with pytest.raises(ScannerResting):
        next_event(scanner)


@pytest.mark.parametrize(
    ("command", "outage"),
    [((virtual.UNPLUG,), Outage.UNPLUGGED), ((virtual.DEVICE_ERROR, virtual.PROTOCOL), Outage.FAULT)],
)
def test_a_lost_reader_is_reported_and_can_be_opened_again(virtual_reader, opened, command, outage):
    scanner = capturing(opened("libfprint", always_on=True))
    virtual_reader.command(*command)
    with pytest.raises(ScannerUnavailable) as failure:
        next_event(scanner)
    assert failure.value.outage == outage
    scanner.close()
    virtual_reader.disconnect()
    assert_captures(virtual_reader, opened("libfprint", always_on=True))


def test_a_suspend_ends_the_capture_and_a_new_opening_works(virtual_reader, opened):
    from sensor.libfprint.library import GLib

    scanner = capturing(opened("libfprint", always_on=True))
    reader = scanner._device._reader
    GLib.idle_add(lambda: reader.suspend(None, None))
    with pytest.raises(ScannerUnavailable, match="suspended"):
        next_event(scanner)
    scanner.close()
    assert_captures(virtual_reader, opened("libfprint", always_on=True))


def test_a_reader_without_images_is_named(virtual_reader, opened, monkeypatch):
    monkeypatch.setenv("FP_VIRTUAL_DEVICE", str(virtual_reader.path))
    monkeypatch.setenv("FP_DRIVERS_WHITELIST", "virtual_device")
    with pytest.raises(ScannerUnavailable, match="matches on its own chip"):
        opened("libfprint", on_request=True)


def test_looking_for_an_absent_reader_again_and_again_leaks_no_handles(virtual_reader, opened):
    def handles_after_a_try():
        with pytest.raises(ScannerUnavailable, match="no reader called 'uru4000'"):
            opened("libfprint:uru4000", on_request=True)
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir()))

    counts = [handles_after_a_try() for _ in range(6)]
    assert counts[-1] <= counts[1]


def test_missing_bindings_are_explained():
    program = (
        "import sys; sys.modules['gi'] = None; from sensor.drivers import *;"
        "open_scanner('libfprint', ScannerSettings(always_on=True))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ScannerUnavailable: libfprint's Python bindings are missing" in result.stderr
    assert "gir1.2-fprint-2.0" in result.stderr


def test_fpd_scanners_lists_the_reader_with_its_spec(virtual_reader):
    listing = subprocess.run([sys.executable, "-m", "fpd", "scanners"], capture_output=True, text=True)
    assert "libfprint:virtual_image" in listing.stdout
