"""Tables, migrations and database-specific backends."""
