from outbox.events import Event


class MemberAdded(Event, type="organization.member_added"):
    """Someone joined the organization."""

    user_id: int
    role: str


class MemberRemoved(Event, type="organization.member_removed"):
    """Someone left the organization, or was removed from it."""

    user_id: int
    role: str
