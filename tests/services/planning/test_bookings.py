"""Bookings from the request to the unused hours. The clock is faked, and the test plays the backend."""

import pytest
import yaml

from backends.interface import Phase
from policy.model.jobs import EndedBy
from policy.model.units import DAY, HOUR, format_instant

LENDING = """
settings: {preemption: true}
teams:
  - {key: vision, quota: {max_concurrent_gpus: 4}}
  - {key: speech, quota: {series: {test: {max_concurrent_gpus: 4}}}}
"""
BOOKING = "id state gpus gpusInUse bookedGpuHours unusedGpuHours clash { code teams mostGpus }"
REQUEST = f"""mutation($input: BookingInput!) {{
    requestBooking(input: $input, reason: "A deadline") {{ id expiresAt booking {{ {BOOKING} }} }} }}"""
CREATE = f"mutation($input: BookingInput!) {{ createBooking(input: $input) {{ {BOOKING} }} }}"
APPROVE = f"mutation($id: ID!) {{ decideApproval(id: $id, approve: true) {{ booking {{ {BOOKING} }} }} }}"
CANCEL = f"mutation($id: ID!) {{ cancelBooking(id: $id) {{ {BOOKING} }} }}"
LIST = f"{{ bookings(includePast: true) {{ nodes {{ {BOOKING} }} }} }}"


def wanted(books, gpus=12, start=HOUR, end=3 * HOUR, team="vision"):
    times = {"startsAt": format_instant(books.desk.now + start), "endsAt": format_instant(books.desk.now + end)}
    return {"team": team, "series": "test", "gpus": gpus, **times}


async def test_an_approved_booking_clears_its_gpus_and_counts_the_hours_left_unused(books):
    desk = books.desk
    await desk.apply(LENDING)
    asked = await books.ask("olga", REQUEST, input=wanted(books))
    assert (asked["booking"]["id"], asked["booking"]["clash"]) == (None, None)
    assert (await books.ask("admin", APPROVE, id=asked["id"]))["booking"]["state"] == "COMING"
    borrower = await desk.run("bo", "asr", gpus=8)

    desk.now += HOUR
    await desk.schedule()
    assert (await desk.job(borrower)).paused_by is EndedBy.BOOKED
    assert "team vision has booked its test GPUs" in (await books.notices("bo"))[-1]["message"]
    await desk.report(borrower, Phase.ENDED, ended_at=desk.now, stopped=True)
    assert await desk.schedule() == []

    desk.now += HOUR // 2
    first = await desk.run(gpus=8)
    desk.now += HOUR // 2
    await desk.run(gpus=8)
    (booking,) = (await books.ask("bo", LIST))["nodes"]
    assert (booking["gpusInUse"], booking["bookedGpuHours"], booking["unusedGpuHours"]) == (12, 12, 6 + 2)
    await books.finish(first, HOUR // 2)
    desk.now += DAY
    (booking,) = (await books.ask("bo", LIST, cluster=await desk.another_server()))["nodes"]
    assert (booking["state"], booking["bookedGpuHours"], booking["unusedGpuHours"]) == ("OVER", 24, 6 + 2 + 0 + 2)


async def test_the_admin_is_told_what_it_would_break_as_things_stand_when_they_decide(books):
    await books.desk.apply(LENDING)
    asked = await books.ask("olga", REQUEST, input=wanted(books, 13))
    assert asked["booking"]["clash"] == {"code": "GUARANTEE", "teams": ["speech"], "mostGpus": 12}
    assert await books.error("admin", APPROVE, id=asked["id"]) == (
        "CONFLICT: This booking would break a guarantee, of: speech. At most 12 GPUs can be booked for that time."
    )
    await books.desk.apply("teams: [{key: speech, quota: null}]")
    other = await books.ask("admin", CREATE, input=wanted(books, 8, 2 * HOUR, 4 * HOUR, "speech"))
    assert "would break another, of: speech. At most 8 GPUs" in await books.error("admin", APPROVE, id=asked["id"])
    await books.ask("admin", CANCEL, id=other["id"])
    await books.ask("admin", APPROVE, id=asked["id"])

    await books.desk.apply(LENDING)
    assert (await books.ask("bo", LIST))["nodes"][0]["clash"]["code"] == "GUARANTEE"


async def test_a_late_approval_books_what_is_left_and_a_request_expires_with_its_time(books):
    desk, start = books.desk, books.desk.now
    late, missed = [await books.ask("olga", REQUEST, input=wanted(books, 4, *s)) for s in [(0, HOUR), (HOUR, 2 * HOUR)]]
    desk.now += HOUR // 2
    assert (await books.ask("admin", APPROVE, id=late["id"]))["booking"]["bookedGpuHours"] == 0
    desk.now = start + 2 * HOUR
    assert "has expired" in await books.error("admin", APPROVE, id=missed["id"])


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"gpus": 0}, "at least one GPU"),
        ({"gpus": 17}, "At most 16 GPUs"),
        ({"end": HOUR}, "must be after its start"),
        ({"end": 365 * DAY}, "within 92 days"),
        ({"start": -365 * DAY}, "from: that time has passed"),
        ({"start": -HOUR // 2, "end": -1}, "is over"),
        ({"start": 36 * 365 * DAY, "end": 36 * 365 * DAY + HOUR}, "more than 2 years ahead"),
        ({"team": "visoin"}, "Did you mean 'vision'?"),
    ],
)
async def test_a_mistyped_booking_is_refused(books, changes, complaint):
    for operation, user in (REQUEST, "olga"), (CREATE, "admin"):
        assert complaint in await books.error(user, operation, input=wanted(books, **changes))


