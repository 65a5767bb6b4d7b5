"""Finds the files in a folder: all its images, or each person's by finger.

A file lies at PERSON/FINGER/any, PERSON/FINGER-any, PERSON/any or PERSON. The last two name no finger.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from fpd.results import Finger, FpdError
from sensor.image_records.splitting import START_BYTES, is_image_record

_FINGER = re.compile(r"(left|right)[-_ ]?(thumb|index|middle|ring|little)", re.IGNORECASE)
IMAGE_RECORD_SUFFIXES = (".fir", ".an2", ".an", ".eft", ".ebts", ".nist", ".nst")
SHARED_SUFFIX = ".iso"  # of both image records and minutiae records
IMAGE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".bmp",
    ".pgm",
    ".wsq",
    ".jp2",
    ".j2k",
    ".jpf",
    ".jpx",
    *IMAGE_RECORD_SUFFIXES,
)
NO_IMAGES = f"holds no images; their names must end in {' '.join(IMAGE_SUFFIXES)}"
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass
class Contents:
    people: dict[str, dict[Finger | None, list[Path]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    passed_over: dict[Path, str] = field(default_factory=dict)  # and why


def folder_name(person: str) -> str:
    """Percent-encodes what a file system or a terminal would take for more than text."""
    name = re.sub(r'[%/\\:*?"<>|\x00-\x1f\x7f-\x9f]', lambda found: quote(found[0], safe=""), person)
    hidden = name.startswith(".") or name.lower() in _CLUTTER
    return f"%{ord(name[0]):02X}{name[1:]}" if hidden else name


def image_files(names: Iterable[str]) -> list[str]:
    """A folder stands for the images below it. One without any stays, and is reported as an error."""
    files = []
    for name in names:
        is_folder = bool(name) and Path(name).is_dir()  # an unset shell variable is not the current folder
        found = [str(file) for file in images_below(Path(name))] if is_folder else []
        files += found or [name]
    return files


def why_unusable(name: str, error: FpdError) -> str:
    """For a name that `image_files` gave."""
    return NO_IMAGES if name and Path(name).is_dir() else str(error)


def images_below(folder: Path) -> Iterator[Path]:
    """At any depth, in order, but not the hidden ones."""
    for path in _entries(folder):
        if path.is_dir() and not path.is_symlink():
            yield from images_below(path)
        elif _is_wanted(path, IMAGE_SUFFIXES):
            yield path


def survey(folder: Path, suffixes: Collection[str], contents: Contents) -> None:
    """Adds what is in `folder` to `contents`."""

    def take(file: Path, person: str, finger: Finger | None) -> None:
        if file.is_dir():
            contents.passed_over[file] = "not the folder of a finger, such as right-index"
        elif not _is_wanted(file, suffixes):
            contents.passed_over[file] = f"its name ends in none of {' '.join(suffixes)}"
        else:
            contents.people[unquote(person, errors="surrogateescape")][finger].append(file)

    for top in _entries(folder):
        if not top.is_dir():
            take(top, top.stem, None)
            continue
        entries = list(_entries(top))
        if not entries:
            contents.passed_over[top] = "the folder is empty"
        for entry in entries:
            finger = _finger_in(entry.name)
            for file in _entries(entry) if finger and entry.is_dir() else [entry]:
                take(file, top.name, finger)


def _is_wanted(file: Path, suffixes: Collection[str]) -> bool:
    suffix = file.suffix.lower()
    if suffix in suffixes:
        return True
    if suffix != SHARED_SUFFIX or not file.is_file():
        return False
    with suppress(OSError), file.open("rb") as opened:
        return is_image_record(opened.read(START_BYTES))
    return False


def _finger_in(name: str) -> Finger | None:
    found = _FINGER.search(name)
    return Finger(f"{found[1]}-{found[2]}") if found else None


def _entries(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name.lower() not in _CLUTTER:
            yield path
