"""Answers requests inside this process, with no daemon and no socket."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, TypeVarTuple

import msgspec

from fpd import protocol
from fpd.config import Config
from fpd.engine.handlers import HANDLERS, HandlerTable, Work
from fpd.events import page_of
from fpd.files import printable_path
from fpd.gallery.caller import Caller
from fpd.match.probe import Probe
from fpd.operations import AsyncOperations
from fpd.results import BadRequest, Census, Restoration
from sensor.image_records.splitting import is_image_record

if TYPE_CHECKING:
    from fpd.classify.classifier import Classifier
    from fpd.registry.registry import Registry

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
AccessName = Literal["read", "write", "create"]


class LocalOperations(AsyncOperations):
    """None of its coroutines ever waits. The models and SQLite are loaded when they are first needed."""

    def __init__(self, config: Config, access: AccessName | None) -> None:
        """With no `access` there is no gallery."""
        self.config = config
        self._access = access
        self._lock = threading.Lock()
        self._registry = self._open() if access else None
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._registry:
                self._registry.close()

    @property
    def registry(self) -> "Registry":
        with self._lock:
            if self._is_closed:
                raise BadRequest("This Engine is closed.")
            if self._registry is None:
                raise BadRequest('This needs a gallery. Name one: fpd.Engine(gallery="people.db").')
            if self._registry.is_outdated():
                outdated = self._registry
                self._registry = self._open()
                outdated.close()
            return self._registry

    @cached_property
    def classifier(self) -> "Classifier":
        from fpd.classify.classifier import Classifier

        return Classifier.configured(self.config)

    def refile(self, progress: Callable[[int, int], None] | None = None) -> int:
        from fpd.ridges.orientation_field import OrientationField

        model = self.classifier.version
        if not self.registry.needs_refiling(model):
            return 0
        classify = self.classifier.classify_flow
        return self.registry.refile(model, lambda flow: classify(OrientationField.from_bytes(flow)), progress)

    async def _ask(self, request: protocol.Request, result_type: type[T]) -> T:
        """Both ways go through the protocol's types, so that a call is checked just as by the service."""
        try:
            checked = msgspec.msgpack.decode(
                protocol.encode_request(request, msgspec.msgpack.encode), type=type(request)
            )
        except msgspec.ValidationError as error:
            raise BadRequest(f"Not a request: {error}") from None
        if checked.is_change:
            self.registry.board.check_takes_changes()
        if _enrols_images(checked):  # or searches would stay exhaustive, with no daemon to refile
            self.refile()
        caller = replace(Caller.this_user(), request_id=checked.id or None)
        result = await LOCAL_HANDLERS[type(checked)](LocalContext(self, caller), checked)
        return msgspec.json.decode(msgspec.json.encode(result), type=result_type)

    async def _write_backup(self, path: Path) -> Census:
        return self.registry.backup(path, Caller.this_user())

    async def _read_backup(self, path: Path, replace: bool) -> Restoration:
        return self.registry.restore(path, Caller.this_user(), replace)

    def _open(self) -> "Registry":
        from fpd.gallery.database import Access
        from fpd.registry.registry import Registry

        assert self._access
        return Registry.open(self.config.gallery, Access[self._access.upper()], self.config)


def _enrols_images(request: protocol.Request) -> bool:
    if isinstance(request, protocol.Import):
        return any(is_image_record(record.data) for record in request.records)
    return isinstance(request, protocol.Enrol)


@dataclass(frozen=True)
class LocalContext:
    """The `Context` of `fpd.engine.handlers`."""

    operations: LocalOperations
    caller: Caller

    @property
    def registry(self) -> "Registry":
        return self.operations.registry

    @property
    def false_match_rate(self) -> float:
        return self.operations.config.false_match_rate

    async def run(self, work: Work, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return function(*arguments)

    async def examine(
        self, image: bytes, dpi: float, verdict_only: bool = False, index: int | None = None
    ) -> Probe:
        from fpd.engine.decoding import frame_of
        from fpd.engine.pipeline import examine

        return examine(frame_of(image, dpi, index), self.operations.classifier, verdict_only)

    async def positions(self, record: bytes) -> list[int]:
        from fpd.engine.decoding import positions_in

        return positions_in(record)

    async def next_touch(self, request: protocol.PrintRequest) -> tuple[Probe, str]:
        raise BadRequest("An Engine has no reader, so give it an image. `fpd.client` can wait for a touch.")

    def covers(self, reader: str) -> bool:
        return True

    def withdraw_matches(self, person: str | None) -> None:
        """An Engine publishes none."""


LOCAL_HANDLERS = HandlerTable(HANDLERS)


@LOCAL_HANDLERS.add
async def get_status(context: LocalContext, request: protocol.GetStatus) -> protocol.ServiceStatus:
    registry = context.registry
    return protocol.ServiceStatus(
        gallery=registry.census(),
        gallery_file=printable_path(registry.gallery.path),
        clock=registry.clock.status(),
    )


@LOCAL_HANDLERS.add
async def replay(context: LocalContext, request: protocol.Replay) -> protocol.Page:
    from fpd.gallery.events import read_events

    return protocol.Page(page_of(read_events(context.registry.gallery, request.after)))
