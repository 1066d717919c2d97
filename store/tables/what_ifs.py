"""The latest what-ifs, running or ended."""

from sqlalchemy import BigInteger, Column, Double, Identity, Integer, Table, Text

from store.tables.base import Json, Timestamp, metadata, required

what_ifs = Table(
    "what_ifs",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("requested_by", Text),
    required("created_at", Timestamp),
    required("changes", Text),
    Column("resumable_share", Double),
    required("since", Timestamp),
    required("until", Timestamp),
    required("submitted", Integer),
    required("state", Text, server_default="RUNNING"),
    required("progress", Double, server_default="0"),
    # When its server last reported. One that has long been silent has stopped.
    required("seen_at", Timestamp),
    Column("error", Text),
    Column("result", Json),
)
