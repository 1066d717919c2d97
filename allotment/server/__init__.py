"""The server: its settings, its routes, and the one place where it is put together."""
