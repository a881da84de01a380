"""Tenant isolation for Django on PostgreSQL: units of work under row-level security."""
