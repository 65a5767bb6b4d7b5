"""Keeps a large gallery's index in the gallery too, so that a restart reads a tenth of the file."""

from collections.abc import Iterator
from itertools import islice

from fpd.gallery.blocks import LAST_ID, Span
from fpd.gallery.gallery import Gallery
from fpd.gallery.transaction import Transaction
from fpd.match.entry import entry_version
from fpd.match.index import block_of

LEAST_TEMPLATES = 5000  # fewer load from their descriptors in a twentieth of a second
BLOCK_TEMPLATES = 128  # about 110 kB, which a deletion must erase, even from the reserve of a full disk
BLOCKS_A_TRANSACTION = 8  # a suspension waits for these


def store_some_blocks(gallery: Gallery, gaps: list[Span]) -> bool:
    """Covers the first of these gaps, and shortens the list. False if there was nothing to store.

    The caller has held the write lock since it found them.
    """
    with gallery.reading() as transaction:
        blocks = list(islice(_next_blocks(transaction, gaps), BLOCKS_A_TRANSACTION))
    if blocks:
        with gallery.writing() as transaction:
            for span, content in blocks:
                transaction.templates.blocks.save(span, entry_version(), content)
    return bool(blocks)


def _next_blocks(transaction: Transaction, gaps: list[Span]) -> Iterator[tuple[Span, bytes]]:
    """The newest templates wait until they fill a block."""
    while gaps:
        gap = gaps.pop(0)
        rows = list(islice(transaction.templates.descriptors(span=gap), BLOCK_TEMPLATES + 1))
        span = gap
        if len(rows) > BLOCK_TEMPLATES:
            rows.pop()
            span = Span(gap.after, rows[-1][0])
            gaps.insert(0, Span(span.last, gap.last))
        is_current = all(version == entry_version() for _, _, version, _ in rows)
        if rows and is_current and span.last != LAST_ID:
            yield span, block_of((id, partitions, entry) for id, partitions, _, entry in rows)
