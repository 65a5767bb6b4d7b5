"""Reads a record through before `fpd import` sends any, so that a bad file stops the import at its start."""

from fpd.engine.decoding import frame_of, positions_in
from fpd.engine.image_imports import naming_image
from fpd.registry.importing import blaming, check_named_finger, impressions_of
from fpd.results import Record
from sensor.image_records.positions import describe, single_fingers
from sensor.image_records.splitting import is_image_record


def check(record: Record) -> list[str]:
    """Raises `BadRecord`, or says what an import will pass over."""
    if not is_image_record(record.data):
        impressions_of([record])
        return []
    with blaming(0, 1):
        positions = positions_in(record.data)
        fingers = single_fingers(positions)
        check_named_finger(record.finger, fingers.values())
        for index in fingers:
            with naming_image(index):
                frame_of(record.data, index=index)
    return [describe(position) for index, position in enumerate(positions) if index not in fingers]
