"""The time of a large month's finished jobs, summed by day. It can all be worked out again from the ledger."""

from sqlalchemy import BigInteger, Column, Numeric, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY

from store.tables.base import Timestamp, metadata, required

summed_months = Table(
    "summed_months",
    metadata,
    Column("month", Text, primary_key=True),
    required("timezone", Text),
    # The sums are of the month's `jobs` charges whose jobs ended before this.
    required("until", Timestamp),
    required("jobs", BigInteger),
    # How many of them ran, and did not end before the month began.
    required("ended_inside", BigInteger),
)

day_sums = Table(
    "day_sums",
    metadata,
    required("month", Text, index=True),
    # A midnight, or a change of price. The time ran between it and the next.
    required("since", Timestamp),
    required("username", Text),
    required("project", Text),
    Column("team", Text),
    required("team_path", ARRAY(Text, as_tuple=True, dimensions=1)),
    required("series", Text),
    required("gpu_us", Numeric),
)
