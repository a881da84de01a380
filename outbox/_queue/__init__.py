"""Rows, their SQL and their payloads, shared by writers, workers and operators. Not public API."""
