from django.core.management import CommandError


class CannotRun(CommandError):
    """Something about this machine is in the way. The message is one line, and says the mend."""
