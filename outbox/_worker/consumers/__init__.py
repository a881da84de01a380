"""Running the consumers of claimed events."""
