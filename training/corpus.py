"""The one data loader: reads a data folder into the prints that may be trained on, with their folds."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import networkx as nx

from fpd.verdict import HenryClass
from sensor.frame import DEFAULT_DPI
from training.errors import TrainingError
from training.listing import LiveRow, RolledRow, read_listing
from training.prints import ListedPrint

FOLDS = 5
PAPERS_TEST_FOLD = FOLDS  # the second half of a complete SD4
NIST_PRINTS = 4000
PAPERS_LAST_TRAINING_FINGER = 1000
TRAINED_SPLITS = {"live.csv": ("train", "test"), "flat.csv": ("train",)}  # never `sealed`
ROLLED_PART = "rolled"


@dataclass(frozen=True)
class Corpus:
    """Live prints have the fold of their scanner, so holding a fold out holds whole scanners out."""

    rolled: list[ListedPrint]
    live: list[ListedPrint]

    @property
    def prints(self) -> list[ListedPrint]:
        return self.rolled + self.live

    @property
    def folds(self) -> list[int]:
        return sorted({listed.fold for listed in self.rolled})

    @property
    def scored_folds(self) -> list[int]:
        """With the papers' split, the other folds lie in their training half and only teach the fusion."""
        return [PAPERS_TEST_FOLD] if PAPERS_TEST_FOLD in self.folds else self.folds

    def without(self, fold: int | None) -> "Corpus":
        """For a held-out model. Only the model of all folds (None) learns from the papers' test half."""
        unseen = () if fold is None else (fold, PAPERS_TEST_FOLD)
        rolled = [listed for listed in self.rolled if listed.fold not in unseen]
        live = [listed for listed in self.live if listed.fold not in unseen]
        return Corpus(rolled, live)

    def everything(self) -> "Corpus":
        return self

    def labelled(self) -> "Corpus":
        return Corpus(self.rolled, [])

    def unlabelled(self) -> "Corpus":
        return Corpus([], self.live)

    def at_full_resolution(self) -> "Corpus":
        """The prints that show minutiae."""
        return Corpus([listed for listed in self.rolled if listed.source == "full"], self.live)

    def for_the_matcher(self) -> "Corpus":
        """It leaves live.csv's `test` fingers alone, so that tests and benchmarks can measure it on them."""
        live = [listed for listed in self.live if listed.part != "live.csv test"]
        return Corpus(self.at_full_resolution().rolled, live)

    def rolled_at_full_resolution(self) -> "Corpus":
        return self.at_full_resolution().labelled()

    def never_scored(self) -> "Corpus":
        """The fingers that no figure is measured on, so that one model of them can serve every fold."""
        whole = self.at_full_resolution().rolled
        scored_folds = self.scored_folds
        scored = {listed.finger for listed in whole if listed.fold in scored_folds}
        return Corpus([listed for listed in self.rolled if listed.finger not in scored], [])

    def description(self) -> str:
        """For a manifest: how many prints of which kind."""
        counts = Counter(f"rolled {listed.source}" for listed in self.rolled)
        counts += Counter(listed.part for listed in self.live)
        return ", ".join(f"{kind}: {count} prints" for kind, count in sorted(counts.items()))


