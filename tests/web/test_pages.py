"""What the pages and forms do, without a browser."""

import csv
import html
import io
import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest

from fpd.access import DELETED_GROUP, Group, PersonChange
from fpd.attendance import Attendance
from fpd.events import Alarm, AlarmKind, ScannerState
from fpd.protocol import ClockStatus, OutputStatus, ReaderStatus, ServiceStatus
from fpd.results import Census
from fpd.web.attention import concerns
from fpd.web.rendering import link
from tests.service.rig import PEOPLE, image
from tests.web.rig import AWKWARD, Console, until


def hidden(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def rows(response):
    assert response.text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(response.text[1:])))


def sheet(text):
    return {"file": ("people.csv", text.encode())}


def test_the_audit_log_names_the_operator(console, fpd):
    desk = console.operator("desk")
    desk.form("/people/new", id="n1", access="everywhere")
    assert fpd.latest_audit(limit=1)[0].actor.startswith(f"{desk.name} through ")
    assert desk.name in console.administrator.get("/audit").text


def test_an_id_of_any_characters_stays_text_everywhere(admin, fpd, touch):
    assert admin.form("/people/new", id=AWKWARD, name=AWKWARD, access="everywhere").status_code == 204
    images = [("images", (f"{n}.png", image("W31", n))) for n in (101, 102)]
    admin.form(link("/enrol/files", id=AWKWARD), images, finger="left-ring")
    assert touch("W31").person == AWKWARD
    until(lambda: "onerror" in admin.get("/").text and "onerror" in admin.get("/history").text)
    own = [link(path, id=AWKWARD) for path in ("/person", "/person/edit", "/enrol", "/attendance/person")]
    for path in ("/", "/people", "/history", "/attendance", "/audit", link("/people", q=AWKWARD), *own):
        text = admin.get(path).text
        assert "&lt;img src=x" in text and "<img" not in text, path
    for path, column in (("/people.csv", "id"), ("/history.csv", "person"), ("/attendance.csv", "name")):
        assert f"'{AWKWARD}" in [row[column] for row in rows(admin.get(path))], path
    assert rows(admin.get("/attendance.csv"))[-1]["flag"] == "The period is not over."
    assert "onerror" not in admin.get("/metrics").text
    admin.form(link("/person/delete", id=AWKWARD))
    assert fpd.find_people().total == len(PEOPLE)


def test_adding_never_changes_someone_who_exists_and_editing_never_adds(admin, fpd):
    assert "alice" in admin.refusal("/people/new", id="alice", name="Other", access="everywhere")
    assert admin.form("/person/edit?id=gone", shown="{}", name="X", access="everywhere").status_code == 404
    assert fpd.person("alice").name is None and fpd.find_people().total == len(PEOPLE)


@pytest.mark.parametrize("access", [{"access": "groups"}, {}])
def test_no_ticked_group_is_refused_rather_than_taken_for_every_door(admin, fpd, access):
    fpd.set_group("day", hours="Mon")
    fpd.edit("n1", groups="day")
    shown = hidden(admin.get("/person/edit?id=n1"), "shown")
    assert "Tick at least one" in admin.refusal("/person/edit?id=n1", shown=shown, **access)
    assert "Tick at least one" in admin.refusal("/people/new", id="n2", **access)
    assert fpd.person("n1").groups == ("day",)


def test_an_emptied_field_is_cleared_and_an_id_can_be_changed(admin, fpd):
    fpd.edit("n1", name="Kept", card="12")
    shown = hidden(admin.get("/person/edit?id=n1"), "shown")
    admin.form("/person/edit?id=n1", shown=shown, card="", access="everywhere")
    assert "Someone else" in admin.refusal("/person/rename?id=n1", rename="alice")
    admin.form("/person/rename?id=n1", rename="n2")
    assert (fpd.person("n2").name, fpd.person("n2").card) == ("Kept", None)


def test_a_finger_is_replaced_only_if_the_page_said_so_and_can_be_removed(admin, fpd):
    fpd.edit("n1", name="Kept")
    fpd.enrol("n1", image("W31", 101))
    anew = [("images", (f"{n}.png", image("W31", n))) for n in (101, 102)]
    assert "enrolled meanwhile" in admin.refusal("/enrol/files?id=n1", anew, finger="right-index")
    admin.form("/enrol/files?id=n1", anew, finger="right-index", replace="")
    assert fpd.person("n1").fingers[0].impressions == 2
    admin.form("/person/delete-finger?id=n1&finger=right-index")
    assert fpd.person("n1").fingers == ()


