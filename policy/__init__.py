"""The rules as pure functions: no database, clock or chance."""
