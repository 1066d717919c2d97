"""The `allot` command, the environment's settings, and the place where the server is put together."""
