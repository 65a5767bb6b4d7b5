"""New files that appear whole or not at all, and belong to whoever must read them."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields an empty private draft, which becomes `path` if the block ends well. It overwrites nothing."""
    _refuse_to_overwrite(path)
    draft = path.with_name(f".fpd-{secrets.token_hex(4)}.partial")
    try:
        draft.touch(0o600, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    try:
        yield draft
        sync(draft)
        _refuse_to_overwrite(path)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def write_small_file(path: Path, content: bytes) -> None:
    """For thousands of new private files. A failure leaves none behind, but a power cut may."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise


def sync(path: Path) -> None:
    """Of a folder, makes the names in it survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def hand_over(path: Path, like: Path) -> None:
    """What root makes for the matcher goes to the owner of `like` or, if that is root's, of its folder."""
    if os.geteuid() != 0 or path.lstat().st_uid != 0:
        return
    owner = like.stat()
    if owner.st_uid == 0 and not like.is_dir():
        owner = like.resolve().parent.stat()
    os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def printable_path(path: Path) -> str:
    """A path need not be UTF-8, but a message must be."""
    return os.fsencode(path).decode(errors="replace")


def _refuse_to_overwrite(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError(
            errno.EEXIST, "it exists, and is not overwritten. Choose another name", str(path)
        )
