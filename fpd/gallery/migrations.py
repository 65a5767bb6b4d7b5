"""Brings an empty or older gallery to the current format.

Each function is one format. A released one is never edited: add the next. A program that only reads
migrates nothing, so the tables' modules read every format.
"""

import sqlite_utils

APPLICATION_ID = int.from_bytes(b"fpdG")
FORMAT = 3

migrations = sqlite_utils.Migrations("gallery")


@migrations()
def create_format_1(db: sqlite_utils.Database) -> None:
    # A `sealed` column comes last in its row: see fpd.gallery.cipher.
    db.executescript(f"""
        create table vault (salt blob not null, key_check blob) strict;
        create table people (
            id text primary key,
            bucket integer not null,
            suspended integer not null,
            sealed blob not null
        ) strict;
        create table templates (
            id integer primary key,
            person text not null references people on delete cascade,
            finger text not null,
            partitions text not null,
            model text,
            enrolled_at real not null
        ) strict;
        create table facts (
            template integer primary key references templates on delete cascade,
            sealed blob not null
        ) strict;
        create table descriptors (
            template integer primary key references templates on delete cascade,
            version text not null,
            sealed blob not null
        ) strict;
        create table audit (
            number integer primary key,
            time real not null,
            actor text not null,
            action text not null,
            person text,
            finger text
        ) strict;
        create table requests (
            number integer primary key,
            digest blob not null unique,
            result blob not null
        ) strict;
        pragma application_id = {APPLICATION_ID};
        pragma user_version = 1;
    """)
    db.table("people").create_index(["bucket"])
    db.table("templates").create_index(["person", "finger"])
    db.table("templates").create_index(["partitions"])
    db.table("templates").create_index(["model"])


@migrations()
def create_format_2(db: sqlite_utils.Database) -> None:
    # People's rows stay as they are, so this needs no key, and takes no longer for a large gallery.
    db.executescript("""
        create table groups (id text primary key, sealed blob not null) strict;
        create table directions (reader text primary key, direction text not null) strict;
        alter table audit add column detail text;
        pragma user_version = 2;
    """)


@migrations()
def create_format_3(db: sqlite_utils.Database) -> None:
    db.executescript("""
        create table blocks (
            last integer primary key,
            after integer not null,
            version text not null,
            sealed blob not null
        ) strict;
        create table membership (
            only integer primary key,
            rights integer not null,
            prints integer not null,
            state text not null
        ) strict;
        create table shared (
            item text primary key,
            term integer not null,
            number integer not null,
            unsent integer,
            listed blob not null
        ) strict, without rowid;
        create index outbox on shared (unsent, number desc) where unsent not null;
        pragma user_version = 3;
    """)
