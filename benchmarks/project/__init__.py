"""The smallest project that uses the outbox, with every setting at its default."""
