class CannotRun(Exception):
    """Something about this machine is in the way. The message is one line, and gives the fix."""
