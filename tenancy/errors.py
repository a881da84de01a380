"""What tenancy raises. None of these is a DatabaseError or an OSError, which callers retry."""

__all__ = [
    "IsolationNotInForce",
    "NetworkInUnitOfWork",
    "NoUnitOfWork",
    "OutcomeUnknown",
    "TenancyError",
    "TransactionAborted",
]


class TenancyError(RuntimeError):
    """Code broke one of the rules that keep workspaces apart."""


class NoUnitOfWork(TenancyError):
    """Tenant data was touched with no workspace in force."""


class NetworkInUnitOfWork(TenancyError):
    """An HTTP or SMTP call was made while a unit of work was open."""


class IsolationNotInForce(TenancyError):
    """PostgreSQL would not apply the policies to this login, or to this table or view."""


class TransactionAborted(RuntimeError):
    """The block ended normally, but its transaction could not be committed."""


class OutcomeUnknown(Exception):
    """COMMIT failed without an answer from the database, so the change may have been saved."""
