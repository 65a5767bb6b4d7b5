"""Backups to and from clients, in chunks: a confined daemon cannot see their files."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from fpd.errors import Busy, TooLarge
from fpd.gallery.caller import Caller
from fpd.gallery.database import beside, explained
from fpd.protocol import CHUNK_BYTES, now
from fpd.registry.registry import Registry
from fpd.results import BadRequest, Census, FpdError, WrongKey

MAX_TRANSFERS = 2  # each is a copy of the gallery on its disk, or holds up erasure
MAX_UPLOAD_BYTES = 16 << 30
IDLE_S = 30.0


@dataclass
class _Transfer:
    resources: ExitStack = field(default_factory=ExitStack)
    in_use: threading.Lock = field(default_factory=threading.Lock)
    used_at: float = field(default_factory=now)
    is_open: bool = True
    result: Census | None = None  # once the backup is made, or the restore done
    file: Path | None = None
    parts: Iterator[bytes] | None = None  # of a backup that has no file here
    part: bytes = b""  # the last one given out, which a client may ask for again
    part_offset: int = 0

    def close(self) -> None:
        self.is_open = False
        self.resources.close()


class Transfers:
    """Every method uses the disk. What a transfer holds is given up once it has been used, or left idle."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._spool = beside(registry.gallery.path, ".transfers")
        self._transfers: dict[tuple[str, str], _Transfer] = {}
        self._lock = threading.Lock()
        self.close()

    def close(self) -> None:
        self.sweep(idle_s=-1)
        shutil.rmtree(self._spool, ignore_errors=True)

    def sweep(self, idle_s: float = IDLE_S) -> None:
        with self._lock:
            for key, transfer in list(self._transfers.items()):
                if now() - transfer.used_at > idle_s and transfer.in_use.acquire(blocking=False):
                    self._transfers.pop(key).close()
                    transfer.in_use.release()

    def backup(self, caller: Caller, name: str, in_parts: bool) -> Census:
        with self._using(caller, name, create=True) as transfer:
            if transfer.result is not None:
                return transfer.result
            with self._discarded_on_failure(caller, name):
                if in_parts:
                    snapshot = transfer.resources.enter_context(self._registry.snapshot(caller))
                    transfer.parts = snapshot.parts
                    transfer.result = snapshot.census
                else:
                    transfer.result = self._registry.backup(self._file_of(transfer), caller)
            return transfer.result

    def download(self, caller: Caller, name: str, offset: int) -> bytes:
        with self._using(caller, name) as transfer:
            if not transfer.is_open:
                raise BadRequest("That backup has been read to its end.")
            with self._discarded_on_failure(caller, name):
                chunk = _next_part(transfer, offset) if transfer.parts else _read(transfer.file, offset)
            if not chunk:
                transfer.close()
            return chunk

    def upload(self, caller: Caller, name: str, offset: int, data: bytes) -> int:
        if offset + len(data) > MAX_UPLOAD_BYTES:
            raise TooLarge(f"A backup has at most {MAX_UPLOAD_BYTES >> 30} GiB.")
        with self._using(caller, name, create=offset == 0) as transfer:
            path = self._file_of(transfer)
            size = path.stat().st_size if path.exists() else 0
            if offset > size:
                raise BadRequest(f"The next chunk begins at {size}.")
            with self._discarded_on_failure(caller, name), explained(path), path.open("ab") as file:
                file.truncate(offset)
                return offset + file.write(data)

    def restore(self, caller: Caller, name: str, replace: bool, on_switch: Callable[[], object]) -> Census:
        with self._using(caller, name) as transfer:
            if transfer.result is None:
                path = self._file_of(transfer)
                try:
                    transfer.result = self._registry.restore(path, caller, replace, on_switch, is_spare=True)
                except WrongKey as error:
                    raise WrongKey(
                        "The backup does not have the key of the service's gallery. Start the service with "
                        "the backup's key, or change the backup's with `fpd encrypt` or `fpd decrypt`."
                    ) from error
                except FpdError as error:
                    raise type(error)(str(error).replace(str(path), "The backup")) from error
                finally:
                    transfer.close()
            return transfer.result

    def discard(self, caller: Caller, name: str) -> bool:
        """False if there was no such transfer."""
        with self._lock:
            transfer = self._transfers.pop((caller.actor, name), None)
        if transfer:
            with transfer.in_use:
                transfer.close()
        return transfer is not None

    @contextmanager
    def _using(self, caller: Caller, name: str, create: bool = False) -> Iterator[_Transfer]:
        with self._lock:
            transfer = self._transfers.get((caller.actor, name))
            if transfer is None and not create:
                raise BadRequest("The matcher has no such transfer; it may have restarted. Begin again.")
            if transfer is None:
                if sum(each.is_open for each in self._transfers.values()) >= MAX_TRANSFERS:
                    raise Busy("Other backups are on their way. Try again shortly.")
                transfer = self._transfers[caller.actor, name] = _Transfer()
            transfer.used_at = now()
        with transfer.in_use:
            try:
                yield transfer
            finally:
                transfer.used_at = now()

    @contextmanager
    def _discarded_on_failure(self, caller: Caller, name: str) -> Iterator[None]:
        """So that a broken series of parts can never seem to have ended well."""
        try:
            yield
        except BaseException:
            with self._lock:
                failed = self._transfers.pop((caller.actor, name))
            failed.close()
            raise

    def _file_of(self, transfer: _Transfer) -> Path:
        if not transfer.is_open:
            raise BadRequest("That transfer has ended. Begin again under a new name.")
        if transfer.file is None:
            with explained(self._spool):
                self._spool.mkdir(0o700, exist_ok=True)
                folder = mkdtemp(dir=self._spool)
            transfer.resources.callback(shutil.rmtree, folder, ignore_errors=True)
            transfer.file = Path(folder, "gallery.db")
        return transfer.file


def _next_part(transfer: _Transfer, offset: int) -> bytes:
    assert transfer.parts
    next_offset = transfer.part_offset + len(transfer.part)
    if offset == next_offset:
        transfer.part = next(transfer.parts, b"")
        transfer.part_offset = offset
    elif offset != transfer.part_offset:
        raise BadRequest(f"Parts come in order, and the next began at {next_offset}. Begin again.")
    return transfer.part


def _read(path: Path | None, offset: int) -> bytes:
    if path is None or not path.exists():
        raise BadRequest("That transfer has no backup.")
    with path.open("rb") as file:
        file.seek(min(offset, path.stat().st_size))
        return file.read(CHUNK_BYTES)
