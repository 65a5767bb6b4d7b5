"""The HTTP API, the manual's examples of it, and what a monitor reads."""

import inspect
import json
import re
import shutil
from base64 import b64encode
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fpd.client import AsyncClient
from sensor.synthetic.prints import draw_print
from tests.sensor.image_records import View, iso_2011, type_14
from tests.service.rig import FPD, PEOPLE, image
from tests.web.rig import AWKWARD, Console, server_events, until

MANUAL = Path(__file__).parents[2] / "docs" / "http-api.md"


@pytest.fixture
def api(console):
    return console.program("admin")


def upload(finger, impression=0):
    return {"image": ("print.png", image(finger, impression))}


def metrics(visitor):
    families = text_string_to_metric_families(visitor.get("/metrics").text)
    return {(one.name, *sorted(one.labels.values())): one.value for each in families for one in each.samples}


def test_the_document_has_every_operation_of_the_client_and_no_loose_reference(console):
    response = console.stranger().get("/api/openapi.json")
    document = response.json()
    described = {each["operationId"] for path in document["paths"].values() for each in path.values()}
    methods = {name for name, _ in inspect.getmembers(AsyncClient, inspect.isfunction) if name[0] != "_"}
    assert methods - described == {"close", "acting_for", "attendance_pages"}  # the last is `attendance`
    assert all(path.startswith("/api/") for path in document["paths"])
    assert set(re.findall(r'#/components/schemas/([^"]+)', response.text)) <= set(
        document["components"]["schemas"]
    )
    assert "valid_until" in document["components"]["schemas"]["Person"]["properties"]


