import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from fpd.errors import ConfigError
from fpd.gallery import gallery as gallery_module
from fpd.gallery.database import Access
from fpd.gallery.gallery import Gallery
from fpd.gallery.migrations import FORMAT, migrations
from fpd.results import DiskFull, GalleryBusy, GalleryDamaged, GalleryError
from fpd.verdict import HenryClass
from tests.gallery.stock import enrolled, marks_on_disk, name, put, snapshot, stock, take

OPENER = """
import sys, pathlib
from fpd.gallery.gallery import Access, Gallery
with Gallery.open(pathlib.Path(sys.argv[1]), Access[sys.argv[2]]):
    print("open", flush=True)
    sys.stdin.read()
"""


@contextmanager
def opened_elsewhere(path, access):
    command = [sys.executable, "-c", OPENER, path, access.name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"open\n"
        yield process


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def make(path, count=30):
    with Gallery.open(path, Access.CREATE) as gallery:
        stock(gallery, range(count))


def assert_refused_untouched(path, error, words):
    before = snapshot(path.parent)
    for access in Access:
        with pytest.raises(error, match=words):
            Gallery.open(path, access)
    assert snapshot(path.parent) == before


def test_commits_are_synced_and_rows_are_tied_together(gallery):
    with gallery.writer() as db:
        settings = [
            db.execute(f"pragma {pragma}").fetchone()[0]
            for pragma in ("journal_mode", "synchronous", "foreign_keys", "secure_delete", "user_version")
        ]
        assert settings == ["wal", 2, 1, 1, FORMAT]
        assert len(migrations.applied(db)) == FORMAT


def test_every_file_is_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        with Gallery.open(tmp_path / "new" / "gallery.db", Access.SERVE) as gallery:
            stock(gallery, [1])
            modes = [file.stat().st_mode & 0o777 for file in (tmp_path / "new").iterdir()]
    finally:
        os.umask(umask)
    assert modes == [0o600] * 3
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_a_gallery_copied_in_with_a_wider_mode_is_made_private(path):
    make(path)
    path.chmod(0o644)
    Gallery.open(path, Access.WRITE).close()
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_closed_gallery_is_one_file_and_reading_leaves_it_so(path):
    make(path)
    before = snapshot(path.parent)
    with Gallery.open(path, Access.READ) as gallery:
        assert len(enrolled(gallery)) == 30
        with pytest.raises(GalleryError, match="reading only"):
            stock(gallery, [99])
    assert list(before) == [path.name]
    assert snapshot(path.parent) == before


def test_a_failed_change_leaves_nothing(gallery):
    with pytest.raises(KeyboardInterrupt), gallery.writing() as tables:
        put(tables, 1)
        raise KeyboardInterrupt
    assert enrolled(gallery) == set()


def test_no_change_is_acknowledged_while_the_file_is_away(gallery, path):
    moved = path.rename(path.with_name("moved.db"))
    with pytest.raises(GalleryError, match="removed or replaced"):
        stock(gallery, [1])
    moved.rename(path)
    stock(gallery, [2])
    assert enrolled(gallery) == {2}


def test_a_file_moved_over_an_open_gallery_is_not_mixed_with_its_log(path):
    make(other := path.with_name("other.db"))
    with Gallery.open(path, Access.SERVE) as gallery:
        stock(gallery, [100])
        other.replace(path)
        with pytest.raises(GalleryError, match="removed or replaced"):
            stock(gallery, [101])
    with Gallery.open(path, Access.SERVE) as gallery:
        assert enrolled(gallery) == set(range(30))


def test_a_reader_sees_the_last_commit_while_a_change_is_open(gallery):
    stock(gallery, [1])
    with gallery.writing() as tables:
        put(tables, 2)
        assert enrolled(gallery) == {1}
        assert gallery.census().people == 1
    assert gallery.census().people == 2


def test_only_the_asked_partitions_are_read(gallery):
    with gallery.writing() as tables:
        for number, partitions in enumerate(["L", "WL", "R", "W"]):
            put(tables, number, 1, partitions)
        left = [HenryClass.LEFT_LOOP]
        assert [row[3].decode() for row in tables.templates.descriptors(left)] == [name(0), name(1)]
        assert [row[3].decode() for row in tables.templates.descriptors(of_none=left)] == [name(2), name(3)]
    assert gallery.census().partitions == {"A": 0, "T": 0, "L": 2, "R": 1, "W": 2}


@pytest.mark.parametrize("access", [Access.READ, Access.WRITE])
def test_a_mistyped_path_makes_no_gallery(path, access):
    with pytest.raises(GalleryError, match="no gallery at"):
        Gallery.open(path, access)
    assert not path.exists()


@pytest.mark.parametrize("content", [b"x", b"name,finger\n" * 500])
def test_a_text_file_is_refused_untouched(path, content):
    path.write_bytes(content)
    assert_refused_untouched(path, GalleryError, "gallery")


def test_another_programs_database_is_refused_untouched(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("create table people (name)")
    assert_refused_untouched(path, GalleryError, "not a gallery of fpd")


def test_an_sqlite_that_is_too_old_is_named_and_the_gallery_is_not_blamed(path, monkeypatch):
    make(path)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert_refused_untouched(path, ConfigError, "needs SQLite 3.37")


def test_a_newer_format_is_refused_untouched(path):
    make(path)
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"pragma user_version = {FORMAT + 1}")
    assert_refused_untouched(path, GalleryError, "Upgrade fpd")


def test_a_refused_gallery_keeps_the_log_of_its_last_writer(gallery, tmp_path):
    with gallery.writer() as db:
        db.execute(f"pragma user_version = {FORMAT + 1}")
    (crashed := tmp_path / "crashed").mkdir()
    subprocess.run(["cp", gallery.path, f"{gallery.path}-wal", crashed], check=True)
    before = snapshot(crashed)
    with pytest.raises(GalleryError, match="Upgrade fpd"):
        Gallery.open(crashed / gallery.path.name, Access.SERVE)
    assert snapshot(crashed).items() >= before.items()


def test_a_truncated_gallery_is_refused_untouched(path):
    make(path)
    os.truncate(path, path.stat().st_size // 2)
    assert_refused_untouched(path, GalleryDamaged, "fpd restore")


def test_one_changed_bit_in_a_template_is_found(path):
    make(path)
    content = bytearray(path.read_bytes())
    content[content.index(name(7).encode() * 2) + 3] ^= 1
    path.write_bytes(content)
    assert_refused_untouched(path, GalleryDamaged, "checksum")


def test_a_large_gallery_has_its_structure_checked_by_a_writer(path, monkeypatch):
    monkeypatch.setattr(gallery_module, "SMALL_FILE_BYTES", 0)
    make(path)
    with path.open("r+b") as file:
        file.seek(20 << 10)
        file.write(b"\xff" * (20 << 10))
    with pytest.raises(GalleryDamaged):
        Gallery.open(path, Access.SERVE)


def test_a_very_large_gallery_has_its_small_tables_checked_by_a_writer(path, monkeypatch):
    monkeypatch.setattr(gallery_module, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(gallery_module, "LARGE_FILE_BYTES", 0)
    make(path)
    with Gallery.open(path, Access.WRITE) as gallery, gallery.reading() as transaction:
        (page,) = transaction.db.execute("select rootpage from sqlite_master where name = 'audit'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) << 10)
        file.write(b"\xff" * 1024)
    with pytest.raises(GalleryDamaged):
        Gallery.open(path, Access.SERVE)


def test_random_damage_is_refused_or_harmless(path):
    make(path, 5)
    sound, rng, refused = path.read_bytes(), random.Random(1), 0
    used = [place for place, byte in enumerate(sound) if byte]
    for _ in range(300):
        content = bytearray(sound)
        content[rng.choice(used)] = rng.randrange(256)
        path.write_bytes(content)
        try:
            with Gallery.open(path, Access.READ) as gallery:
                found = enrolled(gallery), gallery.census().partitions["L"]
        except GalleryError:
            refused += 1
        else:
            assert found == (set(range(5)), 5)
    assert refused > 150


def test_a_full_disk_is_a_clear_error_and_reading_goes_on(gallery):
    stock(gallery, [1])
    with gallery.writer() as db:
        db.execute(f"pragma max_page_count = {db.execute('pragma page_count').fetchone()[0]}")
    with pytest.raises(DiskFull, match="Free some space"):
        stock(gallery, [2])
    assert enrolled(gallery) == {1}
    with gallery.writer() as db:
        db.execute("pragma max_page_count = 1000000")
    stock(gallery, [2])
    assert enrolled(gallery) == {1, 2}


def test_a_write_that_the_system_refuses_at_the_commit_changes_nothing(gallery):
    stock(gallery, [1])
    with files_limited_to(20_000), pytest.raises(DiskFull):
        stock(gallery, range(2, 20))
    assert enrolled(gallery) == {1}
    gallery.check()


@pytest.mark.parametrize("access", [Access.READ, Access.SERVE])
def test_a_gallery_opens_on_a_disk_that_is_already_full(path, access):
    make(path)
    with files_limited_to(100), Gallery.open(path, access) as gallery:
        assert len(enrolled(gallery)) == 30


def test_beside_a_service_reading_is_allowed_and_writing_refused(path, tmp_path):
    make(path)
    (link := tmp_path / "link.db").symlink_to(path)
    with opened_elsewhere(path, Access.SERVE):
        with Gallery.open(path, Access.READ) as gallery:
            assert len(enrolled(gallery)) == 30
        for access, remedy in ((Access.WRITE, "Leave out --gallery"), (Access.SERVE, "another gallery")):
            with pytest.raises(GalleryBusy, match=f"running service.*{remedy}"):
                Gallery.open(link, access)


def test_a_command_waits_for_another_and_a_killed_one_leaves_no_lock(path):
    with opened_elsewhere(path, Access.CREATE) as other:
        threading.Timer(0.4, other.kill).start()
        with Gallery.open(path, Access.WRITE):
            assert other.wait(5) == -signal.SIGKILL


def test_a_program_cannot_be_two_writers(gallery):
    with pytest.raises(GalleryBusy, match="already"):
        Gallery.open(gallery.path, Access.WRITE)


def test_deletion_leaves_no_byte_even_after_rows_have_moved_between_pages(gallery):
    rng = random.Random(2)  # with secure_delete alone, three of these people stay in the file
    with gallery.writing() as tables:
        for number in range(1500):
            put(tables, number, repeats=rng.randint(1, 30))
    staying = set(rng.sample(range(1500), 250))
    with gallery.writing() as tables:
        for number in rng.sample(range(1500), 1500):
            if number not in staying:
                take(tables, number)
    assert gallery.erase()
    assert marks_on_disk(gallery.path.parent) == staying


def test_an_erasure_held_up_by_a_reader_is_reported_and_finished_later(gallery):
    stock(gallery, [1, 2])
    with gallery.reading():
        with gallery.writing() as tables:
            take(tables, 1)
        assert not gallery.erase()
        assert gallery.erasure_pending
        assert marks_on_disk(gallery.path.parent) == {1, 2}
    assert gallery.erase()
    assert marks_on_disk(gallery.path.parent) == {2}
