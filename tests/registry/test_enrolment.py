import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fpd.errors import Cancelled
from fpd.gallery.caller import Caller
from fpd.gallery.database import Access
from fpd.match.comparison import compare
from fpd.match.records import FingerView, write_record
from fpd.registry.impressions import MAX_GROUPS, MOST_TOUCHES, Impression, LiveImpressions
from fpd.registry.recognition import identify, verify
from fpd.registry.registry import Registry
from fpd.results import DEFAULT_FINGER, BadRecord, BadRequest, Finger, NotEnrolled, Record
from tests.gallery.stock import CALLER
from tests.match.synthetic import template_of, window
from tests.registry.probes import BLANK, probe

ANN = "Ann Example"


def record(*fingers, position=0):
    return Record(write_record([FingerView(position, probe(finger).template) for finger in fingers]))


def test_each_impression_is_filed_under_its_own_classes_and_a_poor_one_is_left_out(registry):
    result = registry.enrol("Di", DEFAULT_FINGER, [probe("L2"), BLANK, probe("L2", 1, "TL")], CALLER)
    assert (result.status, result.impressions, result.partitions) == ("enrolled", 2, ("T", "L"))
    assert [(one.impression, one.reason) for one in result.skipped] == [(1, "no_finger")]
    assert registry.census().partitions == {"A": 0, "T": 1, "L": 3, "R": 1, "W": 1}


def test_impressions_of_different_fingers_are_refused(registry):
    result = registry.enrol("Di", DEFAULT_FINGER, [probe("L2"), probe("L2", 1), probe("L3")], CALLER)
    assert (result.status, result.reason, registry.census().people) == ("rejected", "different_fingers", 3)


def test_a_live_enrolment_keeps_the_touches_that_agree():
    impressions, stray, own = (
        LiveImpressions(),
        probe("L3"),
        [probe("L2", impression) for impression in range(3)],
    )
    reasons = [impressions.add(touch) for touch in (stray, own[0], BLANK, own[1], probe("W1"), own[2])]
    assert reasons == [None, "different_fingers", "no_finger", None, "different_fingers", None]
    assert impressions.agreeing == own


def test_a_row_of_strangers_neither_grows_a_live_enrolment_nor_pushes_out_its_finger():
    impressions = LiveImpressions()
    for touch in [probe("L2"), probe("L2", 1), *(probe(f"R{number}") for number in range(5, 16))]:
        impressions.add(touch)
    assert impressions.agreeing == [probe("L2"), probe("L2", 1)]
    assert len(impressions._groups) == MAX_GROUPS


def test_one_print_under_two_finger_names_is_a_duplicate(registry):
    twice = [record("L2", position=1), record("L2", position=6)]
    (refused,) = registry.import_records("Di", twice, CALLER)
    assert (refused.status, refused.finger) == ("duplicate", "left-thumb")
    assert [(one.person, one.finger) for one in refused.duplicates] == [("Di", "right-thumb")]
    assert registry.census().people == 3


def test_an_enrolment_that_was_asked_for_before_a_deletion_does_not_undo_it(registry):
    early = Caller("desk", asked_at=time.monotonic())
    registry.delete(ANN, CALLER)
    with pytest.raises(Cancelled, match="was deleted or renamed while"):
        registry.enrol(ANN, DEFAULT_FINGER, [probe("L1")], early, replace=True)
    assert registry.identify(probe("L1", 1)).status == "no_match"
    late = Caller("desk", asked_at=time.monotonic())
    assert registry.enrol(ANN, DEFAULT_FINGER, [probe("L1")], late).status == "enrolled"


@pytest.mark.parametrize("count", [0, 17])
def test_the_number_of_impressions_is_bounded(registry, count):
    with pytest.raises(BadRequest, match="1 to 16"):
        registry.enrol("Di", DEFAULT_FINGER, [probe("L2")] * count, CALLER)


def test_every_duplicate_is_named_whatever_its_partition(registry):
    with registry.gallery_index.changing() as change:
        for number in range(70):
            twin = change.transaction.people.add(f"twin {number}")
            change.file(twin, DEFAULT_FINGER, Impression.of(probe("L1", classes="W")))
    result = registry.enrol("Alias", DEFAULT_FINGER, [probe("L1", 1, classes="A")], CALLER)
    assert result.status == "duplicate"
    assert sorted(one.person for one in result.duplicates) == sorted([ANN, *(f"twin {n}" for n in range(70))])
    assert registry.census().people == 73


def test_of_two_enrolments_of_one_print_at_once_one_is_a_duplicate(registry):
    touch = probe("L2")
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda person: registry.enrol(person, DEFAULT_FINGER, [touch], CALLER), "XY")
    assert sorted(result.status for result in results) == ["duplicate", "enrolled"]


