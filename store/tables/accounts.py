"""What proves who someone is. Only hashes are kept."""

from sqlalchemy import BigInteger, Column, ForeignKey, Identity, Table, Text

from store.tables.base import Timestamp, metadata, required

tokens = Table(
    "tokens",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("username", Text, ForeignKey("users.username"), index=True),
    required("name", Text),
    required("hash", Text, unique=True),
    required("created_at", Timestamp),
    required("expires_at", Timestamp),
    Column("revoked_at", Timestamp),
)
