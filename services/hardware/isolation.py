"""How far jobs are kept apart on this installation, for admins and the doctor."""

import re
import socket
from enum import StrEnum
from typing import NamedTuple

from backends.local.units import can_limit
from policy.model.text import first_few
from services.core.cluster import Cluster

NODES_NAMED = 5


class LimitStatus(StrEnum):
    APPLIED = "APPLIED"
    BY_KUBERNETES = "BY_KUBERNETES"
    SHARED_ACCOUNT = "SHARED_ACCOUNT"
    NO_SYSTEMD = "NO_SYSTEMD"


class IsolationReport(NamedTuple):
    runs_as_submitter: bool
    shares_secrets: bool
    limits: LimitStatus
    nodes_without_systemd: list[str]
    nodes_elsewhere: list[str]


def isolation_report(cluster: Cluster) -> IsolationReport:
    config, backend, isolation = cluster.config, cluster.site.backend, cluster.site.isolation
    nodes = {node.name: (id, node) for id, series in config.series.items() for node in series.nodes}
    without, elsewhere = [], []
    if backend.shares_ray:
        without = [name for name, (_, node) in nodes.items() if not node.has_systemd]
    elif not backend.discovers_nodes:
        without = [] if can_limit() else list(nodes)
        here = socket.gethostname().split(".")[0].lower(), "localhost"
        named = (name for name, (id, _) in nodes.items() if not re.fullmatch(f"{re.escape(id)}-[0-9]+", name))
        elsewhere = [name for name in named if name.split(".")[0].lower() not in here]
    if backend.places_slices:
        limits = LimitStatus.BY_KUBERNETES
    elif not isolation.as_submitter:
        limits = LimitStatus.SHARED_ACCOUNT
    else:
        limits = LimitStatus.NO_SYSTEMD if without else LimitStatus.APPLIED
    shares_secrets = isolation.jobs_read_secrets and sum(user.enabled for user in config.users.values()) > 1
    return IsolationReport(isolation.as_submitter, shares_secrets, limits, without, elsewhere)


def elsewhere_warning(report: IsolationReport) -> str | None:
    if not report.nodes_elsewhere:
        return None
    nodes = first_few(report.nodes_elsewhere, NODES_NAMED)
    return (
        f"The local backend runs all jobs on the server's host, even those of {nodes}."
        " To use other machines, see `allot node head`."
    )
