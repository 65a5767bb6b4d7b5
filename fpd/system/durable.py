"""Writes a file so that a power cut leaves the old one or the new one."""

import os
import shutil
from pathlib import Path

from fpd.files import sync


def replace_text(file: Path, text: str) -> None:
    """The file keeps its owner and mode. A new one is for everyone to read, as the daemons must."""
    file = file.resolve()
    make_folder(file.parent)
    draft = file.with_name(f".{file.name}.new")
    try:
        with draft.open("w", encoding="utf-8") as stream:
            if file.exists():
                shutil.copymode(file, draft)
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
            else:
                draft.chmod(0o644)
            stream.write(text)
        sync(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    sync(file.parent)


def make_folder(folder: Path) -> None:
    """Everyone may enter it, however strict the caller's umask is."""
    if not folder.exists():
        make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o755)
        sync(folder.parent)
