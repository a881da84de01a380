from outbox.events import Event


class RepositoryEvent(Event):
    repository_id: int


class RepositoryCreated(RepositoryEvent, type="repository.created"):
    """A repository was created."""
