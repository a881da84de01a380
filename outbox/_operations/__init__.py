"""What operators see and do. It imports nothing from the worker. Not public API."""
