"""What only the leader can measure. Each server counts its own time in the lead."""

from prometheus_client import Counter, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

PASS_SECONDS = Histogram(
    "allot_scheduler_pass_seconds",
    "How long a round of scheduling took, with its commit.",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
WAIT_SECONDS = Histogram(
    "allot_job_wait_seconds",
    "From a job's submission to the start of its first attempt.",
    ["series"],
    buckets=(1, 10, 60, 300, 1800, 3600, 4 * 3600, 12 * 3600, 24 * 3600, 72 * 3600),
)
FAILED_ROUNDS = Counter("allot_failed_rounds", "Rounds of scheduling that failed.")
SET_ASIDE = Counter("allot_jobs_set_aside", "Jobs paused because the server failed on them.")
BACKEND_ERRORS = Counter("allot_backend_errors", "Calls to the backend that failed, repeats included.")
