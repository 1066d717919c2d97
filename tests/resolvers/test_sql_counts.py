"""No query's number of SQL statements grows with its page size."""

from contextlib import suppress

from graphql import build_schema, get_named_type, is_leaf_type, is_required_argument
from sqlalchemy import Engine, event

from allotment.server.api import make_services
from backends.interface import AttemptId, Phase, Reading
from policy.model.dated import Booking
from policy.model.units import SECOND
from resolvers.root import schema
from schema.context import Context
from services.approvals.requests import request_exception
from services.billing.adjustments import adjust
from services.core.access import Caller
from services.core.errors import Refused
from services.hardware.sampling import Sampler
from services.identity.throttle import Throttle
from services.identity.tokens import create_token
from services.planning.bookings import create_booking

TYPES = build_schema(schema.as_str())
SMALL, LARGE = 1, 6
# Only a backend that sees GPUs, or a look at the disk, fills these.
NEVER_FILLED_HERE = {"findings", "runDirectories"}
ARGUMENTS = {"previewDisable": '(username: "admin")'}


def everything_in(type, depth):
    parts = []
    for name, field in get_named_type(type).fields.items():
        if any(map(is_required_argument, field.args.values())) or "first" in field.args:
            continue
        if is_leaf_type(get_named_type(field.type)):
            parts.append(name)
        elif depth:
            parts.append(f"{name} {{ __typename {everything_in(field.type, depth - 1)} }}")
    return " ".join(parts)


def paged_queries():
    def page(name, field):
        more = "includePast: true" * ("includePast" in field.args)
        return f"page: {name}(first: $first {more}) {{ {everything_in(field.type, 3)} }}"

    for name, field in TYPES.query_type.fields.items():
        if "first" in field.args:
            yield name, page(name, field)
        for inner_name, inner in getattr(get_named_type(field.type), "fields", {}).items():
            if "first" in inner.args:
                yield f"{name}.{inner_name}", f"outer: {name}{ARGUMENTS.get(name, '')} {{ {page(inner_name, inner)} }}"


async def fill(desk, admin):
    await desk.apply("users: [{username: deputy, role: admin}]")
    for number in range(LARGE + 1):
        await desk.apply(f"{{users: [{{username: user{number}}}], projects: [project{number}]}}")
        await create_token(admin, None, f"token {number}", 1)
        await create_booking(admin, Booking("", "speech", "test", 1, desk.now, desk.now + SECOND))
        await adjust(admin, "vision", None, -1, "Agreed", None)
        id = await desk.run("admin")
        await desk.report(id, Phase.LOST, ended_at=desk.now)
        await desk.start_running(id)
        sampler, idle = Sampler(desk.cluster, desk.term), {AttemptId(id, 2): [Reading(0, 0, 1)]}
        sampler.take(idle)
        desk.now += SECOND
        sampler.take(idle)
        await sampler.save()
        await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0)
        await request_exception(admin, await desk.submit("admin", gpus=5), "Please.")
        with suppress(Refused):
            await desk.submit("admin", gpus=99)


async def test_a_larger_page_takes_no_more_statements(desk):
    cluster, statements = desk.cluster, []
    admin = Caller(cluster, "admin")
    await fill(desk, admin)
    services = make_services(cluster, Throttle(1000, 1000, ""))

    async def count(selection, first):
        statements.clear()
        result = await schema.execute(
            f"query($first: Int!) {{ {selection} }}", {"first": first}, Context(services, admin)
        )
        assert not result.errors
        page = result.data.get("outer", result.data)["page"]
        return len(page if isinstance(page, list) else page["nodes"]), len(statements)

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        counts = {name: [await count(query, first) for first in (SMALL, LARGE)] for name, query in paged_queries()}
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert counts["jobs"][0][1] > 0
    for name, ((_, few), (rows, many)) in counts.items():
        assert (name, rows) == (name, 0 if name in NEVER_FILLED_HERE else LARGE)
        assert (name, many) == (name, few)
