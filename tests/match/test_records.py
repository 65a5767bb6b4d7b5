import json
import struct
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fpd.match.comparison import compare
from fpd.match.entry import make_entry, make_query
from fpd.match.records import MAX_RECORD_BYTES, FingerView, read_record, write_record
from fpd.match.scoring import score
from fpd.match.threshold import threshold
from tests.match.synthetic import scattered, template


def points(quarter_turn):
    """An ending at (100, 50) that points up, and a bifurcation at (200, 300) that points right."""
    return struct.pack(">HHBBHHBB", 0x4000 | 100, 50, quarter_turn, 80, 0x8000 | 200, 300, 0, 0)


def iso_2005(resolution=197, width=400, position=7):
    view = bytes([position, 0, 60, 2]) + points(64) + b"\0\3abc"
    return (
        b"FMR\0 20\0" + struct.pack(">I2x4HBx", 24 + len(view), width, 400, resolution, resolution, 1) + view
    )


def ansi_2004(long=False):
    rest = struct.pack(">6x4HBx", 400, 400, 197, 197, 1) + bytes([7, 0, 60, 2]) + points(45)
    if long:
        return (
            b"FMR\0 20\0" + struct.pack(">HI", 0, 16 + len(rest) + 65535) + rest + b"\xff\xff" + bytes(65535)
        )
    return b"FMR\0 20\0" + struct.pack(">H", 12 + len(rest)) + rest + bytes(2)


def iso_2011(certified=False, size=6):
    view = bytes(14) + b"\2" + bytes(10) + (b"\1abc" if certified else b"")
    view += struct.pack(">BxHHxHHBB", 7, 197, 197, 400, 400, size << 4, 2)
    view += points(64)[:size] + points(64)[6 : 6 + size] + bytes(2)
    return b"FMR\x00030\0" + struct.pack(">IHBI", 19 + len(view), 1, certified, 4 + len(view)) + view


RECORDS = {
    "ISO 2005": iso_2005(),
    "ISO 2005 in a larger buffer": iso_2005() + bytes(400),
    "ANSI": ansi_2004(),
    "ANSI with a long length": ansi_2004(long=True),
    "ISO 2011": iso_2011(),
    "ISO 2011, certified": iso_2011(certified=True),
    "ISO 2011 without qualities": iso_2011(size=5),
}


@pytest.mark.parametrize("name", RECORDS)
def test_every_edition_gives_the_same_minutiae(name):
    ((position, read),) = read_record(RECORDS[name])
    assert (position, read.width, read.height) == (7, 400, 400)
    assert read.minutiae[["x", "y", "angle", "kind"]].tolist() == [(100, 50, 192, 1), (200, 300, 0, 2)]


def test_other_resolutions_are_scaled_to_500_dpi():
    ((_, read),) = read_record(iso_2005(resolution=394))
    assert (read.width, read.minutiae[["x", "y"]].tolist()) == (200, [(50, 25), (100, 150)])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "does not start with 'FMR'"),
        (b"FMR\x00035\0" + bytes(40), "version"),
        (iso_2005()[:-4], "cut short"),
        (iso_2005() + iso_2005(), "other data follows"),
        (iso_2005()[:11] + b"\x63" + iso_2005()[12:], "says it has 99 bytes"),
        (iso_2005(resolution=0), "resolution"),
        (iso_2005(width=150), "outside the image"),
        (iso_2005(width=9000), "limit"),
        (iso_2005(position=13), "single finger"),
        (iso_2011(size=4), "5 or 6 bytes"),
        (b"FMR\0 20\0" + struct.pack(">I12x", 24), "no finger"),
        (iso_2005() + bytes(MAX_RECORD_BYTES), "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_record_names_its_fault(data, cause):
    with pytest.raises(ValueError, match=cause):
        read_record(data)


@pytest.mark.parametrize(
    "record", [iso_2005(), ansi_2004(), iso_2011(certified=True)], ids=["2005", "ANSI", "2011"]
)
def test_no_truncated_record_is_read(record):
    for length in range(len(record)):
        with pytest.raises(ValueError, match=r"cut short|does not start"):
            read_record(record[:length])


@settings(max_examples=400)
@given(
    st.sampled_from([iso_2005(), ansi_2004(), iso_2011(), iso_2011(certified=True)]),
    st.lists(st.tuples(st.integers(4, 70), st.integers(0, 2), st.binary(max_size=2)), min_size=1, max_size=3),
)
def test_fuzzed_record_is_refused_or_wholly_usable(record, edits):
    for place, cut, junk in edits:
        record = record[:place] + junk + record[place + cut :]
    try:
        views = read_record(record)
    except ValueError as error:
        assert type(error) is ValueError
    else:
        assert len(read_record(write_record(views))) == len(views)
        assert all(0 <= compare(view.template, view.template) < np.inf for view in views)


def test_written_record_keeps_every_view_and_minutia():
    views = [FingerView(2, template("L1")), FingerView(2, template("L1", 1)), FingerView(9, scattered(0))]
    facts = ["x", "y", "angle", "kind"]
    for written, read in zip(views, read_record(write_record(views)), strict=True):
        assert read.position == written.position
        assert read.template.minutiae[facts].tolist() == written.template.minutiae[facts].tolist()
        assert read.template.detail == pytest.approx(written.template.detail, rel=0.02)


def test_written_record_is_laid_out_as_the_standard_says():
    ((_, read),) = read_record(iso_2005())
    record = write_record([FingerView(7, replace(read, minutiae=read.minutiae[:1]))] * 2)
    header = b"FMR\0 20\0" + struct.pack(">IH4HBB", 48, 0, 400, 400, 197, 197, 2, 0)
    assert record == header + b"".join(
        bytes([7, view << 4, 80, 1]) + points(64)[:6] + bytes(2) for view in (0, 1)
    )


@pytest.mark.parametrize("views", [[], [FingerView(1, scattered(0))] * 17, [FingerView(11, scattered(0))]])
def test_views_that_a_record_cannot_hold_are_refused(views):
    with pytest.raises(ValueError, match=r"a record holds|single finger"):
        write_record(views)


@pytest.mark.parametrize(
    ("name", "turn"), [("iso19794p2v2005", 256), ("iso19794p2v2011", 256), ("ansi378v2004", 180)]
)
def test_published_samples_have_the_published_fields(data, name, turn):
    sample = data / "formats" / "templates" / f"{name}-sample.dat"
    fingers = json.loads(sample.with_suffix(".json").read_text())["fingerprints"]
    views = read_record(sample.read_bytes())
    assert [view.position for view in views] == [7, 2]
    for view, finger in zip(views, fingers, strict=True):
        assert view.template.minutiae[["x", "y", "angle", "kind"]].tolist() == [
            (
                minutia["positionX"],
                minutia["positionY"],
                round(-minutia["angle"] * 256 / turn) % 256,
                ["OTHER", "ENDING", "BIFURCATION"].index(minutia["type"]),
            )
            for minutia in finger["minutiae"]
        ]


def test_another_makers_records_match_their_own_finger_only(data):
    files = sorted((data / "formats" / "templates" / "fvc2002-db1").glob("*.iso"))
    read = [read_record(file.read_bytes())[0].template for file in files]
    entries = list(map(make_entry, read))
    scores = np.concatenate([score(make_query(one).examine(entries[n + 1 :])) for n, one in enumerate(read)])
    mated = np.array([one.name[:3] == other.name[:3] for one, other in combinations(files, 2)])
    assert scores[~mated].max() < threshold(len(files))
    assert (scores[mated] >= threshold(len(files))).mean() > 0.8
