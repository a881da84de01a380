"""One picture of the outbox, for the admin, `outbox_status` and Prometheus. It needs no worker."""
