"""Shells and forwarded ports in running jobs."""
