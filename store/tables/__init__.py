"""Every table. Importing this package registers them all in `metadata`."""

from store.tables.accounts import tokens
from store.tables.base import metadata
from store.tables.cluster import cluster, leadership
from store.tables.config import profiles, projects, rates, series, storage, teams, users
from store.tables.jobs import attempts, charges, jobs
from store.tables.records import audit_log, notifications

__all__ = [
    "attempts",
    "audit_log",
    "charges",
    "cluster",
    "jobs",
    "leadership",
    "metadata",
    "notifications",
    "profiles",
    "projects",
    "rates",
    "series",
    "storage",
    "teams",
    "tokens",
    "users",
]
