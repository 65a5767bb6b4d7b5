"""A score means the same whoever made the records, and whatever their qualities."""

import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import poisson

from fpd.match.comparison import compare
from fpd.match.entry import make_entry, make_query
from fpd.match.grading import signs
from fpd.match.index import Index
from fpd.match.records import read_record
from fpd.match.scoring import Evidence, score
from fpd.match.template import Kind, Template
from fpd.match.threshold import threshold
from sensor.images import read_image
from tests.match.synthetic import FINGERS, from_points, scattered, template, template_of

STORED_BY_0_5_0 = 38  # that release raised every quality under 15 of 100 to this


def record_of(whole, **fields):
    minutiae = whole.minutiae.copy()
    for name, values in fields.items():
        minutiae[name] = values
    return Template(whole.width, whole.height, minutiae)


def scores_of(probes, enrolled):
    entries = [make_entry(one) for one in enrolled]
    return np.array([score(make_query(one).examine(entries)) for one in probes])


def test_only_the_order_of_a_records_qualities_counts():
    steps = template("L1").minutiae["quality"] // 64
    scales = [steps, 3 + 2 * steps, 255 - 60 * (3 - steps)]
    assert len({make_entry(record_of(template("L1"), quality=scale)) for scale in scales}) == 1
    assert make_entry(record_of(template("L1"), quality=3 - steps)) != make_entry(
        record_of(template("L1"), quality=steps)
    )


@pytest.mark.parametrize("quality", [0, 3, STORED_BY_0_5_0, 191])
def test_a_record_needs_twelve_minutiae_however_low_its_qualities(quality):
    assert record_of(scattered(0, 12), quality=quality).is_enrollable
    assert not record_of(scattered(0, 11), quality=quality).is_enrollable


def test_a_turn_and_a_shift_leave_the_signs_of_quality_as_they_were():
    first = scattered(1).minutiae
    turned = from_points(500 - first["y"], first["x"] + 7, (first["angle"].astype(int) + 64) % 256)
    assert signs(turned.minutiae) == pytest.approx(signs(first), abs=1e-5)


def test_each_pair_of_a_mixed_search_gets_the_score_that_it_gets_alone():
    enrolled = [template("L1"), record_of(template("L1"))]
    entries = [make_entry(one) for one in enrolled]
    for probe, records in ((template("L1", 1), [0, 1]), (record_of(template("L1", 1)), [1, 2])):
        rows = make_query(probe).examine(entries)
        assert Evidence.of(rows).records.tolist() == records
        assert score(rows) == pytest.approx([compare(probe, one) for one in enrolled], rel=1e-4)


def test_two_records_gain_nothing_from_a_maker_who_states_one_kind():
    pair = template("L1", 1), template("L1")
    assert compare(*(record_of(one, kind=Kind.OTHER) for one in pair)) == compare(*map(record_of, pair))


@pytest.mark.parametrize("quality", [0, STORED_BY_0_5_0, 255])
def test_synthetic_records_of_one_quality_match_their_own_finger_only(quality):
    first = [record_of(template(finger), quality=quality) for finger in FINGERS]
    second = [record_of(template(finger, 1), quality=quality) for finger in FINGERS]
    assert np.array_equal(scores_of(second, first) >= threshold(1), np.eye(len(FINGERS)))


@pytest.fixture(scope="module", params=["as read", "as 0.5.0 stored them"])
def nist_records(data, request):
    """mindtct's minutiae of 35 fingers that nothing was trained on, with qualities from 1 to 4."""
    files = sorted((data / "reports" / "nist-records").glob("*.iso"))
    records = {file.stem: read_record(file.read_bytes())[0].template for file in files}
    assert len(records) == 35
    if request.param == "as read":
        return records
    return {finger: record_of(record, quality=STORED_BY_0_5_0) for finger, record in records.items()}


@pytest.fixture(scope="module")
def later_impressions(data):
    """The finger and the template of each impression but the first, on the records' own scanners."""
    rows = csv.DictReader((data / "live.csv").read_text().splitlines())
    return [
        (row["finger"], template_of(read_image(data / row["file"]).pixels))
        for row in rows
        if row["split"] == "test" and row["set"] != "uareu" and row["impression"] != "1"
    ]


def test_nists_records_all_enrol_and_none_is_a_duplicate(nist_records):
    records = list(nist_records.values())
    strangers = scores_of(records, records)[~np.eye(len(records), dtype=bool)]
    assert all(record.is_enrollable for record in records)
    assert strangers.max() < threshold(1)


def test_nists_records_are_found_by_their_fingers_other_impressions(nist_records, later_impressions):
    fingers = list(nist_records)
    index = Index()
    for number, record in enumerate(nist_records.values()):
        index.add(number, "W", make_entry(record))
    found = []
    for finger, probe in later_impressions:
        matches = {fingers[hit.template_id] for hit in index.search(probe).hits if hit.score >= threshold(35)}
        assert matches <= {finger}
        found += matches
    assert set(found) == set(fingers)
    assert len(found) >= 0.85 * len(later_impressions)


@pytest.mark.parametrize("most_minutiae", [16, 255])
def test_strangers_pass_no_more_often_than_the_scale_allows(nist_records, later_impressions, most_minutiae):
    records = [replace(one, minutiae=one.minutiae[:most_minutiae]) for one in nist_records.values()]
    images = [image for _, image in later_impressions]
    different = np.array([[finger != other for other in nist_records] for finger, _ in later_impressions])
    kinds = {
        "image-record": scores_of(images, records)[different],
        "record-image": scores_of(records, images)[different.T],
        "record-record": scores_of(records, records)[np.triu_indices(len(records), 1)],  # each pair once
    }
    for kind, scores in kinds.items():
        for level in (10, 20, 30):
            expected = len(scores) / 10 ** (level / 10)
            assert (scores >= level).sum() <= poisson.ppf(0.999, expected), (kind, level)


def test_what_nbis_py_writes_is_named_and_matches_once_its_header_is_standard(data):
    pytest.importorskip("nbis")
    from training.matcher.mindtct import nbis_record, with_standard_header

    first, second = (read_image(data / "live" / "crossmatch" / f"017_3_{n}.png") for n in (1, 2))
    with pytest.raises(ValueError, match="nbis-py's own"):
        read_record(nbis_record(first))
    (view,) = read_record(with_standard_header(nbis_record(first)))
    assert compare(template_of(second.pixels), view.template) > threshold(1_000)


def test_fpd_import_takes_all_of_nists_records_into_one_gallery(data, tmp_path):
    files = sorted((data / "reports" / "nist-records").glob("*.iso"))
    command = [sys.executable, "-m", "fpd", "import", "--json", "--gallery", tmp_path / "gallery.db", *files]
    result = subprocess.run(command, capture_output=True, text=True)
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert statuses == ["enrolled"] * 35, result.stderr
