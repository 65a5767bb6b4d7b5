"""People and their templates in SQLite."""