def test_the_overview_readers_and_attendance_count_the_days_touches(rig):
    rig.start("matcher", time_zone=f"Etc/GMT{datetime.now(UTC).hour - 12:+}")  # where it is about noon
    admin = Console(rig).operator()
    reader = rig.scripted_reader()
    for finger in ("blank", "L1", "blank", "L1", "W31"):
        reader.touch(finger)

    def tiles():
        return re.findall(r"</i>([^<]+)</span><b>(\d+)", admin.get("/").text)

    until(lambda: [count for _, count in tiles()] == ["2", "1", "2", "3"])
    readers = admin.get("/readers").text
    assert "60.0%" in readers and "2 · 40.0%" in readers and "2 of 2 times" in readers
    assert admin.get("/attendance").text.count(">In</span>") == 1
    assert "Still in" in admin.get("/attendance/person?id=alice").text
    days = {"first": date.today() - timedelta(1), "last": date.today() + timedelta(1)}
    sheet = msgspec.json.decode(admin.get(link("/api/attendance", **days)).content, type=Attendance)
    assert sheet.days == rig.client.attendance(**days).days != ()


def test_a_form_that_lay_open_does_not_undo_a_narrowing(admin, fpd):
    fpd.set_group("day", hours="Mon")
    fpd.edit("n1", name="Old")
    shown = hidden(admin.get("/person/edit?id=n1"), "shown")
    fpd.edit("n1", groups="day", valid_until=date(2031, 1, 1))
    admin.form("/person/edit?id=n1", shown=shown, name="New", access="everywhere", valid_until="")
    person = fpd.person("n1")
    assert (person.name, person.groups, person.valid_until) == ("New", ("day",), date(2031, 1, 1))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"where": "everywhere", "when": "hours", "hours": " \r\n"}, "Mark some hours"),
        ({"where": "readers", "when": "always"}, "Tick at least one reader"),
        ({}, "Tick at least one reader"),
        ({"where": "everywhere", "when": "hours", "hours": "Funday"}, "“funday” is not a day"),
    ],
)
def test_an_empty_or_bad_rule_never_widens_a_group(admin, fpd, fields, message):
    before = fpd.set_group("day", readers="main", hours="Mon")
    assert message in admin.refusal("/group?name=day", **fields)
    assert fpd.groups() == [before]


def test_a_new_group_does_not_overwrite_its_namesake(admin, fpd):
    fpd.set_group("day", hours="Mon")
    assert "already" in admin.refusal("/group", name="DAY", where="everywhere", when="always")


def test_a_form_that_is_older_than_a_change_to_its_group_does_not_undo_it(admin, fpd):
    fpd.set_group("day", hours="Mon-Fri")
    shown = hidden(admin.get("/group?name=day"), "shown")
    fields = {"where": "everywhere", "when": "hours", "hours": "Mon-Sat", "shown": shown}
    assert admin.form("/group?name=day", **fields).status_code == 204
    fpd.set_group("day", hours="Mon", readers="mian")
    assert "has changed this group" in admin.refusal("/group?name=day", **fields)
    assert fpd.groups()[0].hours == ("Mon 00:00-24:00",)


def test_an_import_shows_who_gains_every_door_and_applies_only_what_was_shown(admin, fpd):
    fpd.set_group("day", hours="Mon")
    fpd.edit("n1", groups="day")
    file = sheet("id;groups;floor\nn1;;2\nn2;day;\n")
    preview = admin.form("/people/import", file)
    assert "1 person will be in no group" in preview.text and "left out: floor" in preview.text
    assert fpd.person("n1").groups == ("day",)
    digest = hidden(preview, "apply")
    assert "nothing was imported" in admin.form("/people/import", sheet("id\nn3\n"), apply=digest).text
    assert admin.form("/people/import", file, apply=digest).status_code == 204
    assert {one.person for one in fpd.people()} == {*PEOPLE, "n1", "n2"}
    assert fpd.person("n1").groups == ()


def test_a_bad_row_is_named_and_cannot_be_applied(admin):
    preview = admin.form("/people/import", sheet("id,groups\nn1,\nn2,nowhere\n")).text
    assert "Row 3" in preview and 'name="apply"' not in preview
    assert "could be" in admin.refusal("/people/import", sheet("id,valid_until\nn1,01/02/2031\n"))
    assert "Choose a CSV" in admin.refusal("/people/import")


def test_an_export_imports_unchanged(admin, fpd):
    fpd.set_group("gone")
    fpd.edit("n1", groups="gone")
    fpd.delete_group("gone")
    assert fpd.person("n1").groups == (DELETED_GROUP,)
    exported = admin.get("/people.csv")
    assert sorted(row["id"] for row in rows(exported)) == [*PEOPLE, "n1"]
    assert "0 to add, 0 to change, 4 unchanged" in admin.form("/people/import", sheet(exported.text)).text


def test_long_lists_are_paged_and_exported_with_each_row_once(rig):
    rig.start("matcher")
    rig.client.edit_people(PersonChange(f"p{number:04}") for number in range(1100))
    reader = rig.scripted_reader()
    for _ in range(120):
        reader.touch("blank")
    admin = Console(rig).operator()
    assert len({row["id"] for row in rows(admin.get("/people.csv"))}) == 1100 + len(PEOPLE)
    assert "1,101–1,103 of 1,103" in admin.get("/people?offset=1100").text
    seen = []
    older = ["/history?outcome=retry"]
    while older:
        text = admin.get(html.unescape(older[0])).text
        seen += map(int, re.findall(r'data-key="(\d+)"', text))
        older = re.findall(r'href="([^"]*)">Older', text)
    assert len(seen) == 120
    assert seen == [event.sequence for event in rig.client.find_events(outcomes="retry", newest_first=True)]


