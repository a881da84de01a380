"""What `drain_outbox` runs. Start at supervisor.py, or at docs/architecture.md. Not public API."""
