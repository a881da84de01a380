"""A transactional outbox: events and jobs that commit with the change that caused them."""
