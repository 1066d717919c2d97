import pytest

from tests.support.desk import open_desk
from tests.support.postgres import new_database

FOUR_NODES = """
settings: {grace_period: 0s}
series: [{id: test, nodes: 4, gpus_per_node: 2}]
rates: [{series: test, price: "3.60"}]
teams:
  - {key: vision, members: {ada: member, cy: member}, projects: [detector]}
  - {key: speech, members: {bo: member}, projects: [asr]}
users: [{username: ada}, {username: bo}, {username: cy}]
"""


@pytest.fixture
async def desk(postgres_url, tmp_path):
    async with new_database(postgres_url) as database:
        yield await open_desk(database, tmp_path, FOUR_NODES)
