"""`make soak`: write while handlers, workers and PostgreSQL fail, then check every row."""
