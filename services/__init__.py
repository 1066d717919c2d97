"""Permissions, transactions and audit, one folder per subject."""
