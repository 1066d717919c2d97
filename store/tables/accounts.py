"""What proves who someone is. Only hashes are kept."""

from sqlalchemy import BigInteger, Column, ForeignKey, Identity, Table, Text

from store.tables.base import Timestamp, metadata, required

# API tokens, browser sessions and sign-in links.
tokens = Table(
    "tokens",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("username", Text, ForeignKey("users.username", ondelete="CASCADE"), index=True),
    required("kind", Text),
    required("name", Text),
    required("hash", Text, unique=True),
    required("created_at", Timestamp),
    required("expires_at", Timestamp),
    Column("revoked_at", Timestamp),
)

passwords = Table(
    "passwords",
    metadata,
    Column("username", Text, ForeignKey("users.username", ondelete="CASCADE"), primary_key=True),
    required("hash", Text),
)

identities = Table(
    "identities",
    metadata,
    Column("issuer", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    required("username", Text, ForeignKey("users.username", ondelete="CASCADE"), unique=True),
)
