"""A CSV list of prints in, as a person or a spreadsheet saved it; its checked rows out."""

import csv
import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

Text = Annotated[str, msgspec.Meta(min_length=1)]
_CASELESS = {"form", "split"}


class RolledRow(msgspec.Struct):
    file: Text
    dpi: float
    form: Literal["full", "small", "thinned"]
    finger: Text
    label: Annotated[str, msgspec.Meta(pattern="^[ATLRWatlrw]$")]
    fold: Annotated[int, msgspec.Meta(ge=0, le=4)]
    second_label: Annotated[str, msgspec.Meta(pattern="^[ATLRWatlrw]?$")] = ""


class LiveRow(msgspec.Struct):
    file: Text
    dpi: float
    set: Text
    finger: Text
    split: Literal["train", "test"]


Row = TypeVar("Row", RolledRow, LiveRow)


def read_listing(table: Path, kind: type[Row]) -> list[Row]:
    """The heading is the first line with the columns `file` and `dpi`, and shows the separator."""
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{table}: save it as UTF-8 ({error})") from error
    for start, line in enumerate(lines):  # noqa: B007
        if {"file", "dpi"} <= {name.strip(' "') for name in re.split("[,;\t|]", line.lower())}:
            break
    else:
        raise ValueError(f"{table}: no line names the columns {', '.join(kind.__struct_fields__)}")
    reader = csv.reader(lines[start:], delimiter=max(",;\t|", key=line.count), skipinitialspace=True)
    names = [re.sub("[ -]", "_", name.strip().lower()) for name in next(reader)]
    rows = []
    for cells in reader:
        row = {name: cell.strip() for name, cell in zip(names, cells, strict=False)}
        if any(row.values()):
            row |= {name: row[name].lower() for name in _CASELESS & row.keys()}
            try:
                rows.append(msgspec.convert(row, kind, strict=False))
            except msgspec.ValidationError as error:
                raise ValueError(f"{table}, line {start + reader.line_num}: {error}") from error
    return rows
