import json
import struct
from base64 import b64encode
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
from fpd.match.template import Template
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


def ansi_2009(version=b"030", maker=0x42, misstated=0):
    view = struct.pack(">4B2H4HB", 7, 0, 0, 90, 6, 0x37, 400, 400, 197, 197, 2) + points(45) + b"\0\4abcd"
    header = struct.pack(">IHHBHBx", 21 + len(view) + misstated, maker, 0x11, 0, 0xB5, 1)
    return b"FMR\0" + version + b"\0" + header + view


def nbis_own():
    return b"FMR\0 20\0" + struct.pack(">I2xHH7xB", 38, 400, 400, 2) + points(64)


def holding(minutiae, width=400, height=400, resolution=197):
    """An ISO record of (x, y, angle, quality) for each ending."""
    view = bytes([7, 0, 60, len(minutiae)])
    view += b"".join(struct.pack(">HHBB", 0x4000 | x, *rest) for x, *rest in minutiae) + bytes(2)
    header = struct.pack(">I2x4HBx", 24 + len(view), width, height, resolution, resolution, 1)
    return b"FMR\0 20\0" + header + view


def only_template(record):
    (view,) = read_record(record)
    return view.template


RECORDS = {
    "ANSI 2009": ansi_2009(),
    "ANSI 2009, amended": ansi_2009(version=b"035"),
    "ANSI 2009 whose maker's number reads as one ISO view": ansi_2009(maker=1),
    "ANSI 2009 with a length one off, as in its own sample": ansi_2009(misstated=1),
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
        (b"", "empty"),
        (b"Dear diary", "does not start with 'FMR'"),
        (b"FMR\x00040\0" + bytes(40), "version"),
        (b"\x89PNG\r\n", "plain image"),
        (b"RklSADAxMAAA", "image record as Base64"),
        (b64encode(iso_2005()), "Base64"),
        (iso_2005().hex().encode(), "hexadecimal"),
        (nbis_own(), "nbis-py's own 26-byte header"),
        (iso_2005()[:27] + b"\x09" + iso_2005()[28:], "lists more .* than its 45 bytes hold"),
        (iso_2005()[:28] + b"\xc0" + iso_2005()[29:], "type 3"),
        (ansi_2009()[:21] + b"\x0d" + ansi_2009()[22:], "position 13"),
        (ansi_2009()[:33] + bytes(2) + ansi_2009()[35:], "resolution of 0 by 197"),
        (ansi_2009(misstated=-5), "says it has 51 bytes, but its parts take 56"),
        (ansi_2009() + b"more", "other data follows"),
        (iso_2011()[:11] + b"\x32" + iso_2011()[12:], "says it has 50 bytes, but its parts take 71"),
        (iso_2011() + b"more", "other data follows"),
        (holding([(0, 0, 0, 0), (9000, 0, 0, 0)], width=9000, resolution=50), "180 cm apart"),
        (iso_2005()[:-4], "cut short"),
        (iso_2005() + iso_2005(), "other data follows"),
        (iso_2005()[:11] + b"\x63" + iso_2005()[12:], "says it has 99 bytes"),
        (iso_2005(resolution=0), "resolution"),
        (iso_2005(width=150), "outside the image"),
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


EDITIONS = [iso_2005(), ansi_2004(), iso_2011(), iso_2011(certified=True), ansi_2009(), ansi_2009(b"035")]


@pytest.mark.parametrize("record", EDITIONS, ids=range(len(EDITIONS)))
def test_every_truncated_record_is_called_cut_short(record):
    for length in range(1, len(record)):
        with pytest.raises(ValueError, match="cut short"):
            read_record(record[:length])


@given(st.sampled_from(EDITIONS), st.binary(min_size=1, max_size=100).filter(lambda data: b"FMR" not in data))
def test_a_wrapped_record_is_refused_with_the_wrappers_length(record, wrapper):
    with pytest.raises(ValueError, match=f"follows {len(wrapper)} bytes of another header"):
        read_record(wrapper + record)


@given(st.integers(1, 0xFFFF))
def test_no_makers_number_makes_ansi_2009_pass_for_iso_2011(maker):
    assert read_record(ansi_2009(maker=maker)) == read_record(ansi_2004())


@given(st.sampled_from([b" 20", b"030", b"035"]), st.binary(max_size=120))
def test_junk_after_a_right_start_is_refused_in_words(version, junk):
    with pytest.raises(ValueError, match=r"record|minutia"):
        read_record(b"FMR\0" + version + b"\0" + junk)


coordinates = st.integers(0, 0x3FFF)
any_minutiae = st.lists(
    st.tuples(coordinates, coordinates, st.integers(0, 255), st.integers(1, 100)), min_size=1, max_size=30
)


@given(any_minutiae, st.integers(0x4000, 0xFFFF))
def test_minutiae_anywhere_in_any_image_survive_storage_and_export(minutiae, side):
    stored = Template.from_bytes(only_template(holding(minutiae, side, side)).to_bytes())
    assert write_record([FingerView(7, stored)])[28:] == holding(minutiae)[28:]
    assert compare(stored, template("L1")) < threshold(1)


@pytest.mark.parametrize(
    ("side", "corner", "resolution"),
    [(2500, 0, 197), (2500, 2080, 197), (0xFFFF, 15_900, 197), (16_000, 15_000, 394), (16_000, 15_000, 99)],
)
def test_a_finger_in_a_large_image_matches_also_after_export(side, corner, resolution):
    scale = resolution / 197
    minutiae = [
        (corner + round(x * scale), corner + round(y * scale), -angle % 256, 60)
        for x, y, angle in template("L1").minutiae[["x", "y", "angle"]].tolist()
    ]
    read = only_template(holding(minutiae, side, side, resolution))
    exported = only_template(write_record([FingerView(7, read)]))
    assert compare(template("L1", 1), read) > threshold(1_000)
    assert np.array_equal(exported.minutiae, read.minutiae)


def test_a_stray_minutia_far_from_the_finger_does_no_harm():
    finger = template("L1").minutiae[["x", "y", "angle"]].tolist()
    minutiae = [(x, y, -angle % 256, 60) for x, y, angle in finger] + [(16_000, 16_000, 0, 60)]
    assert compare(template("L1", 1), only_template(holding(minutiae, 16_001, 16_001))) > threshold(1_000)


@pytest.mark.parametrize(
    "qualities", [[0, 1, 2, 3], [1, 30, 60, 100], [20, 101, 200, 255], [1, 254, 60, 100]]
)
def test_the_order_of_a_makers_qualities_is_kept(qualities):
    read = only_template(holding([(9, 9, 0, quality) for quality in qualities])).minutiae["quality"]
    assert read[0] < read[1] <= read[2] < read[3]


@settings(max_examples=400)
@given(
    st.sampled_from(EDITIONS),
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
        facts = ["x", "y", "angle", "kind"]
        for view, again in zip(views, read_record(write_record(views)), strict=True):
            assert again.template.minutiae[facts].tolist() == view.template.minutiae[facts].tolist()
            assert compare(view.template, template("L1")) < threshold(1)


def test_written_record_keeps_every_view_and_minutia():
    views = [FingerView(2, scattered(1)), FingerView(2, scattered(2)), FingerView(9, scattered(0))]
    facts = ["x", "y", "angle", "kind"]
    for written, read in zip(views, read_record(write_record(views)), strict=True):
        assert read.position == written.position
        assert read.template.minutiae[facts].tolist() == written.template.minutiae[facts].tolist()
        assert read.template.quality == pytest.approx(written.template.quality, rel=0.02)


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
