"""Whole galleries to and from clients, in chunks: a confined daemon cannot see their files."""

import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from fpd.errors import Busy, TooLarge
from fpd.gallery.database import beside, explained
from fpd.gallery.journal import Caller
from fpd.protocol import CHUNK_BYTES, now
from fpd.registry.registry import Registry
from fpd.results import BadRequest, Census, FpdError

MAX_TRANSFERS = 2  # each is a copy of the gallery on its disk
MAX_UPLOAD_BYTES = 16 << 30
IDLE_S = 30.0


@dataclass
class _Transfer:
    file: Path
    used_at: float = field(default_factory=now)
    census: Census | None = None  # once the backup is made, or the restore done


class Transfers:
    """Every method uses the disk. A copy is removed once it has been used, or left idle."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._spool = beside(registry.gallery.path, ".transfers")
        self._transfers: dict[tuple[str, str], _Transfer] = {}
        self._lock = threading.Lock()
        self.close()

    def close(self) -> None:
        shutil.rmtree(self._spool, ignore_errors=True)

    def sweep(self) -> None:
        if self._lock.acquire(blocking=False):  # otherwise a long backup or restore is under way
            try:
                for key in [key for key, each in self._transfers.items() if now() - each.used_at > IDLE_S]:
                    _remove(self._transfers.pop(key))
            finally:
                self._lock.release()

    def backup(self, caller: Caller, name: str) -> Census:
        with self._lock:
            transfer = self._find(caller, name, create=True)
            transfer.census = transfer.census or self._registry.backup(transfer.file, caller)
            transfer.used_at = now()
            return transfer.census

    def download(self, caller: Caller, name: str, offset: int) -> bytes:
        with self._lock:
            transfer = self._find(caller, name)
            if not transfer.file.exists():
                raise BadRequest("That backup has been read to its end.")
            with transfer.file.open("rb") as file:
                file.seek(min(offset, transfer.file.stat().st_size))
                if not (chunk := file.read(CHUNK_BYTES)):
                    _remove(transfer)
            return chunk

    def upload(self, caller: Caller, name: str, offset: int, data: bytes) -> int:
        if offset + len(data) > MAX_UPLOAD_BYTES:
            raise TooLarge(f"A backup has at most {MAX_UPLOAD_BYTES >> 30} GiB.")
        with self._lock:
            transfer = self._find(caller, name, create=offset == 0)
            with explained(transfer.file), transfer.file.open("ab") as file:
                if offset > file.tell():
                    raise BadRequest(f"The next chunk begins at {file.tell()}.")
                file.truncate(offset)
                return offset + file.write(data)

    def restore(self, caller: Caller, name: str, replace: bool) -> Census:
        with self._lock:
            transfer = self._find(caller, name)
            try:
                transfer.census = transfer.census or self._registry.restore(transfer.file, caller, replace)
            except FpdError as error:
                raise type(error)(str(error).replace(str(transfer.file), "The backup")) from error
            finally:
                _remove(transfer)
            transfer.used_at = now()
            return transfer.census

    def _find(self, caller: Caller, name: str, create: bool = False) -> _Transfer:
        if not (transfer := self._transfers.get((caller.actor, name))):
            if not create:
                raise BadRequest("The matcher has no such transfer; it may have restarted. Begin again.")
            if sum(each.file.exists() for each in self._transfers.values()) >= MAX_TRANSFERS:
                raise Busy("Other backups are on their way. Try again shortly.")
            with explained(self._spool):
                self._spool.mkdir(0o700, exist_ok=True)
                transfer = _Transfer(Path(mkdtemp(dir=self._spool), "gallery.db"))
            self._transfers[caller.actor, name] = transfer
        transfer.used_at = now()
        return transfer


def _remove(transfer: _Transfer) -> None:
    shutil.rmtree(transfer.file.parent, ignore_errors=True)
