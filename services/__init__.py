"""Permissions, transactions and audit, one module per subject."""
