"""Writes a gallery of synthetic strangers, for this checkout or for release 0.5.0."""

import sqlite3
from contextlib import closing
from functools import cache

import numpy as np

from fpd.evaluation.fill import PATTERNS
from fpd.gallery.caller import Caller
from fpd.gallery.database import Access
from fpd.gallery.gallery import Gallery
from fpd.gallery.templates import Features
from fpd.match.entry import entry_version, lists_of
from fpd.results import DEFAULT_FINGER, Action
from tests.registry.probes import probe

CALLER = Caller("benchmark")
BATCH = 5000


def _open(path):
    gallery = Gallery.open(path, Access.CREATE)
    with gallery.writer() as db:
        db.executescript(
            "pragma journal_mode = memory; pragma synchronous = off; pragma cache_size = -200000"
        )
    return gallery


def write_gallery(path, fill):
    """One template a person. Only the entries differ: a family shares its minutiae, and a class its flow."""
    flows = {pattern: probe(f"{pattern}1").flow for pattern in set(PATTERNS)}
    stored = cache(lambda template: template.to_bytes())
    with _open(path) as gallery:
        for start in range(0, fill.size, BATCH):
            with gallery.writing() as tables:
                for number in range(start, min(start + BATCH, fill.size)):
                    person = tables.people.add(f"person {number}")
                    partitions = fill.partitions(number)
                    features = Features(stored(fill.relative(number)), flows[partitions[0]])
                    row = tables.templates.add(person.id, DEFAULT_FINGER, partitions, None, features)
                    tables.templates.save_descriptors(row.id, entry_version(), fill.entry(number))
                    tables.audit_log.record(CALLER, Action.ENROL, person.id, DEFAULT_FINGER)


def make_outdated(path):
    """As if another classifier had filed everything."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("update templates set model = 'another'")


def entry_of_0_5_0(entry):
    """It has no lists, and no phase in its cells."""
    end = len(entry) - lists_of(entry).nbytes
    cells_at = end - 3 * entry[1] * entry[2]
    cells = np.frombuffer(entry[cells_at:end], np.uint8).reshape(-1, 3)
    return entry[:cells_at] + cells[:, :2].tobytes()


def take_back_to_0_5_0(path, version):
    """Gives the gallery format 1, and that release's entries."""
    with _open(path) as gallery:
        with gallery.writing() as tables:
            ids = [row.id for row in tables.templates.every()]
        for start in range(0, len(ids), BATCH):
            with gallery.writing() as tables:
                for id, _, _, entry in list(tables.templates.descriptors_of(ids[start : start + BATCH])):
                    tables.templates.save_descriptors(id, version, entry_of_0_5_0(entry))
        with gallery.writer() as db:
            db.executescript("""
                drop table groups;
                drop table directions;
                drop table blocks;
                drop table membership;
                drop table shared;
                drop table if exists served;
                alter table audit drop column detail;
                delete from _sqlite_migrations where name != 'create_format_1';
                pragma user_version = 1;
            """)
    for side_file in path.parent.glob(f"{path.name}.*"):
        side_file.unlink()
