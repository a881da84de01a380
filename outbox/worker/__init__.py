"""What `manage.py drain_outbox` runs. Start reading at `supervisor`."""
