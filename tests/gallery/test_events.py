from contextlib import closing

import pytest

from fpd.gallery.events import DAY_S, EventLog, Retention
from tests.gallery.stock import marks_on_disk, name, stock, take


def sequences(log):
    return [event["sequence"] for event in log.since(0)]


def test_events_are_numbered_and_replayed_across_restarts(gallery):
    for first in (1, 4):
        with closing(EventLog(gallery, Retention())) as log:
            assert [log.append({"touch": first + n}) for n in range(3)] == [first, first + 1, first + 2]
    with closing(EventLog(gallery, Retention())) as log:
        assert log.since(2, limit=2) == [{"touch": 3, "sequence": 3}, {"touch": 4, "sequence": 4}]
        assert log.since(2**64) == []
        assert log.path.stat().st_mode & 0o777 == 0o600


def test_a_deleted_person_leaves_no_name_in_the_log(gallery):
    stock(gallery, [1, 2])
    event = {"person": name(1), "ranking": [{"person": name(1)}, {"person": name(2)}]}
    with closing(EventLog(gallery, Retention())) as log:
        log.append(event)
        assert log.since(0) == [event | {"sequence": 1}]
        with gallery.writing() as tables:
            take(tables, 1)
        gallery.erase()
        log.append(event)  # an identification that was under way
        assert marks_on_disk(gallery.path.parent) == {2}
        stock(gallery, [1])  # a namesake does not inherit the history
        nameless = {"person": None, "ranking": [{"person": None}, {"person": name(2)}]}
        assert log.since(0) == [nameless | {"sequence": 1}, nameless | {"sequence": 2}]


def test_the_log_stops_growing_at_its_limit(gallery):
    sizes = []
    for _ in range(3):
        with closing(EventLog(gallery, Retention(events=200))) as log:
            for _ in range(500):
                log.append({"padding": "x" * 300})
            assert (log.oldest, len(log.since(0))) == (log.latest - 199, 200)
        sizes.append(log.path.stat().st_size)
    assert sizes[2] <= sizes[0] * 1.02


def test_age_is_counted_over_restarts_and_numbers_outlive_their_events(gallery):
    clock = [0.0]
    with closing(EventLog(gallery, Retention(days=3), lambda: clock[0])) as log:
        log.append({})
        clock[0] += 2 * DAY_S
        log.append({})
        log.maintain()
        assert sequences(log) == [1, 2]
    clock[0] = -5e8  # a new boot
    with closing(EventLog(gallery, Retention(days=3), lambda: clock[0])) as log:
        for left in ([2], []):
            clock[0] += 2 * DAY_S
            log.maintain()
            assert sequences(log) == left
    with closing(EventLog(gallery, Retention())) as log:
        assert log.append({}) == 3


def test_a_log_that_keeps_nothing_still_numbers(gallery):
    for number in (1, 2):
        with closing(EventLog(gallery, Retention(events=0))) as log:
            assert (log.append({}), log.oldest) == (number, None)


def test_on_a_full_disk_numbering_goes_on_and_replay_shows_the_gap(gallery, caplog):
    with closing(EventLog(gallery, Retention())) as log:
        log.append({})
        log._db.execute("pragma max_page_count = 1")
        assert [log.append({"padding": "x" * 5000}) for _ in range(3)] == [2, 3, 4]
        assert "full" in log.failure
        log._db.execute("pragma max_page_count = 100000")
        log.append({})
        assert (sequences(log), log.failure, len(caplog.records)) == ([1, 5], None, 1)


@pytest.mark.parametrize("offset", [0, 2048])
def test_a_damaged_log_is_set_aside(gallery, offset):
    with closing(EventLog(gallery, Retention())) as log:
        log.append({})
    with log.path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)
    with closing(EventLog(gallery, Retention())) as log:
        assert log.append({}) == 1
    assert log.path.with_suffix(".events.damaged").exists()
