"""A small code forge, built on tenancy, outbox, notifications and webhooks."""