def test_a_finger_is_enrolled_again_only_with_replace(registry):
    assert registry.refusal(ANN, DEFAULT_FINGER, replace=False).reason == "already_enrolled"
    assert registry.enrol(ANN, DEFAULT_FINGER, [probe("L2")], CALLER).reason == "already_enrolled"
    assert registry.enrol(ANN, DEFAULT_FINGER, [probe("R1", 1)], CALLER, replace=True).status == "duplicate"
    assert registry.identify(probe("L1", 1)).person == ANN
    assert registry.enrol(ANN, DEFAULT_FINGER, [probe("L2")], CALLER, replace=True).status == "enrolled"
    assert [registry.identify(probe(finger, 1)).person for finger in ("L1", "L2")] == [None, ANN]


def test_a_person_goes_with_their_last_finger(registry):
    registry.enrol(ANN, Finger.LEFT_THUMB, [probe("L2")], CALLER)
    assert registry.delete(ANN, CALLER, DEFAULT_FINGER).fingers == ("right-index",)
    assert [registry.identify(probe(finger, 1)).person for finger in ("L1", "L2")] == [None, ANN]
    with pytest.raises(NotEnrolled, match="right-index"):
        registry.delete(ANN, CALLER, DEFAULT_FINGER)
    registry.delete(ANN, CALLER, Finger.LEFT_THUMB)
    assert {one.person for one in registry.roster.people()} == {"Bob", "Cy"}


def test_deletion_leaves_no_name_or_template_in_any_file(registry):
    def on_disk():
        files = registry.gallery.path.parent.iterdir()
        everything = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
        template, flow = probe("L1").template.to_bytes(), probe("L1").flow
        pieces = [blob[start : start + 24] for blob in (template, flow) for start in range(100, 900, 100)]
        return ANN.encode() in everything, any(piece in everything for piece in pieces)

    registry.suspend(ANN, Caller("admin", "request 1"))
    registry.events.append({"person": ANN})
    assert on_disk() == (True, True)
    assert registry.delete(ANN, Caller("admin", "request 2")).erased
    assert on_disk() == (False, False)
    assert registry.identify(probe("L1", 1)).searched == 0


def test_the_audit_log_says_who_did_what_and_forgets_a_deleted_name(registry):
    opaque = registry.roster.person(ANN).opaque_id
    registry.export_records(ANN, Caller("root"))
    assert [entry.person for entry in registry.audit()] == [ANN, "Bob", "Cy", ANN]
    registry.delete(ANN, Caller("key office"))
    assert [(e.actor, e.action, e.person) for e in registry.audit() if e.opaque_id == opaque] == [
        ("set-up", "enrol", None),
        ("root", "export", None),
        ("key office", "delete", None),
    ]


def test_a_repeated_request_gets_its_first_result_and_changes_nothing_even_after_a_restart(registry):
    enrolling, suspending, deleting = (Caller("desk", f"request {n}") for n in range(3))
    enrolment = registry.enrol("Di", DEFAULT_FINGER, [probe("L2")], enrolling)
    suspension, deletion = registry.suspend("Bob", suspending), registry.delete(ANN, deleting)
    registry.reinstate("Bob", CALLER)
    registry.enrol(ANN, DEFAULT_FINGER, [probe("L1")], CALLER)
    before = registry.roster.people(), registry.audit()
    registry.close()
    with Registry.open(registry.gallery.path, Access.SERVE) as again:
        assert again.enrol("Di", DEFAULT_FINGER, [probe("L2")], enrolling) == enrolment
        assert (again.suspend("Bob", suspending), again.delete(ANN, deleting)) == (suspension, deletion)
        assert (again.roster.people(), again.audit()) == before
        assert again.delete("Cy", deleting).person == "Cy"  # the id again, but another request
        assert again.census().people == 3


def test_people_come_in_pages(registry):
    first = registry.roster.people(limit=2)
    assert len({one.person for one in first + registry.roster.people(first[-1].opaque_id)}) == 3


def test_many_people_are_exported_as_each_would_be_a_page_at_a_time(registry, monkeypatch):
    names = [ANN, "nobody", "Bob"]
    page = registry.export_people(names, CALLER)
    assert [entry.person for entry in registry.audit() if entry.action == "export"] == [ANN, "Bob"]
    assert page == [registry.export_records(ANN, CALLER), [], registry.export_records("Bob", CALLER)]
    monkeypatch.setattr("fpd.registry.people.EXPORT_PAGE_BYTES", 1)
    assert registry.export_people(names, CALLER) == page[:1]


