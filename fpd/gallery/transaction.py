"""A gallery's tables, as one transaction sees them."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlite_utils import Database

from fpd.gallery.audit_log import AuditLog
from fpd.gallery.cipher import Cipher
from fpd.gallery.database import check_structure, damaged, large_cache
from fpd.gallery.directions import Directions
from fpd.gallery.groups import Groups
from fpd.gallery.people import People
from fpd.gallery.sharing import Sharing
from fpd.gallery.site import Site
from fpd.gallery.templates import Templates
from fpd.results import Census
from fpd.verdict import CLASSES


@dataclass(frozen=True)
class Transaction:
    db: Database
    people: People
    groups: Groups
    directions: Directions
    templates: Templates
    audit_log: AuditLog
    site: Site
    sharing: Sharing

    @classmethod
    def on(cls, db: Database, cipher: Cipher) -> Self:
        return cls(
            db,
            People(db, cipher),
            Groups(db, cipher),
            Directions(db),
            Templates(db, cipher),
            AuditLog(db),
            Site(db, cipher),
            Sharing(db),
        )

    def census(self) -> Census:
        counts = self.templates.count_by_partitions()
        return Census(
            people=self.db.table("people").count,
            fingers=self.db.execute(
                "select count(*) from (select distinct person, finger from templates)"
            ).fetchone()[0],
            templates=sum(counts.values()),
            partitions={c: sum(n for filed, n in counts.items() if c in filed) for c in CLASSES},
            encrypted=self.people.cipher.key is not None,
        )

    def check(self, path: Path) -> None:
        """Reads every page, name and template, and raises GalleryDamaged for `path` at the first fault."""
        with large_cache(self.db):
            check_structure(self.db, path, "integrity_check")
            if self.db.execute("pragma foreign_key_check").fetchone():
                raise damaged(path, "a row refers to one that is missing")
        deque(self.people.every(), maxlen=0)
        self.groups.every()
        self.directions.every()
        self.audit_log.check()
        self.site.keys()
        self.sharing.membership()
        self.templates.check()
