"""What a jobs file must agree with outside itself: the configuration and the clock."""

from collections.abc import Iterable

from policy.model.config import Config
from policy.model.errors import Invalid
from policy.model.text import quoted, suggestion
from policy.model.units import Instant, to_datetime
from services.history.jobs_file.model import PastJob, at_line
from services.history.jobs_file.names import Spellings


def check_jobs(jobs: Iterable[PastJob], config: Config, *, now: Instant | None = None) -> None:
    """Raises `Invalid` at the first unknown series or team and, given `now`, at a job that ends after it.

    A name that is written in another letter case or Unicode form is given its proper spelling.
    """
    users, projects = Spellings("user", config.users), Spellings("project", config.projects)
    series, teams = Spellings("series", config.series), Spellings("team", config.teams)
    for job in jobs:
        try:
            job.user, job.project, job.series = users[job.user], projects[job.project], series[job.series]
            job.team = job.team and teams[job.team]
            if job.series not in config.series:
                advice = f"Add it first, or map the type with --series-for {job.series}=SERIES."
                raise Invalid(
                    f"there is no series {quoted(job.series)}.{suggestion(job.series, config.series)} {advice}"
                )
            if job.team is not None and job.team not in config.teams:
                raise Invalid(
                    f"there is no team {quoted(job.team)}.{suggestion(job.team, config.teams) or ' Add it first.'}"
                )
            if now is not None and job.ended_at > now:
                end = to_datetime(job.ended_at).astimezone(config.settings.zone)
                raise Invalid(f"the job ends in the future, at {end:%Y-%m-%d %H:%M:%S} {end.tzinfo}.")
        except Invalid as error:
            raise at_line(job.line, error) from None


def paying_team(job: PastJob, config: Config) -> str | None:
    """The team that the file names, or else the project's. An unknown project has none."""
    project = config.projects.get(job.project)
    return job.team or (project.team if project else None)
