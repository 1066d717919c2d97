"""The outcome of importing past jobs."""

from schema.base import about, object_type, publish_enum
from schema.rates import BillChange
from services.history.imports import importer
from services.history.jobs_file import LeftOut

publish_enum(LeftOut, "Why a row of a jobs file is not a job to bill.", name="LeftOutCause")


@object_type
class LeftOutRows:
    """Rows that were left out for one cause."""

    cause: LeftOut = about("Why.")
    rows: int = about("How many.")


@object_type
class SimilarName:
    """A new name in the file that may be a slip for a known one."""

    kind: str = about("user or project.")
    name: str = about("As the file has it.")
    known: str = about("The one that it is like.")


@object_type
class ImportReport:
    """What an import did or, in a dry run, would do."""

    dry_run: bool = about("Whether nothing was changed.")
    job_count: int = about("The jobs added to the ledger.")
    months: list[BillChange] = about("The bills that they change, earliest first.")
    skipped_count: int = about("The jobs skipped because the ledger has them.")
    differing_count: int = about("Those of the skipped whose user, GPUs or times differ from the ledger's.")
    first_differing_line: int | None = about("The line of the first of those.")
    left_out: list[LeftOutRows] = about("The rows that are not jobs to bill.")
    new_users: list[str] = about("Added as disabled accounts.")
    new_projects: list[str] = about("Added as archived projects with no team.")
    unpriced_series: list[str] = about("The series of added jobs that have no price yet.")
    similar_names: list[SimilarName] = about("With any, a real import needs acceptSimilarNames.")
    currency: str = about("Of the amounts.")

    @classmethod
    def of(cls, report: importer.ImportReport, currency: str) -> "ImportReport":
        return cls(
            dry_run=report.dry_run,
            job_count=report.jobs,
            months=[BillChange.of(month) for month in report.months],
            skipped_count=report.skipped,
            differing_count=report.differing,
            first_differing_line=report.first_differing_line,
            left_out=[LeftOutRows(cause=cause, rows=rows) for cause, rows in sorted(report.left_out.items())],
            new_users=report.new_users,
            new_projects=report.new_projects,
            unpriced_series=report.unpriced_series,
            similar_names=[SimilarName(**each._asdict()) for each in report.similar_names],
            currency=currency,
        )
