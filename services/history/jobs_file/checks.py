"""What a jobs file must agree with outside itself: the configuration and the clock."""

from collections.abc import Collection, Iterable

from policy.model.config import Config
from policy.model.text import quoted, suggestion
from policy.model.units import Instant, to_datetime
from services.history.jobs_file.model import PastJob, at_line


def check_jobs(jobs: Iterable[PastJob], config: Config, *, now: Instant | None = None) -> None:
    """Raises `Invalid` at the first unknown series or team and, given `now`, at a job that ends after it.

    A series or team that is written in another letter case is given its proper name.
    """
    for job in jobs:
        if job.series not in config.series:
            job.series = _proper_name("series", job.series, config.series, job.line)
        if job.team is not None and job.team not in config.teams:
            job.team = _proper_name("team", job.team, config.teams, job.line)
        if now is not None and job.ended_at > now:
            end = to_datetime(job.ended_at).astimezone(config.settings.zone)
            raise at_line(job.line, f"the job ends in the future, at {end:%Y-%m-%d %H:%M:%S} {end.tzinfo}.")


def paying_team(job: PastJob, config: Config) -> str | None:
    """The team that the file names, or else the project's. An unknown project has none."""
    project = config.projects.get(job.project)
    return job.team or (project.team if project else None)


def _proper_name(kind: str, name: str, known: Collection[str], line: int) -> str:
    alike = [each for each in known if each.lower() == name.lower()]
    if len(alike) != 1:
        raise at_line(line, f"there is no {kind} {quoted(name)}.{suggestion(name, known) or ' Add it first.'}")
    return alike[0]