async def test_asking_booking_and_cancelling_twice_each_count_once(books):
    asked = await books.ask("olga", REQUEST, input=wanted(books, 2))
    assert "still open" in await books.error("omar", REQUEST, input=wanted(books, 2))
    made = await books.ask("admin", CREATE, input=wanted(books, 2))
    for team in "vision", "research":
        assert "has booking 1 of test" in await books.error("admin", CREATE, input=wanted(books, 2, team=team))
    assert "has booking 1 of test" in await books.error("admin", APPROVE, id=asked["id"])
    assert (await books.ask("olga", CANCEL, id=made["id"]))["state"] == "CANCELLED"
    assert await books.error("olga", CANCEL, id=made["id"]) == "CONFLICT: Booking 1 has been cancelled."
    told = [each["data"]["done"] for each in await books.notices("omar") if each["kind"] == "BOOKING_CHANGED"]
    assert told == ["made", "cancelled"]


async def test_a_cluster_file_books_once_and_does_not_bring_back_what_was_cancelled(books):
    apply = "mutation($text: String!) { applyClusterFile(text: $text) { summary } }"
    booking = wanted(books, 4)
    entry = {"team": "vision", "series": "test", "gpus": 4, "from": booking["startsAt"], "to": booking["endsAt"]}
    text = yaml.safe_dump({"bookings": [entry]})
    assert await books.ask("admin", apply, text=text) == [{"summary": "Created booking 1"}]
    exported = await books.ask("admin", "{ clusterFile(complete: true) }")
    assert yaml.safe_load(exported)["bookings"] == [entry]
    assert await books.ask("admin", apply, text=exported) == []
    await books.ask("olga", CANCEL, id=1)
    assert await books.ask("admin", apply, text=text) == []
    books.desk.now += DAY
    assert await books.ask("admin", apply, text=text) == []


async def test_the_calendar_has_bookings_maintenance_and_windows(books):
    await books.desk.apply('series: [{id: old, windows: [{from: "08:00", to: "22:00"}]}]')
    await books.ask("admin", 'mutation { startDrain(node: "test-2", note: "Fans") { note } }')
    await books.ask("admin", CREATE, input=wanted(books, 4))
    query = """query($a: DateTime!, $b: DateTime!) {
        calendar(startsAt: $a, endsAt: $b) { kind series gpus startsAt endsAt } }"""
    found = await books.ask("bo", query, a="2026-03-31T20:00Z", b="2026-04-01T20:00Z")
    assert [
        (e["kind"], e["series"], e["gpus"], e["startsAt"][11:16], e["endsAt"] and e["endsAt"][11:16]) for e in found
    ] == [
        ("MAINTENANCE", "test", 8, "20:00", None),
        ("BOOKING", "test", 4, "21:00", "23:00"),
        ("CLOSED", "old", 8, "22:00", "08:00"),
    ]


async def test_no_other_change_leaves_a_booking_that_could_not_have_been_made(books):
    apply = "mutation($text: String!) { applyClusterFile(text: $text) { summary } }"
    for team in "vision", "speech":
        await books.ask("admin", CREATE, input=wanted(books, 4, team=team))
    backdated = "bookings: [{team: vision, series: old, gpus: 1, from: 2026-02-01, to: 2026-04-02}]"
    for text, complaint in (
        ("teams: [{key: speech, parent: vision}]", "has booking 1 of test while team speech"),
        ("teams: [{key: speech, archived: true}]", "booking '2': team: the archived team"),
        (backdated, "that time has passed"),
    ):
        assert complaint in await books.error("admin", apply, text=text)
