import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import Host

BUILD = Path(os.environ.get("IBEMU_BUILD_DIR", Path(__file__).parents[2] / "build"))


@pytest.fixture(scope="session")
def installation():
    """A copy of the programs, since the checkout may lie where the test user cannot read."""
    with tempfile.TemporaryDirectory(prefix="ibemu-test-") as directory:
        root = Path(directory)
        for folder in ("bin", "lib"):
            shutil.copytree(BUILD / folder, root / folder)
        for path in (root, *root.rglob("*")):
            path.chmod(0o755)
        yield root


@pytest.fixture
def host(installation):
    with tempfile.TemporaryDirectory(prefix="ibemu-test-") as home:
        host = Host(installation, Path(home))
        yield host
        host.close()


@pytest.fixture
def fabric(host):
    """node1 and node2, three switches apart."""
    return host.up("fat-tree:2,2,1")
