import pytest

from tests.replication.site import NATS_SERVER, Site
from tests.service.conftest import enrolled_gallery  # noqa: F401


@pytest.fixture
def site():
    if not NATS_SERVER:
        pytest.skip("needs nats-server")
    with Site() as site:
        yield site
        for board in site.boards:
            assert not board.matcher or "Traceback" not in board.log("matcher"), board.log("matcher")


@pytest.fixture
def hub(site, enrolled_gallery):  # noqa: F811
    """A primary whose gallery had its people before it joined."""
    return site.board("hub", "primary", enrolled_gallery).up()


@pytest.fixture
def gate(site, hub):
    gate = site.board("gate").up()
    site.settle(hub, gate)
    return gate
