"""Every table. Importing this package registers them all in `metadata`."""

from store.tables.accounts import identities, passwords, tokens
from store.tables.approvals import approvals, budget_notices, webhook_outbox
from store.tables.base import metadata
from store.tables.books import adjustments, closed_months, rate_withdrawals
from store.tables.cluster import cluster, leadership
from store.tables.config import bookings, grants, own_ids, profiles, projects, rates, series, storage, teams, users
from store.tables.day_sums import day_sums, summed_months
from store.tables.jobs import attempts, charge_totals, charges, jobs
from store.tables.messages import mail_addresses, message_outbox, message_pacing, notification_choices, team_chats
from store.tables.monitoring import background_tasks, findings
from store.tables.records import audit_log, notifications
from store.tables.utilisation import gpu_samples, gpu_totals
from store.tables.what_ifs import what_ifs

__all__ = [
    "adjustments",
    "approvals",
    "attempts",
    "audit_log",
    "background_tasks",
    "bookings",
    "budget_notices",
    "charge_totals",
    "charges",
    "closed_months",
    "cluster",
    "day_sums",
    "findings",
    "gpu_samples",
    "gpu_totals",
    "grants",
    "identities",
    "jobs",
    "leadership",
    "mail_addresses",
    "message_outbox",
    "message_pacing",
    "metadata",
    "notification_choices",
    "notifications",
    "own_ids",
    "passwords",
    "profiles",
    "projects",
    "rate_withdrawals",
    "rates",
    "series",
    "storage",
    "summed_months",
    "team_chats",
    "teams",
    "tokens",
    "users",
    "webhook_outbox",
    "what_ifs",
]
