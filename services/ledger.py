"""A finished job's charge: its card time, month and amount, frozen."""

from typing import Any

from policy.calendar import month_name, month_of
from policy.config import Config
from policy.pricing import job_amount
from policy.units import Instant
from services.job_records import JobRecord


def charge_row(job: JobRecord, config: Config, ended_at: Instant) -> dict[str, Any]:
    zone, rates, spans = config.settings.zone, config.rates.get(job.series), job.spans(ended_at)
    month_start = month_of(ended_at, zone)[0]
    earlier = [(start, min(end, month_start)) for start, end in spans if start < month_start]
    return {
        "job_id": job.id,
        "month": month_name(ended_at, zone),
        "username": job.username,
        "project": job.project,
        "team": job.team,
        "team_path": job.team_path,
        "series": job.series,
        "gpu_us": job.gpu_us(ended_at),
        "amount_micros": job_amount(rates, job.gpus, spans) if rates else None,
        "carried_in_micros": job_amount(rates, job.gpus, earlier) if rates else None,
    }
