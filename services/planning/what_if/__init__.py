"""Replays of the ledger's jobs, under today's configuration and under a changed one."""
