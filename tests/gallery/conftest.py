import pytest

from fpd.gallery.database import Access
from fpd.gallery.gallery import Gallery


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gallery.db"


@pytest.fixture
def gallery(path):
    with Gallery.open(path, Access.SERVE) as opened:
        yield opened
