"""People who use the portal through its pages."""

import csv
import html
import io

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from PIL import Image

from portal.contest.free import rubrics
from portal.contest.models import FreeEntry
from tests.support import factories


class Actor:
    def __init__(self, event, person=None):
        self.event, self.person, self.client = event, person, Client()
        if person:
            self.client.force_login(person)

    def get(self, route, *args):
        return self.client.get(reverse(route, args=[self.event.slug, *args]))

    def read(self, route, *args):
        response = self.get(route, *args)
        assert response.status_code == 200
        return _text(response)

    def table(self, route):
        return list(csv.DictReader(io.StringIO(self.get(route).content.decode("utf-8-sig"))))

    def post(self, route, /, *args, **data):
        """Return the text of the page that it ends on."""
        return _text(self.client.post(reverse(route, args=[self.event.slug, *args]), data, follow=True))

    @property
    def team(self):
        return self.event.registrations.get(person=self.person).team

    @property
    def entry(self):
        return FreeEntry.objects.get(team=self.team)

    def propose(self, title="Strips", abstract="We cut the image into strips.", **files):
        return self.post("free-entry", title=title, abstract=abstract, **files)

    def enter(self, title="Strips", **files):
        assert "is saved" in self.propose(title, **{"report": file("r.pdf"), "code": file("c.c")} | files)
        return self.entry

    def score(self, entry, *points, feedback="", reason=""):
        """One number stands for the same mark on every criterion."""
        criteria = rubrics.of(self.event)
        points = points * len(criteria) if len(points) == 1 else points
        marks = {f"mark_{criterion.pk}": mark for criterion, mark in zip(criteria, points, strict=True)}
        return self.post("jury-score", entry.pk, feedback=feedback, reason=reason, **marks)

    def publish(self):
        assert "are published" in self.post("free-publish", anyway="on")

    def board(self):
        return [
            (row["rank"], row["title"], row["score"]) for row in self.get("free-board-json").json()["rows"]
        ]


def new_team(event, name):
    return Actor(event, factories.participant(event, name))


def new_juror(event, name):
    juror = factories.person(name)
    event.jurors.add(juror)
    return Actor(event, juror)


def new_assistant(event, name):
    assistant = factories.person(name)
    event.assistants.add(assistant)
    return Actor(event, assistant)


def file(name, content=None):
    return SimpleUploadedFile(name, name.encode() if content is None else content)


def picture(kind="PNG"):
    saved = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(saved, kind)
    return saved.getvalue()


def _text(response):
    return " ".join(html.unescape(response.content.decode()).split())
