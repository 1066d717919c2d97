"""What `allot doctor` says of jobs' accounts and limits."""

from collections.abc import Iterator

from backends.interface import Diagnosis
from backends.local.diagnosis import can_enter
from backends.local.record import Account
from policy.model.errors import Invalid
from policy.model.text import first_few
from services.core.cluster import Cluster
from services.core.unix_accounts import named_account
from services.hardware.isolation import NODES_NAMED, LimitStatus, elsewhere_warning, isolation_report

_ACCOUNTS = "Jobs' accounts"
_LIMITS = {
    LimitStatus.APPLIED: "systemd holds each job to its GPUs, and to its CPUs and memory where its node counts them.",
    LimitStatus.BY_KUBERNETES: "Kubernetes holds each job to its GPUs, and to the CPUs and memory that it asks for.",
    LimitStatus.SHARED_ACCOUNT: "Jobs are not held to their GPUs, CPUs or memory. That needs ALLOT_RUN_AS=submitter.",
    LimitStatus.NO_SYSTEMD: "Jobs are not held to their GPUs, CPUs or memory on {}, where systemd does not run.",
}


def diagnose_isolation(cluster: Cluster) -> Iterator[Diagnosis]:
    report = isolation_report(cluster)
    if report.runs_as_submitter:
        yield from list(_submitters(cluster)) or [Diagnosis(_ACCOUNTS, True, "Each job runs as its submitter.")]
    elif report.shares_secrets:
        detail = "Several people's jobs share an account that can read the server's secrets, and each other's files."
        yield Diagnosis(_ACCOUNTS, False, detail, "Run the server as root, with ALLOT_RUN_AS=submitter.")
    elif cluster.site.isolation.jobs_read_secrets:
        yield Diagnosis(_ACCOUNTS, True, "Jobs can read the server's secrets, which will do for one person.")
    unlimited = first_few(report.nodes_without_systemd, NODES_NAMED)
    yield Diagnosis("Jobs' limits", True, _LIMITS[report.limits].format(unlimited))
    if warning := elsewhere_warning(report):
        yield Diagnosis("Nodes", True, warning)


def _submitters(cluster: Cluster) -> Iterator[Diagnosis]:
    site = cluster.site
    anyone = Account(uid=site.isolation.first_own_id, gid=site.isolation.first_own_id, groups=[])
    try:
        if not site.backend.places_slices and not can_enter(anyone, site.run_dirs):
            remedy = "Set ALLOT_RUN_ROOT to a folder that all accounts can pass through, such as /srv/allotment."
            yield Diagnosis(_ACCOUNTS, False, f"People cannot enter {site.run_dirs}, so no job can start.", remedy)
    except PermissionError:
        yield Diagnosis(_ACCOUNTS, False, "Only root can start jobs as their submitters.", "Run the doctor as root.")
    for user in cluster.config.users.values():
        try:
            if user.enabled and user.unix_user:
                named_account(user.unix_user, site.isolation)
        except Invalid as error:
            remedy = f"Mend it with `allot admin user-set {user.username} --unix-user`."
            yield Diagnosis(_ACCOUNTS, False, f"The jobs of {user.username} cannot start. {error}", remedy)