def test_history_is_filtered_and_in_the_sites_time_zone(admin, touch):
    touch("W7")
    event = touch("R4")
    local = datetime.fromtimestamp(event.touched_at, ZoneInfo("Asia/Kathmandu"))
    filters = {"person": "carol", "outcome": "match", "from": local.date(), "until": local.date()}
    text = admin.get(link("/history", **filters)).text
    assert f"{local:%H:%M:%S}" in text and "bob" not in text
    assert {row["person"] for row in rows(admin.get(link("/history.csv", **filters)))} == {"carol"}
    assert "/history?person=carol" in admin.get("/history?person=car").text


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/history?from=yesterday", "must be a date"),
        ("/history?from=2031-02-01&until=2031-01-01", "before the first"),
        ("/history.csv?outcome=maybe", "is no outcome"),
        ("/history?before=x", "does not name a page"),
        ("/attendance?week=0001-01-01", "no log has"),
        ("/attendance.csv?from=2020-01-01&until=2031-01-01", "366 days"),
        ("/people?offset=-1", "whole number"),
        ("/readers?days=3", "one of"),
        ("/enrol?id=alice&finger=toe", "Choose a finger"),
        ("/group?name=none", "no group"),
    ],
)
def test_a_bad_address_is_told_the_cause(admin, path, message):
    response = admin.get(path)
    assert response.status_code == 400 and message in response.text


def test_a_refused_upload_names_the_file_or_the_other_person(admin, fpd):
    fpd.edit("n1")
    files = [("images", ("good.png", image("W32"))), ("images", ("notes.txt", b"no image"))]
    assert admin.refusal("/enrol/files?id=n1", files, finger="left-ring").startswith("notes.txt")
    theirs = {"images": ("a.png", image("L1"))}
    assert "right index of alice" in admin.refusal("/enrol/files?id=n1", theirs, finger="left-ring")
    assert fpd.person("n1").fingers == ()


def test_what_needs_attention_comes_worst_first_with_a_remedy():
    status = ServiceStatus(
        gallery=Census(people=0, fingers=0, templates=0, partitions={}, encrypted=False),
        gallery_file="",
        readers=[
            ReaderStatus(reader="well", state=ScannerState.READY, detail=""),
            ReaderStatus(reader="tired", state=ScannerState.READY, detail="", paused_s=3),
            ReaderStatus(reader="loose", state=ScannerState.UNAVAILABLE, detail="it is unplugged"),
        ],
        log_failure="the disk is full",
        clock=ClockStatus(time=0, problem="The clock says 1970."),
        outputs=[OutputStatus(output="relay", works=False), OutputStatus(output="mqtt", works=True)],
    )
    alarms = [Alarm(reader="well", kind=AlarmKind.FORCED, detail="", time=moment) for moment in (2, 1)]
    found = concerns(status, alarms, [Group(name="day", readers=("well", "wel"))])
    assert [concern.title for concern in found] == [
        "The clock may be wrong",
        "Touches are not being recorded",
        "Not working: relay",
        "The scanner of loose is down",
        "tired is paused",
        "The group day names an unknown reader: wel",
        "Door forced open at well",
    ]
    assert "It is unplugged." in found[3].remedy and found[-1].time == 2


def test_a_door_is_offered_only_where_an_output_opens_it_and_only_to_an_administrator(rig):
    rig.start("matcher", patch="import fpd.service.matcher.outputs as o\no.SILENCE_S = 1e6")
    rig.start_reader()
    console = Console(rig)
    admin = console.operator()
    assert "Open door" not in admin.get("/").text
    outputs = [{"output": "relay", "works": True, "unlocks": ["main"]}, {"output": "mqtt", "works": False}]
    assert rig.wire("output").code(type="report_outputs", outputs=outputs) is None
    until(lambda: "Open door" in admin.get("/").text)
    seen_by_desk = console.operator("desk").get("/").text
    assert "Open door" not in seen_by_desk and "Not working: mqtt" in seen_by_desk
    admin.form("/reader/unlock?name=main")
    assert [event.reader for event in rig.client.find_events(outcomes="unlock")] == ["main"]


def test_a_wrong_clock_is_shown_and_can_be_confirmed(rig):
    patch = (
        "import fpd.registry.site_clock as c\n"
        "c._starts_in_the_past = lambda now: True\nc._is_synchronised = lambda: False"
    )
    rig.start("matcher", patch=patch)
    admin = Console(rig).operator()
    assert "The time is right" in admin.get("/").text
    admin.form("/clock")
    assert "The clock may be wrong" not in admin.get("/").text
