"""A newer classifier in, every stored template filed under the classes that it finds plausible too."""

from collections.abc import Callable

from fpd.gallery.gallery import Gallery
from fpd.gallery.templates import Partitions
from fpd.registry.catalogue import Catalogue
from fpd.verdict import CLASSES, Verdict

BATCH = 100  # templates a transaction: what an interruption loses, and what an enrolment waits for

ClassifyFlow = Callable[[bytes], Verdict]  # of a stored flow; raises ValueError if it cannot read it


def refile_batch(gallery: Gallery, catalogue: Catalogue, model: str, classify: ClassifyFlow) -> int:
    """Refiles some of the templates that another model filed, and says how many. No class is taken away."""
    with gallery.reading() as now:
        filings = now.templates.filed_by_others(model, BATCH)
        flows = [now.templates.facts(filing).flow for filing in filings]
    classes = [_plausible(flow, classify) for flow in flows]
    with catalogue.changing() as change:
        for filing, partitions in zip(filings, classes, strict=True):
            if current := change.tables.templates.with_id(filing.id):  # it may have been deleted meanwhile
                change.widen(current, partitions, model)
    return len(filings)


def _plausible(flow: bytes | None, classify: ClassifyFlow) -> Partitions:
    """A pattern that the model cannot read could be of any class."""
    try:
        return classify(flow or b"").candidates or CLASSES
    except ValueError:
        return CLASSES
