"""An inbox with one row for each thread and user, subscriptions, and email."""
