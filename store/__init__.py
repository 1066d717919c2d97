"""Tables, migrations and the private PostgreSQL."""
