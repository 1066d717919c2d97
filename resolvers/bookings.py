"""Bookings and the calendar."""

from typing import Annotated

import strawberry

from policy.reports.calendar import calendar
from schema.approvals import Approval
from schema.base import After, First, PageInfo, Time, arg, object_type, resolver
from schema.bookings import Booking, BookingClash, BookingConnection, BookingInput, CalendarEntry
from schema.context import Info
from services.approvals.requests import request_booking
from services.planning import bookings

Wanted = Annotated[BookingInput, arg("What is to be booked.")]


@object_type
class BookingQueries:
    @resolver
    def bookings(
        self,
        info: Info,
        team: Annotated[str | None, arg("Only this team's own.")] = None,
        include_past: Annotated[bool, arg("Whether to list those that are over or cancelled too.")] = False,
        first: First = 50,
        after: After = None,
    ) -> BookingConnection:
        """Approved bookings, the latest made first."""
        cluster = info.context.cluster
        page, total = bookings.list_bookings(cluster, team, include_past=include_past, first=first, after=after)
        return BookingConnection(
            nodes=list(map(Booking.of, page.items)), total_count=total, page_info=PageInfo.of(page)
        )

    @resolver
    def calendar(
        self,
        info: Info,
        starts_at: Annotated[Time, arg("The first instant.")],
        ends_at: Annotated[Time, arg("At most 100 days later.")],
    ) -> list[CalendarEntry]:
        """The bookings, maintenance and closed time windows that touch a span, by start."""
        return list(map(CalendarEntry.of, calendar(info.context.config, (starts_at, ends_at))))

    @resolver
    def check_booking(self, info: Info, input: Wanted) -> BookingClash | None:
        """What a booking would break, or null. Fails where it is ill-formed. Nothing is saved."""
        return BookingClash.of(bookings.check_booking(info.context.cluster, input.wanted()))


@object_type
class BookingMutations:
    @resolver
    async def request_booking(
        self, info: Info, input: Wanted, reason: Annotated[str, arg("Why, for the admin who decides.")]
    ) -> Approval:
        """Ask the admins for a booking. For the team's owners."""
        return Approval.of(await request_booking(info.context.caller, input.wanted(), reason))

    @resolver
    async def create_booking(self, info: Info, input: Wanted) -> Booking:
        """Book GPUs for a team. Fails with CONFLICT if that would break a guarantee or another booking. For admins."""
        return Booking.of(await bookings.create_booking(info.context.caller, input.wanted()))

    @resolver
    async def cancel_booking(self, info: Info, id: Annotated[strawberry.ID, arg("The booking's id.")]) -> Booking:
        """Give up what is left of a booking. Its jobs run on as ordinary ones. For its team's owners and admins."""
        return Booking.of(await bookings.cancel_booking(info.context.caller, id))
