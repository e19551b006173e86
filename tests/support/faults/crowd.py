"""People who register, change their keys and submit over HTTP, and try again if there is no answer."""

import random
import threading
import time
import urllib.request
from http.client import HTTPException

from django.db import connection
from django.test import Client as Browser
from django.urls import reverse

from accounts.people import first_start, registrations, tokens
from portal.cli.client import Client, Unreachable, Upload
from tests.support import factories
from tests.support.paths import CHECKOUT
from tests.support.waiting import until

PROGRAMS = {
    "accepted": (CHECKOUT / "portal/problems/objects/samples/tuned.c").read_text(),
    "wrong_answer": '#include <stdio.h>\nint main(void) { puts("-1"); }\n',
    "build_failed": "int main(void) {\n",
}
CSRF = "c" * 32


class Crowd(threading.Thread):
    def __init__(self, url, event, seed):
        super().__init__(daemon=True)
        self.url, self.event, self.random = url, event, random.Random(seed)
        self.leaving, self.failure = threading.Event(), None
        self.clients, self.keys = {}, {}  # By person.
        self.acknowledged = {}  # An entry's number, and the verdict that it deserves.
        self.unanswered = 0

    def run(self):
        try:
            while not self.leaving.is_set() or not self.acknowledged:
                self.take_a_turn()
                self.leaving.wait(self.random.uniform(1, 3))
        except BaseException as error:
            self.failure = error
        finally:
            connection.close()

    def take_a_turn(self):
        if not self.clients or self.random.random() < 0.25:
            self.register()
        person = self.random.choice(list(self.clients))
        if self.random.random() < 0.3:
            self.change_key(person)
        # Enough to keep the sites busy, without a queue that takes an hour to drain.
        if self.event.problems.filter(submissions__verdict="").count() < 6:
            self.submit(person)

    def register(self):
        number = len(self.clients)
        person = first_start.create_verified_person(f"Person {number}", f"p{number}@example.org", None)
        browser = Browser()
        browser.force_login(person)
        cookies = f"sessionid={browser.cookies['sessionid'].value}; csrftoken={CSRF}"
        form = urllib.request.Request(
            self.url + reverse("register", args=[self.event.slug]),
            data=b"accept_policy=on",
            headers={"Cookie": cookies, "X-CSRFToken": CSRF},
        )
        self.insist(lambda: urllib.request.urlopen(form, timeout=120).read())
        registrations.approve(person.registrations.get(), None)
        self.clients[person] = Client(self.url, tokens.create(person, "fault run"))
        self.change_key(person)

    def change_key(self, person):
        client, key = self.clients[person], factories.ssh_key()
        old = list(person.keys.values_list("fingerprint", flat=True))
        self.insist(lambda: client.call("POST", "me/keys", Upload("id.pub", key.encode())))
        for fingerprint in old:
            still_there = person.keys.filter(fingerprint=fingerprint).exists
            self.insist(
                lambda f=fingerprint, there=still_there: (
                    there() and client.call("DELETE", "me/keys", fingerprint=f)
                )
            )
        self.keys[person] = key

    def submit(self, person):
        verdict = list(PROGRAMS)[len(self.acknowledged) % len(PROGRAMS)]
        upload = Upload("solve.c", f"{PROGRAMS[verdict]}// {len(self.acknowledged)}\n".encode())
        problem = self.random.choice(sorted(self.event.problems.values_list("name", flat=True)))
        where = {"event": self.event.slug, "problem": problem}
        entry = self.insist(lambda: self.clients[person].call("POST", "submissions", upload, **where))
        self.acknowledged[entry["id"]] = verdict

    def insist(self, request):
        def answered():
            try:
                return [request()]
            except (Unreachable, ConnectionError, HTTPException, urllib.error.URLError) as error:
                if isinstance(error, urllib.error.HTTPError):  # An answer, and a wrong one.
                    raise
                self.unanswered += 1
                time.sleep(0.5)

        return until(answered, 300, "the portal to answer")[0]
