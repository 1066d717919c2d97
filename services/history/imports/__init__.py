"""Puts past jobs into the ledger."""
