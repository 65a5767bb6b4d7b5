"""Has the single fingers in an import's image records examined, so that they can be enrolled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fpd.registry.importing import MAX_OFFERED, ExaminedRecord, blaming
from fpd.results import BadImage, BadRequest, Record
from sensor.frame import DEFAULT_DPI
from sensor.image_records.positions import single_fingers
from sensor.image_records.splitting import is_image_record

if TYPE_CHECKING:
    from fpd.engine.handlers import Context


async def examine_records(context: "Context", records: Sequence[Record]) -> list[Record | ExaminedRecord]:
    """Minutiae records stay as they are."""
    fingers = {}
    for place, record in enumerate(records):
        if is_image_record(record.data):
            with blaming(place, len(records)):
                fingers[place] = single_fingers(await context.positions(record.data))
    count = sum(map(len, fingers.values()))
    if count > MAX_OFFERED:
        raise BadRequest(f"A person has at most {MAX_OFFERED} images, not {count}.")
    examined: list[Record | ExaminedRecord] = list(records)
    for place, by_index in fingers.items():
        record = records[place]
        views = []
        for index, position in by_index.items():
            with blaming(place, len(records)), naming_image(index):
                views.append((position, await context.examine(record.data, DEFAULT_DPI, index=index)))
        examined[place] = ExaminedRecord(views, record.finger)
    return examined


@contextmanager
def naming_image(index: int) -> Iterator[None]:
    try:
        yield
    except BadImage as error:
        raise BadImage(f"image {index + 1}: {error}") from error
