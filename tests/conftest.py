import gc
import os
from random import Random

import pytest

from tests.support.desk import open_desk
from tests.support.postgres import new_database, shared_postgres
from tests.support.server import Server
from tests.support.two_teams import TWO_TEAMS

CLUSTERS = "kuberay", "ray"
# Here and not in the benchmarks, which measure a server as it is really started.
Server.forks = True


def _group(item):
    """The cluster that a test runs on, or else its file. One worker runs a group, so each cluster starts once."""
    rig = item.callspec.params.get("rig") if hasattr(item, "callspec") else None
    used = {rig, *item.fixturenames}
    return next(
        (name for name in CLUSTERS if {name, f"{name}_rig"} & used), f"{item.path.parent.name}/{item.path.stem}"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    if seed := os.environ.get("ALLOT_TEST_SHUFFLE"):
        # A file's tests stay together, since they share its fixtures.
        items.sort(key=lambda item: [Random(f"{seed} {part}").random() for part in item.nodeid.split("::")])
    # These groups wait longest, and at the end would leave the cores idle.
    items.sort(key=lambda item: not _group(item).startswith((*CLUSTERS, "soak/", "store/")))


def pytest_collection_finish():
    # As in a server: the modules and the tests last, and the collector need not walk them again and again.
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture
def new_server():
    """For a test that counts from zero, or changes what others would rest on."""
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def _two_teams_server():
    with Server() as server:
        yield server


@pytest.fixture
def two_teams(_two_teams_server):
    """A server that many tests share, with no unfinished job."""
    _two_teams_server.apply(TWO_TEAMS)
    yield _two_teams_server
    _two_teams_server.cancel_all()


@pytest.fixture(scope="session")
def postgres_url():
    with shared_postgres() as url:
        yield url


@pytest.fixture
async def desk(postgres_url, tmp_path):
    async with new_database(postgres_url) as database:
        yield await open_desk(database, tmp_path, TWO_TEAMS)
