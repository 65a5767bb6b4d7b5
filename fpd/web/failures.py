"""Turns a failure into JSON for programs and scripts, or into a page for a person."""

import errno
import logging
from typing import Any

from litestar import Response
from litestar.exceptions import HTTPException, ValidationException
from litestar.response import Redirect
from msgspec import Struct

from fpd.protocol import Failure
from fpd.results import FpdError, NotEnrolled
from fpd.web.rendering import link, page
from fpd.web.visit import Visit

STATUS_OF_CODE = {
    **dict.fromkeys(("bad_request", "bad_image", "unusable_print", "bad_record", "wrong_key"), 400),
    "not_enrolled": 404,
    **dict.fromkeys(("reader_busy", "cancelled", "not_primary"), 409),
    "too_large": 413,
    **dict.fromkeys(("unavailable", "busy", "gallery_busy", "denied"), 503),  # denied: to the console itself
    "timed_out": 504,
    "disk_full": 507,
}
CODE_OF_STATUS = {401: "unauthorized", 403: "denied", 404: "not_found", 413: "too_large", 429: "slow_down"}
TITLES = {
    400: "That did not work",
    401: "This screen is not signed in",
    403: "Not allowed",
    404: "Not found",
    503: "The service is not answering",
    504: "The service is not answering",
}

logger = logging.getLogger(__name__)


class ErrorBody(Struct):
    error: Failure


def answer_failure(request: Visit, error: Exception) -> Response[Any]:
    status, failure = _describe(request, error)
    headers = (
        {"www-authenticate": "Bearer"} if status == 401 else {"retry-after": "60"} if status == 429 else {}
    )
    path = request.url.path
    is_for_a_program = path.startswith("/api/") or path == "/metrics"
    response: Response[Any]
    if is_for_a_program or (request.is_from_script and request.method != "GET"):
        response = Response(ErrorBody(failure), status_code=status, headers=headers)
    elif status == 401 and not path.startswith("/kiosk"):
        wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        response = Redirect(link("/sign-in", next=None if wanted == "/" else wanted), status_code=303)
    else:
        title = TITLES.get(status, "Something went wrong")
        recovers = status in (503, 504) and request.method == "GET"
        response = page(request, "failure", status, title=title, failure=failure, recovers=recovers)
    if _is_forgery(error):  # if the cookie is at fault, the next page brings a new one
        secure = request.console.settings.uses_tls
        response.set_cookie(request.console.cookie_name("csrf"), "", max_age=0, secure=secure)
    return response


def _describe(request: Visit, error: Exception) -> tuple[int, Failure]:
    if isinstance(error, NotEnrolled) and not request.url.path.startswith("/api/"):
        return 404, Failure(error.code, str(error).partition(" `fpd list`")[0])  # the desk has no terminal
    if isinstance(error, FpdError):
        return STATUS_OF_CODE.get(error.code, 500), Failure(error.code, str(error))
    if isinstance(error, HTTPException) and error.status_code < 500:
        code = CODE_OF_STATUS.get(error.status_code, "bad_request")
        return error.status_code, Failure(code, _in_words(request, error))
    if isinstance(error, UnicodeError):
        return 400, Failure("bad_request", "The request's text is not in UTF-8.")
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return 507, Failure(
            "disk_full", "The console has no room for this file. Free some space on the board."
        )
    logger.error("%s %s failed.", request.method, request.url.path, exc_info=error)
    return 500, Failure("error", "The console failed. Its log says why.")


def _in_words(request: Visit, error: HTTPException) -> str:
    if _is_forgery(error):
        return "This form is out of date, or came from another site. Load the page again."
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        return " ".join(f"{each.get('key')}: {each.get('message')}." for each in error.extra)
    if "multipart" in error.detail:
        return f"{error.detail}. Send each image as a file of a form, as curl does with -F image=@FILE."
    if error.status_code == 413:
        limit = request.route_handler.resolve_request_max_body_size() or 0
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        return f"That is too large. This request takes at most {size}."
    if error.status_code == 401 and request.is_from_script:
        return "Your session has ended. Sign in again in another tab, and then repeat this."
    known = {404: "There is no such page.", 429: "Too many attempts. Wait a minute, and try again."}
    return known.get(error.status_code, error.detail)


def _is_forgery(error: Exception) -> bool:
    return isinstance(error, HTTPException) and error.detail.startswith("CSRF")
