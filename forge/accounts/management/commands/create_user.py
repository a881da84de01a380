from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from forge.accounts.services import create_user_with_token


class Command(BaseCommand):
    help = "Create a user. Prints a generated password and, as the last line, an API token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("email")
        parser.add_argument("--staff", action="store_true", help="Give full access to the admin.")

    def handle(self, *args: Any, name: str, email: str, staff: bool, **options: Any) -> str:
        try:
            user, password, token = create_user_with_token(login=name, email=email, staff=staff)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        return f"Created {user}.\nPassword: {password}\nAPI token:\n{token}"
