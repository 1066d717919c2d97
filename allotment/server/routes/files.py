"""What is too large for GraphQL: bills, logs and results going out, and jobs files and directories coming in."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import is_dataclass
from enum import Enum

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send
from strawberry.utils.str_converters import to_camel_case

from allotment.server.client_wheel import wheel, wheel_path
from allotment.server.routes.callers import caller_of
from policy.config.values import InputValue, Raw
from policy.model.errors import Invalid
from policy.model.text import quoted, suggestion
from schema.bills import CSV_PATH, WORKBOOK_PATH
from schema.context import Services
from schema.imports import ImportReport
from schema.jobs import FILES_PATH, LOG_PATH
from services.billing.export import Exports
from services.billing.selection import Branch, GroupBy, Selection, select_jobs
from services.core.errors import NotFound
from services.core.paging import parse_id
from services.history.imports.importer import import_jobs
from services.history.imports.staging import ImportOptions
from services.history.jobs_file import SeriesNames, check_size
from services.jobs.logs import read_logs, readable_job
from services.storage.downloads import read_files
from services.storage.uploads import receive_upload

IMPORT_PATH = "/files/import"
UPLOAD_PATH = "/files/uploads"

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def file_routes(services: Services) -> list[Route]:
    cluster, exports = services.cluster, Exports()

    async def bill_asked_for(request: Request) -> Selection:
        caller = await caller_of(services, request)
        query = _query(request, ("period", "by", "team", "project", "user", "series", "teamPath", "below"))
        path, below = query.pop("teamPath", None), _take(query, "below", "false").flag()
        branch = None if path is None else Branch(tuple(filter(None, path.split("/"))), below)
        period, group_by = query.pop("period", None), _take(query, "by", "team").choice(GroupBy)
        return select_jobs(caller, period, group_by, is_bill=True, branch=branch, **query)

    async def download_bill(request: Request) -> Response:
        selection = await bill_asked_for(request)
        return _Download(exports.workbook(selection), f"bill-{selection.name}-by-{selection.group_by}.xlsx", _XLSX)

    async def download_csv(request: Request) -> Response:
        selection = await bill_asked_for(request)
        return _Download(exports.csv(selection), f"bill-{selection.name}.csv", "text/csv")

    async def upload_jobs(request: Request) -> Response:
        caller = await caller_of(services, request)
        query = _query(request, ("dryRun", "untypedSeries", "idPrefix", "seriesFor", "acceptSimilarNames", "fileName"))
        dry_run, accept = (_take(query, key, "false").flag() for key in ("dryRun", "acceptSimilarNames"))
        series = SeriesNames.of(query.get("untypedSeries"), request.query_params.getlist("seriesFor"))
        check_size(int(request.headers.get("content-length", 0)))
        options = ImportOptions(dry_run, series, query.get("idPrefix"), accept, query.get("fileName"))
        try:
            report = await import_jobs(caller, request.stream(), options)
        except ClientDisconnect:
            raise Invalid("The upload was cut short, and nothing was imported.") from None
        return JSONResponse(
            {"data": {"importJobs": _as_json(ImportReport.of(report, cluster.config.settings.currency))}}
        )

    async def download_log(request: Request) -> Response:
        job = await readable_job(await caller_of(services, request), parse_id(request.path_params["id"]))
        query = _query(request, ("tail",))
        chunks = read_logs(cluster, job, _take(query, "tail").whole_number() if "tail" in query else None)
        return _Download(chunks, f"job-{job.id}.log", "text/plain")

    async def upload_directory(request: Request) -> Response:
        caller, declared = await caller_of(services, request), int(request.headers.get("content-length", 0))
        try:
            return JSONResponse({"data": {"upload": await receive_upload(caller, request.stream(), declared)}})
        except ClientDisconnect:
            raise Invalid("The upload was cut short.") from None

    async def download_files(request: Request) -> Response:
        caller, id = await caller_of(services, request), parse_id(request.path_params["id"])
        chunks = read_files(caller, id, _query(request, ("path",)).get("path") or ".")
        await anext(chunks)  # Raises any refusal now, before the response's status is sent.
        return _Download(chunks, f"job-{id}.tar", "application/x-tar")

    def download_client(request: Request) -> Response:
        """For anyone, as pip has no token, and the code is no secret."""
        if not wheel_path().endswith(f"-{request.path_params['version']}.whl"):
            raise NotFound("The server has a newer client. Its Account page shows the line that installs it.")
        return Response(wheel(), media_type="application/zip")

    return [
        Route("/files/allotment_client-{version}.whl", download_client),
        Route(FILES_PATH, download_files),
        Route(UPLOAD_PATH, upload_directory, methods=["POST"]),
        Route(WORKBOOK_PATH, download_bill),
        Route(CSV_PATH, download_csv),
        Route(LOG_PATH, download_log),
        Route(IMPORT_PATH, upload_jobs, methods=["POST"]),
    ]


def _query(request: Request, known: Collection[str]) -> dict[str, str]:
    """A misspelt dryRun must not become a real import."""
    for name in request.query_params:
        if name not in known:
            raise Invalid(f"There is no parameter {quoted(name)}.{suggestion(name, known)}")
    return dict(request.query_params)


def _as_json(value: object, name: str = "") -> object:
    """A report as GraphQL would give it, with every field selected. Only a closed month has an `origin`."""
    if is_dataclass(value):
        shown = {name: field for name, field in vars(value).items() if (name, field) != ("origin", None)}
        return {to_camel_case(name): _as_json(field, name) for name, field in shown.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return value.name if isinstance(value, Enum) else str(value) if name == "amount" else value


def _take(query: dict[str, str], key: str, default: str = "") -> InputValue:
    return InputValue(Raw(query.pop(key, default)), key, key)


class _Download(StreamingResponse):
    """Stops the work as soon as the client goes, even before there is anything to send, and lets it clean up."""

    def __init__(self, chunks: AsyncGenerator[bytes, None], filename: str, media_type: str) -> None:
        headers = {"Content-Disposition": f'attachment; filename="{filename}"', "Cache-Control": "no-store"}
        super().__init__(chunks, headers=headers, media_type=media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._chunks), asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self.stream_response(send)),
                group.create_task(self.listen_for_disconnect(receive)),
            ]
            for unfinished in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[1]:
                unfinished.cancel()
