from tenancy.capabilities import Capability

WORK = Capability("outbox.work")
"""Claim, finish and prune rows."""

OPERATE = Capability("outbox.operate")
"""Show an operator every row, and retry or discard it."""
