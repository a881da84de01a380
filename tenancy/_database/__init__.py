"""How contexts reach PostgreSQL, and what stops a query that has none. Not public API."""
