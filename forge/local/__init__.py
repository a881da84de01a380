"""The whole forge on one machine: a private PostgreSQL, `up`, and the demo."""
