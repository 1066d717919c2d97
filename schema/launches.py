"""How a job is run, and what of that its backend does not apply."""

from strawberry.utils.str_converters import to_camel_case

from policy.model.specs import LaunchMode
from schema.base import about, filled_from, object_type, publish_enum
from services.core.cluster import Cluster
from services.core.job_records import JobRecord
from services.jobs.drafts import not_applied

publish_enum(LaunchMode, "GANG runs the command once on each node; DRIVER runs it once, as a Ray driver.")


@object_type
class NotApplied:
    """Something that a job or its profile asks for, and that the backend does not apply."""

    option: str = about("image, cpus, memoryGb, account or gpus.")
    message: str = about("The same in plain English.")

    @classmethod
    def all_of(cls, job: JobRecord, cluster: Cluster) -> list["NotApplied"]:
        return [cls(option=to_camel_case(name), message=text) for name, text in not_applied(job, cluster).items()]


@object_type
class JobLaunch:
    """How a job is run."""

    command: list[str] = about("The program and its arguments.")
    env_names: list[str] = about("The names of its own variables. Their values are never returned.")
    workdir: str | None = about("Its working directory, if not its run directory.")
    run_dir: str = about("Its directory, kept across attempts.")
    output: str | None = about("The file that gets a copy of its log.")
    has_upload: bool = about("Whether its run directory began as a directory that its submitter sent.")
    image: str | None = about("Its container image.")
    mode: LaunchMode = about("How the command is launched.")
    has_runtime_env: bool = about("Whether it has a Ray runtime environment, which is never returned.")
    not_applied: list[NotApplied] = about("What it asks for in vain on this backend.")

    @classmethod
    def of(cls, job: JobRecord, cluster: Cluster) -> "JobLaunch":
        more = {
            "env_names": sorted(job.env),
            "run_dir": str(cluster.site.run_dir(job.run_dir_id)),
            "has_upload": bool(job.upload),
            "has_runtime_env": bool(job.runtime_env),
        }
        return filled_from(job, cls, **more, not_applied=NotApplied.all_of(job, cluster))
