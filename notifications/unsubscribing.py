"""The signed link in each mail. It needs no login, has no expiry, and can only silence things."""

from typing import Any

from django.contrib.auth import get_user_model
from django.core.signing import Signer

from notifications.models import OWN_INBOX, Message, Notification
from notifications.subscriptions import Topic, subscribe
from tenancy.transaction import current_database, unit_of_work, use_database


def token_for(message: Message, user_id: str) -> str:
    facts = [user_id, current_database(), message.workspace, message.scope, message.thread]
    return Signer(salt=__name__).sign_object(facts)


class UnsubscribeLink:
    """Raises BadSignature for a token that we did not make."""

    def __init__(self, token: str) -> None:
        facts = Signer(salt=__name__).unsign_object(token)
        user_id, self._database, self._workspace, self._scope, self._thread = facts
        self.user: Any = get_user_model()._default_manager.filter(pk=user_id).first()

    def mute_thread(self) -> None:
        """The thread is found through the inbox, since its scope may have been transferred."""
        with use_database(self._database):
            with OWN_INBOX(self.user):
                same = Notification.objects.filter(scope=self._scope, thread=self._thread)
                rows = list(same.filter(user=self.user.pk))
            for row in [row for row in rows if row.workspace == self._workspace] or rows:
                with unit_of_work(row.workspace):
                    subscribe(self.user, Topic.of(row), muted=True)
