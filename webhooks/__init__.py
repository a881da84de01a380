"""Signed webhooks: endpoints, fan-out, delivery with retries, and a log of every attempt."""
