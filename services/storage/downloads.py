"""Files from a job's run directory, for its submitter."""

import asyncio
import json
from collections.abc import AsyncGenerator
from pathlib import PurePosixPath

from policy.model.errors import Invalid
from policy.model.text import check_text, quoted
from services.core.access import Caller
from services.core.errors import Forbidden, NotFound
from services.core.job_records import find_job
from services.core.side_process import side_process
from services.core.turns import at_most


async def read_files(caller: Caller, job_id: int, path: str) -> AsyncGenerator[bytes, None]:
    """A tar file. Its first piece is empty, and comes once nothing stands in the way."""
    caller.refuse_auditor()
    job = await find_job(caller.cluster.database, job_id)
    if job.username != caller.username:
        raise Forbidden("A job's files are for its submitter alone.")
    check_text(path, "path", 4000)
    run_dir = caller.cluster.site.run_dir(job.run_dir_id)
    if not (wanted := PurePosixPath(run_dir, path)).is_relative_to(run_dir) or ".." in wanted.parts:
        raise Invalid(f"Only what lies in the job's run directory, {run_dir}, can be copied.", field="path")
    if not await asyncio.to_thread(run_dir.exists):
        why = "it has been cleaned away" if job.attempts else "it has not run"
        raise NotFound(f"Job {job.id} has no run directory: {why}.")
    async with at_most("download", 2), side_process("services.storage.packer") as packer:
        packer.input.write(f"{json.dumps([str(run_dir), str(wanted.relative_to(run_dir))])}\n".encode())
        if fault := json.loads(await packer.output.readline()):
            raise NotFound(f"{quoted(path)} in the run directory of job {job.id}: {fault}.", field="path")
        yield b""
        while chunk := await packer.output.read(1 << 20):
            yield chunk
