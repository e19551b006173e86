from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from accounts.auth import second_factor
from accounts.errors import Refused
from accounts.people import roles


class Command(BaseCommand):
    help = "Remove the second factor of someone who has lost it, such as the only organiser."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            second_factor.remove(roles.verified_person(options["email"]), None)
        except Refused as refusal:
            raise CommandError(refusal) from None
        self.stdout.write("Removed. The password alone now logs them in.")
