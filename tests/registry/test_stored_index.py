"""The blocks from which a large gallery's index loads, on a gallery that is taken for large."""

import shutil
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pytest

from fpd.evaluation.fill import Fill
from fpd.gallery.database import Access
from fpd.gallery.gallery import Gallery
from fpd.gallery.templates import Templates
from fpd.match.entry import CODE_BYTES, Query
from fpd.registry import gallery_index, stored_index
from fpd.registry.registry import Registry
from fpd.results import DEFAULT_FINGER, GalleryDamaged
from fpd.verdict import CLASSES
from tests.benchmarks.synthetic_gallery import make_outdated, write_gallery
from tests.gallery.stock import CALLER, KEY
from tests.registry.probes import probe, verdict

PEOPLE = 22
fill = cache(lambda: Fill(PEOPLE))


@pytest.fixture
def path(tmp_path, monkeypatch):
    """It has five blocks, and two templates in none."""
    monkeypatch.setattr(stored_index, "LEAST_TEMPLATES", 1)
    monkeypatch.setattr(stored_index, "BLOCK_TEMPLATES", 4)
    monkeypatch.setattr(stored_index, "BLOCKS_A_TRANSACTION", 2)
    write_gallery(tmp_path / "gallery.db", fill())
    Registry.open(tmp_path / "gallery.db", Access.SERVE).close()
    return tmp_path / "gallery.db"


def spans(registry):
    with registry.gallery.reading() as transaction:
        return transaction.db.execute("select after, last from blocks").fetchall()


def votes(registry, partitions=CLASSES):
    """Of each class, for a probe that is like every template."""
    registry.gallery_index.load(partitions)
    postings = registry.gallery_index.index._postings
    query = Query(
        fill().entry(0), np.random.default_rng(0).normal(0, 0.01, (fill().entry(0)[0], 128)).astype("f")
    )
    anything = bytes(len(query.keys()))
    lists = query.lists(64)
    return [postings.vote(query, anything, lists, 1000, 1000, 1 << bit, 1000, 100) for bit in range(5)]


def assert_loads_as_from_descriptors(path):
    shutil.copy(path, path.with_name("plain.db"))
    with closing(sqlite3.connect(path.with_name("plain.db"))) as db, db:
        db.execute("delete from blocks")
    with (
        Registry.open(path, Access.READ) as ours,
        Registry.open(path.with_name("plain.db"), Access.READ) as plain,
    ):
        for partitions in (CLASSES[2:3], CLASSES):
            assert votes(ours, partitions) == votes(plain, partitions)
        assert len(set().union(*votes(ours))) == ours.census().templates


def is_on_disk(path, number):
    """The first 12 bytes of a code are in both the descriptors and the block."""
    code = fill().entry(number)[4 : 4 + CODE_BYTES][:12]
    return sum(file.read_bytes().count(code) for file in path.parent.glob("gallery.db*"))


def test_a_restart_reads_the_descriptors_only_of_templates_in_no_block(path, monkeypatch):
    assert_loads_as_from_descriptors(path)
    read = []
    original = Templates._descriptors_where

    def counting(*arguments):
        rows = list(original(*arguments))
        read.extend(rows)
        return iter(rows)

    with Registry.open(path, Access.READ) as registry:
        monkeypatch.setattr(Templates, "_descriptors_where", counting)
        registry.gallery_index.load()
        assert (len(read), len(registry.gallery_index.index)) == (2, PEOPLE)


def test_a_deletion_erases_the_block_and_upkeep_stores_the_rest_again(path):
    assert is_on_disk(path, 5) == is_on_disk(path, 6) == 2
    with Registry.open(path, Access.SERVE) as registry:
        before = spans(registry)
        assert registry.delete("person 5", CALLER).erased
        assert spans(registry) == before[:1] + before[2:]
        registry.maintain()
        assert spans(registry) == before
    assert (is_on_disk(path, 5), is_on_disk(path, 6)) == (0, 2)
    assert_loads_as_from_descriptors(path)


def test_enrolments_deletions_and_refiling_leave_no_block_out_of_date(path):
    with Registry.open(path, Access.SERVE) as registry:
        for number in (0, 19, 20, 21):
            registry.delete(f"person {number}", CALLER)
        for finger in ("L1", "R1", "W1"):
            assert registry.enrol(finger, DEFAULT_FINGER, [probe(finger)], CALLER)
            registry.maintain()
        assert len(spans(registry)) == 5
    assert_loads_as_from_descriptors(path)
    make_outdated(path)
    with Registry.open(path, Access.WRITE) as registry:
        registry.refile("newer", lambda flow: verdict("L"))
    assert_loads_as_from_descriptors(path)


def test_blocks_of_another_matcher_are_replaced(path, monkeypatch):
    for module in (gallery_index, stored_index):
        monkeypatch.setattr(module, "entry_version", lambda: "newer")
    with Registry.open(path, Access.SERVE) as registry, registry.gallery.reading() as transaction:
        assert transaction.db.execute("select version from blocks").fetchall() == [("newer",)] * 5
    assert_loads_as_from_descriptors(path)


def test_encryption_covers_the_blocks(path):
    with Gallery.open(path, Access.WRITE) as gallery:
        gallery.change_key(KEY, CALLER)
        index = gallery_index.GalleryIndex(gallery)
        index.load()
        with gallery.reading() as transaction:
            assert transaction.db.table("blocks").count == 5
    assert not any(is_on_disk(path, number) for number in range(PEOPLE))


@pytest.mark.parametrize("change", ["after = after + 1", "sealed = cast(substr(sealed, 2000) as blob)"])
def test_a_damaged_block_is_reported(path, change):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"update blocks set {change}")
    with pytest.raises(GalleryDamaged, match="checksum of block"):
        Gallery.open(path, Access.READ)