def test_the_manual_lists_every_route_with_its_right(console):
    paths = console.stranger().get("/api/openapi.json").json()["paths"]
    listed = re.findall(r"^\| `(\w+) (/api/\S+)` \| (\w+) \|", MANUAL.read_text(), re.MULTILINE)
    assert set(listed) == {
        (method.upper(), path, operation["security"][0]["token"][0])
        for path, operations in paths.items()
        for method, operation in operations.items()
    }


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_examples_work(console, fpd, touch, tmp_path):
    for number, name in enumerate(("first", "second", "third"), 101):
        (tmp_path / f"{name}.png").write_bytes(image("R33", number))
    script = "".join(re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    script = script.replace("sudo fpd", " ".join(FPD)).replace("http://127.0.0.1:7480", console.url)
    environment = console.rig.environment | {"FPD_WEB_STATE_DIR": str(console.state), "no_proxy": "*"}
    with (tmp_path / "output").open("w") as output:
        shell = console.rig.spawn("bash", "-ec", script, cwd=tmp_path, env=environment, stdout=output)
    while shell.poll() is None:  # curl notices that its pipe is closed only when the next event comes
        touch("blank")
    printed = (tmp_path / "output").read_text()
    assert shell.returncode == 0 and '"error"' not in printed
    for part in ('"status":"enrolled"', '"status":"match","person":"1001"', 'data: {"event":"connected"'):
        assert part in printed
    assert fpd.person("1001").suspended
    assert (tmp_path / "site.backup").read_bytes().startswith(b"SQLite")
    assert not list(console.state.glob("transfer-*"))


@pytest.mark.parametrize("person", [AWKWARD, "null", "007", "two\nlines"])
def test_a_person_of_any_id_is_added_changed_and_deleted(api, fpd, person):
    who = {"id": person}
    assert api.patch("/api/person", params=who, json={"name": "A", "valid_until": "2031-05-17"}).json()[
        "added"
    ]
    api.patch("/api/person", params=who, json={"name": None, "card": "0012"})
    found = api.get("/api/person", params=who).json()
    assert [found[key] for key in ("person", "name", "card", "valid_until")] == [
        person,
        None,
        "0012",
        "2031-05-17",
    ]
    assert api.get("/api/events", params={"person": person}).json() == []
    assert fpd.latest_audit(limit=1)[0].actor.startswith(f"token:{api.name} ")
    assert api.post("/api/person/suspend", params=who).json()["suspended"]
    assert not api.post("/api/person/reinstate", params=who).json()["suspended"]
    assert api.delete("/api/person", params=who).json()["person"] == person


def test_prints_are_classified_compared_and_recognised(api):
    assert api.post("/api/classify", files=upload("W7")).json()["label"] == "W"
    assert api.post("/api/identify", files=upload("W7")).json()["person"] == "bob"
    assert api.post("/api/verify?id=alice", files=upload("W7")).json()["status"] == "no_match"
    template = api.post("/api/extract", files=upload("W7")).content
    pair = {"a": ("a", template), "b": ("b.png", image("W7", 1))}
    assert api.post("/api/compare", files=pair).json()["status"] == "match"


def test_records_go_out_and_come_back(api):
    assert api.post("/api/person/enrol?id=n1", files=upload("W34")).json()["status"] == "enrolled"
    records = api.post("/api/person/records/export?id=n1").json()
    several = api.post("/api/people/records/export", json=["n1", "nobody"]).iter_lines()
    assert [json.loads(line)["records"] for line in several] == [records, []]
    repeated = [api.delete("/api/person?id=n1", headers={"idempotency-key": api.name}) for _ in range(2)]
    assert [response.status_code for response in repeated] == [200, 200]
    assert api.post("/api/person/records/import?id=n2", json=records).json()[0]["status"] == "enrolled"


def test_rules_and_logs_are_read_and_written(api, touch):
    api.patch("/api/group?name=day", json={"hours": ["weekdays 8-18"]})
    assert api.get("/api/groups").json()[0]["hours"] == ["Mon-Fri 08:00-18:00"]
    changes = [{"person": "n1", "groups": ["day"]}]
    assert not api.patch("/api/people?dry_run=true", json=changes).json()["applied"]
    assert api.patch("/api/people", json=changes).json()["added"] == 1
    assert api.get("/api/people?group=day").json()["total"] == 1
    assert {json.loads(line)["person"] for line in api.get("/api/people/all").iter_lines()} == {*PEOPLE, "n1"}
    assert api.put("/api/direction?reader=side&direction=in").json() == api.get("/api/directions").json()
    assert api.get("/api/audit/latest?limit=1").json()[0]["action"] == "set_direction"
    event = touch("L1")
    found = api.get("/api/events?outcome=match&outcome=denied&newest_first=true&limit=1").json()
    assert found == api.get(f"/api/history?after={event.sequence - 1}").json()
    assert api.get(f"/api/activity?since={event.touched_at}").json()["readers"][0]["outcomes"] == {"match": 1}


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "message"),
    [
        ("GET", "/api/person?id=nobody", {}, 404, "nobody"),
        ("GET", "/api/person", {}, 400, "id"),
        ("GET", "/api/people?limit=0", {}, 400, "limit"),
        ("GET", "/api/attendance?first=soon&last=2031-01-01", {}, 400, "first"),
        ("GET", "/api/activity?since=nan", {}, 400, "since"),
        ("GET", "/api/events/stream?after=-1", {}, 400, "after"),
        ("PATCH", "/api/person?id=n1", {"json": {"group": ["day"]}}, 400, "group"),
        ("PATCH", "/api/person?id=n1", {"json": {"groups": None}}, 400, "groups"),
        ("PATCH", "/api/person?id=n1", {"content": b"{"}, 400, "truncated"),
        ("PATCH", "/api/person?id=n1", {}, 400, ""),
        ("PATCH", "/api/group?name=day", {"json": {"hour": ["Mon"]}}, 400, "hour"),
        ("POST", "/api/identify", {"files": {"image": ("a.txt", b"words")}}, 400, "image"),
        ("POST", "/api/identify", {"files": {"print": ("a.txt", b"words")}}, 400, "print"),
        ("POST", "/api/identify", {"data": {"image": "/etc/hostname"}}, 400, "image"),
        ("POST", "/api/identify", {"files": {"image": (None, "/etc/hostname")}}, 400, "image"),
        ("POST", "/api/identify", {"content": b"\x89PNG"}, 400, ""),
        ("POST", "/api/touch/identify?wait_s=0.1", {}, 504, "No finger"),
        ("POST", "/api/unlock?reader=main", {}, 503, "main"),
        ("POST", "/api/restore?replace=true", {"content": b"not a backup"}, 400, ""),
        ("GET", "/api/nothing", {}, 404, "no such"),
    ],
)
def test_a_failure_is_json_that_names_the_cause(api, method, path, options, status, message):
    response = api.request(method, path, **options)
    assert response.status_code == status
    assert message in response.json()["error"]["message"]


