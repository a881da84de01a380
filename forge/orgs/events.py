from outbox.events import Event


class MemberAdded(Event, type="organization.member_added"):
    """Someone joined the organization."""

    user_id: int
    role: str
