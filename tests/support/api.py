from django.test import Client

from forge.accounts.services import create_token
from tenancy.transaction import unit_of_work


def token_for(user):
    with unit_of_work(user):
        return create_token(user=user, name="test")


class Api:
    """The REST API, as one caller."""

    def __init__(self, user=None, **options):
        headers = {"Authorization": f"token {token_for(user)}"} if user else {}
        self.client = Client(headers=headers, **options)

    def call(self, method, path, body=None, **headers):
        send = getattr(self.client, method)
        return send(f"/api/v3{path}", body, content_type="application/json", headers=headers)

    def get(self, path):
        return self.client.get(f"/api/v3{path}")

    def post(self, path, **body):
        return self.call("post", path, body)

    def put(self, path, **body):
        return self.call("put", path, body)

    def patch(self, path, **body):
        return self.call("patch", path, body)

    def delete(self, path):
        return self.call("delete", path, "")
