"""GitHub's JSON shapes, shared by the API and the webhooks."""
