"""A stand-in for a host project: tenant models of every kind, and work that misbehaves to order."""
