"""The small organisation that the console's tests visit: two teams that are guaranteed half of one node each."""

from contextlib import contextmanager

from tests.support.server import Server

CLUSTER = """
settings: {enforce: true, preemption: true, min_runtime: 0s, grace_period: 20s, timezone: Asia/Shanghai}
series: [{id: test, nodes: 1, gpus_per_node: 8}]
rates: [{series: test, price: "2.50"}]
teams:
  - {key: vision, display_name: Vision, quota: {max_concurrent_gpus: 4}, members: {ana: member}, projects: [detector]}
  - {key: speech, display_name: Speech, quota: {max_concurrent_gpus: 4}, members: {ben: member}, projects: [asr]}
users:
  - {username: ana, quota: {max_concurrent_gpus: 8}}
  - {username: ben, quota: {max_concurrent_gpus: 4}}
"""


@contextmanager
def two_teams():
    with Server() as server:
        server.apply(CLUSTER)
        yield server
