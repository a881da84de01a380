"""`make soak`: writers commit while workers and PostgreSQL are killed, then every row is checked."""