def test_an_exported_person_is_imported_under_all_classes_and_found(registry):
    registry.enrol(ANN, Finger.LEFT_THUMB, [probe("L2"), probe("L2", 1)], CALLER)
    records = [Record(one.data) for one in registry.export_records(ANN, CALLER)]
    assert {one.status for one in registry.import_records("Alias", records, CALLER)} == {"duplicate"}
    registry.delete(ANN, CALLER)
    imported = registry.import_records("Di", records, CALLER)
    assert [(one.finger, one.impressions, len(one.partitions)) for one in imported] == [
        ("right-index", 1, 5),
        ("left-thumb", 2, 5),
    ]
    result = registry.identify(probe("L2", 2, classes="A"))
    assert (result.person, result.finger, result.partitions) == ("Di", "left-thumb", ("A",))


def test_a_person_is_imported_whole_or_not_at_all(registry):
    good = record("L2", position=1)
    with pytest.raises(BadRecord, match="record 2"):
        registry.import_records("Di", [good, Record(good.data[:-5])], CALLER)
    (refused,) = registry.import_records("Di", [good, record("R1", position=6)], CALLER)
    assert (refused.finger, refused.duplicates[0].person) == ("left-thumb", "Bob")
    assert registry.census().people == 3


def test_an_import_adds_the_fingers_that_a_person_lacks(registry):
    results = registry.import_records(ANN, [record("L1", position=2), record("L2", position=1)], CALLER)
    assert [one.reason for one in results] == ["already_enrolled", None]
    assert [(one.finger, len(one.partitions)) for one in registry.roster.person(ANN).fingers] == [
        ("right-thumb", 5),
        ("right-index", 1),
    ]


def test_unnamed_fingers_in_a_record_are_not_taken_for_one(registry):
    assert registry.import_records("Di", [record("L2", "L3")], CALLER)[0].reason == "different_fingers"


def small_touch(finger, impression, x=0, y=0):
    return replace(probe(finger), template=template_of(window(finger, impression, x, y)))


def test_a_small_sensor_asks_for_touches_until_enough_skin_is_covered():
    impressions = LiveImpressions(guided=True)
    asked = []
    for number, shift in enumerate([(0, 0), (0, -60), (-50, 0), (50, 0), (0, 60), (0, 0)]):
        assert impressions.add(small_touch("W1", number, *shift)) is None
        asked.append((impressions.needed, impressions.hint))
        if impressions.needed == number + 1:
            break
    *earlier, last = asked
    assert last == (len(asked), None) and len(asked) < MOST_TOUCHES
    assert {needed for needed, _ in earlier} == {MOST_TOUCHES}
    assert len({hint for _, hint in earlier}) == len(earlier) and "tip" in earlier[0][1]


def test_whoever_comes_after_three_touches_cannot_take_over_the_enrolment():
    impressions = LiveImpressions(guided=True)
    own = [small_touch("W1", number) for number in range(3)]
    for touch in own:
        impressions.add(touch)
    assert "Or wait" in impressions.hint
    assert {impressions.add(small_touch("L2", number % 3)) for number in range(6)} == {"different_fingers"}
    assert impressions.agreeing == own


def test_touching_the_same_spot_ends_after_the_most_touches():
    impressions = LiveImpressions(guided=True)
    for _ in range(MOST_TOUCHES - 1):
        impressions.add(small_touch("W1", 0))
    assert impressions.needed == MOST_TOUCHES and impressions.hint
    impressions.add(small_touch("W1", 0))
    assert (len(impressions.agreeing), impressions.needed, impressions.hint) == (6, 6, None)


@pytest.mark.parametrize(("guided", "touch"), [(True, probe), (False, small_touch)])
def test_three_touches_do_on_a_large_sensor_or_without_guidance(guided, touch):
    impressions = LiveImpressions(guided)
    impressions.add(touch("W1", 0))
    assert (impressions.needed, impressions.hint) == (3, None)


def test_a_near_miss_is_identified_and_verified_by_the_joined_impressions(registry):
    parts = [small_touch("W2", number, 0, y) for number, y in enumerate((0, -60, 60))]
    assert registry.enrol("Di", DEFAULT_FINGER, parts, CALLER)
    touch = probe("W2", 3)
    best = max(compare(touch.template, part.template) for part in parts)
    index = registry.gallery_index
    rate_for_one = 10 ** (-(best + 1) / 10)
    found = identify(index, touch, False, rate_for_one * index.total, lambda owner: None)
    verified = verify(registry.gallery, "Di", touch, rate_for_one * len(parts), lambda owner: None)
    assert found.threshold == pytest.approx(best + 1) == verified.threshold
    assert found.person == "Di" and verified.status == "match"
