import pytest

from harness import install, log_in


@pytest.fixture(scope="session")
def installation():
    with install() as root:
        yield root


@pytest.fixture
def host(installation):
    with log_in(installation) as host:
        yield host


@pytest.fixture
def fabric(host):
    """node1 and node2, three switches apart."""
    return host.up("fat-tree:2,2,1")
