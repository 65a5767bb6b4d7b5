"""A folder in, its images with the class or the finger that their names give out."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from fpd.verdict import HenryClass

_CLASS_FOLDERS = {
    spelling.lower(): label
    for label in HenryClass
    for name in [label.name.replace("_", "")]
    for spelling in (label.value, name, name + "s", name + "es")
}
_FINGER_AND_IMPRESSION = re.compile(r"(.+)[-_ ](\d+)")


@dataclass(frozen=True)
class Specimen:
    """It has a `label`, or a `finger`, or neither. Each folder is taken to hold one scanner's prints."""

    file: Path
    label: HenryClass | None = None
    finger: str | None = None
    impression: int = 0

    @property
    def scanner(self) -> str:
        return str(self.file.parent)


def _specimen(file: Path, folder: Path) -> Specimen:
    for part in reversed(file.relative_to(folder).parent.parts):
        if label := _CLASS_FOLDERS.get(re.sub(r"[-_ ]", "", part).lower()):
            return Specimen(file, label)  # names such as scan_1 and scan_2 need not be of one finger here
    if named := _FINGER_AND_IMPRESSION.fullmatch(file.stem):
        return Specimen(file, finger=str(file.parent / named[1].lower()), impression=int(named[2]))
    return Specimen(file)


def find_specimens(folder: Path, suffixes: Collection[str]) -> list[Specimen]:
    """The images at any depth that are not hidden, each finger's in the order of its impressions."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and not any(part[0] == "." for part in file.relative_to(folder).parts)
    ]
    specimens = [_specimen(file, folder) for file in files]
    return sorted(specimens, key=lambda found: (found.finger or "", found.impression, found.file))
