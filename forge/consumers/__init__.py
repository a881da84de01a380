"""Who hears about an event, and in what words. Consumers run in the order of these imports."""

from forge.consumers import notifier, webhook_fanout

__all__ = ["notifier", "webhook_fanout"]