def _checksum(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError as error:
        raise TrainingError(f"{file} is listed, but cannot be read: {error.strerror}") from error


def _listed_rolled(table: Path) -> Iterator[ListedPrint]:
    for row in read_listing(table, RolledRow):
        file = table.parent / row.file
        letters = dict.fromkeys((row.label + row.second_label).upper())
        labels = tuple(map(HenryClass, letters))
        yield ListedPrint(file, _checksum(file), row.dpi, row.form, row.finger, labels, row.fold, ROLLED_PART)


def nist_labels(note: Path) -> tuple[HenryClass, ...]:
    """`Class: T` is the label, and `History: f0001_01.pct TL a0001.pct` adds the cross-referenced one."""
    text = note.read_text(encoding="latin-1")
    first = re.search(r"^\s*Class:\s*([ATLRW])\b", text, re.MULTILINE | re.IGNORECASE)
    if not first:
        raise TrainingError(f"{note}: no 'Class:' line with one of A, T, L, R, W")
    history = re.search(r"^\s*History:\s*\S+\s+([ATLRW]+)\b", text, re.MULTILINE | re.IGNORECASE)
    letters = first[1] + (history[1] if history else "")
    return tuple(HenryClass(letter) for letter in dict.fromkeys(letters.upper()))


def _nist_rolled(data: Path) -> Iterator[ListedPrint]:
    files = sorted(data.glob("**/figs_*/[fs][0-9][0-9][0-9][0-9]_*.png"))
    is_complete = len(files) == NIST_PRINTS
    for file in files:
        finger = int(file.name[1:5])
        is_tested = is_complete and finger > PAPERS_LAST_TRAINING_FINGER
        fold = PAPERS_TEST_FOLD if is_tested else finger % FOLDS
        labels = nist_labels(file.with_suffix(".txt"))
        yield ListedPrint(file, _checksum(file), DEFAULT_DPI, "full", str(finger), labels, fold, ROLLED_PART)


def _rolled(data: Path) -> list[ListedPrint]:
    table = data / "sd4.csv"
    rolled = list(_listed_rolled(table) if table.exists() else _nist_rolled(data))
    if not rolled:
        raise TrainingError(f"{data}: found no prints, neither in sd4.csv nor as NIST's figs_*/f0001_01.png")
    folds = {listed.finger: listed.fold for listed in rolled}
    for listed in rolled:
        if listed.fold != folds[listed.finger]:
            raise TrainingError(
                f"{table}: finger {listed.finger} is in two folds, so models that saw it would score it"
            )
    return rolled


def live_print(table: Path, row: LiveRow) -> ListedPrint:
    """In fold 0, until its scanner is given one."""
    file = table.parent / row.file
    finger = row.finger.replace("fvc2000-db2", "fvc2000-db1")  # the same fingers, under other names
    return ListedPrint(file, _checksum(file), row.dpi, row.set, finger, (), 0, f"{table.name} {row.split}")


def _scanner_folds(live: Sequence[ListedPrint]) -> dict[str, int]:
    """Scanners that saw the same finger share a fold.

    Those of live.csv's `train` split are dealt first, so that more data does not move them to other folds,
    where the kept networks would have seen them.
    """
    links = nx.Graph((("scanner", listed.source), ("finger", listed.finger)) for listed in live)
    components = nx.connected_components(links)
    groups = [sorted(name for kind, name in nodes if kind == "scanner") for nodes in components]

    def precedence(scanners: list[str]) -> tuple[int, int, list[str]]:
        parts = [listed.part for listed in live if listed.source in scanners]
        return -parts.count("live.csv train"), -len(parts), scanners

    back_and_forth = [*range(FOLDS), *reversed(range(FOLDS))]  # so that the folds come out even
    return {
        scanner: back_and_forth[rank % len(back_and_forth)]
        for rank, scanners in enumerate(sorted(groups, key=precedence))
        for scanner in scanners
    }


def _live(data: Path) -> list[ListedPrint]:
    live = []
    sealed_fingers = set()
    for name, splits in TRAINED_SPLITS.items():
        table = data / name
        rows = read_listing(table, LiveRow) if table.exists() else []
        live += [live_print(table, row) for row in rows if row.split in splits]
        sealed_fingers |= {row.finger for row in rows if row.split == "sealed"}
    for listed in live:
        if listed.finger in sealed_fingers:
            raise TrainingError(f"{data}: finger {listed.finger} is sealed, but is also in {listed.part}")
    folds = _scanner_folds(live)
    return [replace(listed, fold=folds[listed.source]) for listed in live]


def load_corpus(data: Path) -> Corpus:
    """`data` holds sd4.csv or NIST's own `figs_*` folders, and may hold live.csv and flat.csv."""
    return Corpus(_rolled(data), _live(data))
