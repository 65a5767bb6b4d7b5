import os
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from sensor import folder
from sensor.scanner import Lifted, ScannerUnavailable, UnreadableFile
from tests.sensor.waiting import next_event

PIXELS = np.random.default_rng(0).integers(0, 256, (64, 48), np.uint8)
PNG = cv2.imencode(".png", PIXELS)[1].tobytes()


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def scanner(inbox, opened):
    return opened(f"folder:{inbox}")


def touched(scanner):
    """The names of the files that are touches now."""
    names = []
    while touch := scanner.wait(0):
        np.testing.assert_array_equal(touch.frame.pixels, PIXELS)
        assert scanner.wait(0) == Lifted()
        names.append(Path(touch.file).name)
    return names


def test_files_are_touches_in_order_of_arrival_and_stay_where_they_are(inbox, scanner):
    for name in ("b.png", "A.PNG", "no extension"):
        (inbox / name).write_bytes(PNG)
    assert touched(scanner) == ["b.png", "A.PNG", "no extension"]
    (inbox / "b.png").write_bytes(PNG)
    assert touched(scanner) == ["b.png"]
    assert len(list(inbox.iterdir())) == 3


def test_files_that_were_there_count_only_if_newer_than_the_callers_start(inbox, opened):
    (inbox / "old.png").write_bytes(PNG)
    time.sleep(0.03)  # file times are coarse
    since = time.time()
    time.sleep(0.03)
    (inbox / "new.png").write_bytes(PNG)
    assert touched(opened(f"folder:{inbox}")) == []
    assert touched(opened(f"folder:{inbox}", since=since)) == ["new.png"]


def test_a_file_still_open_is_not_read(inbox, scanner, monkeypatch):
    monkeypatch.setattr(folder, "GRACE_S", 0.0)
    with (inbox / "slow.png").open("wb", buffering=0) as file:
        file.write(PNG[:1000])
        assert scanner.wait(0.05) is None
        file.write(PNG[1000:])
        assert scanner.wait(0.05) is None
    assert touched(scanner) == ["slow.png"]


def test_a_file_written_in_instalments_is_one_touch(inbox, scanner):
    for part in (b"", PNG[:1000], PNG[1000:-12], PNG[-12:]):
        assert touched(scanner) == []
        with (inbox / "slow.png").open("ab") as file:
            file.write(part)
    assert touched(scanner) == ["slow.png"]


@pytest.mark.parametrize("first_name", ["x.png.part", ".x", "x.TMP"])
def test_a_file_renamed_into_place_is_one_touch_and_renaming_it_again_is_none(inbox, scanner, first_name):
    (inbox / first_name).write_bytes(PNG)
    assert touched(scanner) == []
    (inbox / first_name).rename(inbox / "x.png")
    assert touched(scanner) == ["x.png"]
    (inbox / "x.png").rename(inbox / "done.png")
    assert touched(scanner) == []


def test_links_and_odd_names_count_but_folders_and_pipes_do_not(inbox, scanner, tmp_path):
    (source := tmp_path / "source").write_bytes(PNG)
    (inbox / "soft").symlink_to(source)
    (inbox / "hard").hardlink_to(source)
    (inbox / os.fsdecode(b"caf\xe9")).write_bytes(PNG)
    (inbox / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "pipe").rename(inbox / "pipe")
    assert touched(scanner) == ["soft", "hard", "caf\ufffd"]


def test_a_bad_file_is_reported_once_and_holds_up_no_other(inbox, scanner, monkeypatch):
    monkeypatch.setattr(folder, "GRACE_S", 0.2)
    (inbox / "empty.png").touch()
    (inbox / "good.png").write_bytes(PNG)
    assert next_event(scanner).file.endswith("good.png")
    assert next_event(scanner) == Lifted()
    with pytest.raises(UnreadableFile, match=r"empty\.png: the file is empty"):
        next_event(scanner)
    assert scanner.wait(0.25) is None


def test_a_file_that_sat_through_a_stall_shows_its_age(inbox, scanner, monkeypatch):
    monkeypatch.setattr(folder, "STALL_S", 0.1)
    (inbox / "x.png").write_bytes(PNG)
    written_at = time.monotonic()
    time.sleep(0.3)
    assert next_event(scanner).touched_at < written_at + 0.1


def test_files_that_arrive_during_a_pause_are_dropped_and_counted(inbox, scanner):
    scanner.pause()
    (inbox / "x.png").write_bytes(PNG)
    assert (touched(scanner), scanner.dropped) == ([], 1)


def test_a_folder_that_goes_is_an_outage(inbox, scanner, opened):
    inbox.rmdir()
    with pytest.raises(ScannerUnavailable, match="is gone"):
        scanner.wait(1)
    with pytest.raises(ScannerUnavailable, match="inbox does not exist"):
        opened(f"folder:{inbox}")
