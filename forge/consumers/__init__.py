"""Who hears about an event, and in what words. Consumers run in the order of these imports."""

# isort: off
from forge.consumers import notifier, webhook_fanout, branches

__all__ = ["branches", "notifier", "webhook_fanout"]
