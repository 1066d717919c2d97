"""Requests to pass a limit once or to change it, and their outcomes."""
