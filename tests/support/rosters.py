"""A sample roster, and what its people do with their invitations."""

from django.test import Client

from accounts.models import Invitation
from tests.support.factories import PASSWORD
from tests.support.people import post

HEADINGS = "Name;E-mail;Team;Student ID;Login;Role\n"
ROSTER = f"""{HEADINGS}Ann Lee;Ann@Example.org;Tiles;0012;alee;
山田 花子;hanako@example.org;tiles;0013;;
Jo Juror;jo@example.org;;;;juror
"""


def link(email):
    return Invitation.objects.get(email=email).get_absolute_url()


def accept(email, client=None, password=PASSWORD):
    client = client or Client()
    name = Invitation.objects.get(email=email).name
    post(client, link(email), name=name, password=password, accept_policy="on")
    return client
