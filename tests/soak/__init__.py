"""`make soak`: write while workers and PostgreSQL are killed, then check every row."""
