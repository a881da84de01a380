"""`make bench`: this outbox and its peers, in turn, on one PostgreSQL with fsync on."""
