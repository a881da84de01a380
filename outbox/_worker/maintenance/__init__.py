"""Keeping the queues in order: rescuing, scheduling and pruning."""
