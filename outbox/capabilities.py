from tenancy.capabilities import Capability

__all__ = ["OPERATE", "WORK"]

WORK = Capability("outbox.work")
"""Claim, finish and prune rows."""

OPERATE = Capability("outbox.operate")
"""Show an operator every row, and retry or discard it."""