def test_a_stream_gives_live_matches_and_resumes_where_it_broke_off(api, touch):
    with api.stream("GET", "/api/events/stream") as response:
        events = server_events(response)
        start = next(events)["sequence"]
        touch("L1")
        assert next(each for each in events if each["event"] == "identification")["person"] == "alice"
    with api.stream("GET", "/api/events/stream", headers={"last-event-id": str(start)}) as response:
        events = server_events(response)
        assert [next(events)["event"] for _ in range(3)] == ["connected", "verdict", "stale"]


def test_a_live_enrolment_streams_its_steps(console, api):
    with api.stream("POST", "/api/person/enrol-live?id=n1&finger=left-thumb") as response:
        touched = 0
        for step in map(json.loads, response.iter_lines()):
            if step["stage"] == "place" and step["taken"] == touched:
                console.rig.touch("R35")
                touched += 1
    assert (step["result"]["status"], step["result"]["finger"]) == ("enrolled", "left-thumb")


def test_metrics_count_by_reader_and_outcome_and_name_nobody(console, touch):
    monitor = console.stranger()
    matches = console.rig.client.status().readers[0].outcomes.get("match", 0)
    touch("L1")
    until(lambda: metrics(monitor)["fpd_touches_total", "main", "match"] == matches + 1)
    assert metrics(monitor)["fpd_reader_up", "main"] == 1
    assert "alice" not in monitor.get("/metrics").text


def test_health_fails_while_the_service_or_a_known_reader_is_down(rig):
    console = Console(rig)
    monitor = console.stranger()

    def says(status, code):
        response = monitor.get("/healthz")
        return (response.json()["status"], response.status_code) == (status, code)

    assert says("service_down", 503)
    rig.start("matcher")
    reader = rig.start_reader()
    until(lambda: says("ok", 200))
    reader.stop()
    until(lambda: says("reader_down", 503))
    admin = console.operator()
    assert "main is offline" in admin.get("/").text
    admin.form("/reader/forget?name=main")
    assert says("ok", 200)


def test_a_misspelt_parameter_is_refused_and_changes_nothing(console, fpd):
    program = console.program("admin")
    for method, path in (
        ("DELETE", "/api/person?id=alice&fingers=left-index"),
        ("PATCH", "/api/people?dry-run=true"),
    ):
        response = program.request(method, path, json=[{"person": "alice", "name": "changed"}])
        assert response.status_code == 400 and "is no parameter here" in response.text
    assert fpd.person("alice").name is None


def test_a_card_is_imported_through_both_daemons_and_a_record_of_one_finger_is_an_image(api):
    def view(seed, position, impression=0):
        return View(draw_print("W", seed, impression).pixels, position)

    card = type_14(view(41, 3), view(42, 15), view(43, 9))
    enrolled = api.post("/api/person/records/import?id=n1", json=[{"data": b64encode(card).decode()}]).json()
    assert [(one["finger"], one["status"]) for one in enrolled] == [
        ("right-middle", "enrolled"),
        ("left-ring", "enrolled"),
    ]
    found = api.post("/api/identify", files={"image": ("a.iso", iso_2011(view(43, 0, 1)))}).json()
    assert (found["person"], found["finger"]) == ("n1", "left-ring")
    assert "holds 2 fingers" in api.post("/api/identify", files={"image": ("card.an2", card)}).text
