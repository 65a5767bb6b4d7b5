"""Every route, against every role and every right of a token. The table is the promise, not the code."""

import pytest
from litestar.routes import HTTPRoute

from fpd.client import AsyncClient
from fpd.config import Config
from fpd.web.app import make_app
from fpd.web.settings import WebSettings
from fpd.web.site import Site
from fpd.web.visit import Console

TABLE = {
    "open": """
        GET /sign-in  POST /sign-in  POST /sign-out  GET /welcome  POST /welcome  GET /kiosk/open
        GET /healthz  GET /metrics  GET /api/openapi.json  GET /static/{file_path:path}
        HEAD /static/{file_path:path}  GET /api/schema  GET /api/schema/openapi.json
        GET /api/schema/{path:str}
    """,
    "kiosk": "GET /kiosk  GET /kiosk/screens",
    "view": """
        GET /  GET /changes  GET /account  POST /account  GET /people  GET /person  GET /groups  GET /history
        GET /history.csv  GET /attendance  GET /attendance/person  GET /attendance.csv  GET /readers
        GET /api/people  GET /api/people/all  GET /api/person  GET /api/groups  GET /api/directions
        GET /api/events  GET /api/events/stream  GET /api/matches/stream  GET /api/history
        GET /api/activity  GET /api/attendance  GET /api/status
    """,
    "prints": """
        GET /try  POST /try  POST /api/classify  POST /api/identify  POST /api/verify  POST /api/compare
        POST /api/extract  POST /api/explain  POST /api/touch/classify  POST /api/touch/identify
        POST /api/touch/verify
    """,
    "people": """
        GET /people/new  POST /people/new  GET /person/edit  POST /person/edit  POST /person/rename
        POST /person/suspend  POST /person/reinstate  POST /person/delete  POST /person/delete-finger
        GET /people.csv  GET /people/import  POST /people/import  GET /enrol  POST /enrol/live
        POST /enrol/files  PATCH /api/people  PATCH /api/person  DELETE /api/person  POST /api/person/suspend
        POST /api/person/reinstate  POST /api/person/enrol  POST /api/person/enrol-live  DELETE /api/enrolment
        POST /api/person/records/import
    """,
    "admin": """
        POST /clock  GET /group  POST /group  POST /group/hours  POST /group/delete  GET /audit
        POST /reader/unlock  POST /reader/direction  POST /reader/forget  GET /upkeep  POST /upkeep/backup
        POST /upkeep/restore  GET /upkeep/operators  POST /upkeep/operators  POST /upkeep/operators/reset
        POST /upkeep/operators/role  POST /upkeep/operators/remove  GET /upkeep/tokens  POST /upkeep/tokens
        POST /upkeep/tokens/revoke  POST /api/person/records/export  PATCH /api/group  DELETE /api/group
        PUT /api/direction  GET /api/audit  GET /api/audit/latest  POST /api/unlock  DELETE /api/reader
        POST /api/clock/confirm  POST /api/backup  POST /api/restore  POST /api/people/records/export
        POST /api/promote
    """,
}
ROUTES = {
    (method, path): right
    for right, text in TABLE.items()
    for method, path in zip(text.split()[::2], text.split()[1::2], strict=True)
}
GUARDED = {route: right for route, right in ROUTES.items() if right != "open"}
ROLES = {
    "viewer": {"view", "kiosk"},
    "desk": {"view", "kiosk", "prints", "people"},
    "administrator": {"view", "kiosk", "prints", "people", "admin"},
}
REFUSED = (303, 401, 403)


def statuses(visitor, headers=None):
    """With arguments that are of no use, so that a route which lets the visitor in does not wait."""
    found = {}
    for method, path in GUARDED:
        with visitor.stream(method, path, params={"wait_s": 0}, headers=headers) as response:
            found[method, path] = response.status_code
    return found


def let_in(found):
    assert all(status < 500 for status in found.values())
    return {route for route, status in found.items() if status not in REFUSED}


def test_the_table_has_every_route(console):
    site = Site(AsyncClient(config=Config(runtime_dir=console.rig.runtime)))
    app = make_app(Console(WebSettings(state_dir=console.state), console.accounts, site))
    routes = [route for route in app.routes if isinstance(route, HTTPRoute)]
    assert {(method, route.path) for route in routes for method in route.methods - {"OPTIONS"}} == set(ROUTES)


def test_a_stranger_is_refused_everywhere(console):
    stranger = console.stranger()
    found = statuses(stranger, stranger.script_headers())
    assert not let_in(found)
    assert {status for (_, path), status in found.items() if path.startswith("/api/")} == {401}


@pytest.mark.parametrize("role", ROLES)
def test_an_operator_gets_what_the_role_allows_and_only_reads_the_api(console, role):
    operator = console.operator(role)
    assert let_in(statuses(operator, operator.script_headers())) == {
        (method, path)
        for (method, path), right in GUARDED.items()
        if right in ROLES[role] and (method == "GET" or not path.startswith("/api/"))
    }


@pytest.mark.parametrize("right", ["view", "prints", "people", "admin", "metrics", "kiosk"])
def test_a_token_gets_what_its_right_allows_and_no_page(console, right):
    program = console.program(right, reader="main" if right == "kiosk" else None)
    assert let_in(statuses(program, program.script_headers())) == {
        route
        for route, needed in GUARDED.items()
        if route[1].startswith("/api/") and right in (needed, "admin")
    }


def test_a_kiosk_screen_gets_only_its_own_view_even_if_an_administrator_set_it_up(console):
    screen = console.operator()
    headers = screen.script_headers()
    screen.get("/kiosk/open", params={"key": console.program("kiosk", reader="main").secret})
    assert let_in(statuses(screen, headers)) == {("GET", "/kiosk"), ("GET", "/kiosk/screens")}
    assert 'data-reader="main"' in screen.get("/kiosk?reader=other").text


def test_no_form_works_without_its_token(console):
    found = statuses(console.operator())
    assert not {route for route in let_in(found) if route[0] != "GET"}


def test_the_demos_routes_and_buttons_are_not_in_a_real_console(admin):
    assert admin.get("/demo?key=").status_code == 404
    assert admin.form("/demo/touch", reader="main", kind="known").status_code == 404
    assert "demo" not in admin.get("/").text
