"""A double click acts once, also when both requests are under way together."""

import errno
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from django.db import connection
from django.test import Client

from accounts.models import Person
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.web.posting import form_ids, locked_files
from testbed.models.bookings import Booking
from tests.support import factories
from tests.support.credentials.pages import fields
from tests.support.forms import Tab, tab
from tests.support.free_routine import file

CODE = b"int main(void) { return 0; }"


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    return tmp_path / "cache" / "lockers"


def copy_of(client):
    other = Client(enforce_csrf_checks=client.handler.enforce_csrf_checks)
    other.cookies = deepcopy(client.cookies)
    return other


def together(*requests):
    """Send each page's form with its changes, all at once."""
    barrier = threading.Barrier(len(requests))

    def send(request):
        page, changes = request
        client = copy_of(page.client)
        barrier.wait()
        try:
            return client.post(page.action, page.filled(**changes))
        finally:
            connection.close()

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(send, requests))


def assert_same_success(responses):
    assert {response.status_code for response in responses} == {302}
    assert len({(response["Location"], response.cookies.output()) for response in responses}) == 1


def test_book(transactional_db, team, site):
    page = tab(team, "book", "bookings")
    assert_same_success(together(*[(page, {"nodes_alpha": "1"})] * 3))
    assert Booking.objects.count() == 1


def test_run_it(transactional_db, team, site):
    page = tab(team, "job", "practice-start")
    assert_same_success(together(*((page, {"file": file("solve.c", CODE)}) for _ in range(3))))
    assert PracticeRun.objects.count() == 1


def test_remove_a_key(transactional_db, event, client):
    person = factories.participant(event, key=factories.ssh_key())
    client.force_login(person)
    page = Tab(client, "/me/credentials/", "key")
    page.action = f"/me/keys/{person.keys.get().pk}/remove/"
    assert_same_success(together((page, {}), (page, {})))
    assert not person.keys.exists()


def test_edits_at_the_same_moment_both_stay(transactional_db, team):
    team.propose("Strips", "Rough")
    first, second = (tab(team, "abstract", "free-entry") for _ in range(2))
    together((first, {"title": "Bands"}), (second, {"abstract": "Polished"}))
    assert (team.entry.title, team.entry.abstract) == ("Bands", "Polished")


def test_another_file_another_page_and_a_script_all_act(team, site, event):
    PracticeRules.objects.create(event=event, at_once=10)
    page = tab(team, "job", "practice-start")
    form_id = page.values[form_ids.FIELD]
    sent = [
        (form_id, CODE),
        (form_id, CODE.replace(b"0", b"1")),
        ("another", CODE),
        (None, CODE),
        (None, CODE),
    ]
    for form_id, code in sent:
        team.client.post(page.action, page.filled(file=file("solve.c", code), **{form_ids.FIELD: form_id}))
    assert PracticeRun.objects.count() == len(sent)


def test_a_new_token_is_shown_again_and_not_stored(team, folder):
    page = Tab(team.client, "/me/tokens/", "name")
    first, second = (team.client.post(page.action, page.filled(name="Laptop")) for _ in range(2))
    assert team.person.tokens.count() == 1
    assert first.context["secret"].encode() in second.content
    assert [first.context["secret"].encode() in path.read_bytes() for path in folder.iterdir()] == [False]


def test_signing_up_logs_in_whichever_answer_arrives_but_no_other_browser(db):
    before = Client(enforce_csrf_checks=True)
    values = fields(before.get("/accounts/signup/"))
    values |= {"name": "Ada", "email": "ada@example.org", "password1": factories.PASSWORD}
    after, elsewhere = copy_of(before), Client(enforce_csrf_checks=True)
    elsewhere.get("/accounts/signup/")
    for client in (after, after, before):
        assert client.post("/accounts/signup/", values).status_code == 302
        assert client.get("/me/").context["user"] == Person.objects.get()
    assert elsewhere.post("/accounts/signup/", values).status_code == 403


def test_a_refusal_is_not_remembered_for_long(team, site, monkeypatch):
    monkeypatch.setattr("portal.web.posting.deduplication.OTHER_SECONDS", 0)
    page = tab(team, "book", "bookings")
    site.events.clear()
    assert team.client.post(page.action, page.filled(nodes_alpha="1")).status_code == 200
    site.events.add(team.event)
    assert team.client.post(page.action, page.filled(nodes_alpha="1")).status_code == 302


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_double_click_acts_once_on_the_disks_reserve(team, site, monkeypatch):
    monkeypatch.setattr("accounts.core.disk.require_room", no_space)
    page = tab(team, "book", "bookings")
    assert_same_success([team.client.post(page.action, page.filled(nodes_alpha="1")) for _ in range(2)])
    assert Booking.objects.count() == 1


def test_forms_work_with_no_room_for_locked_files(team, monkeypatch):
    page = Tab(team.client, "/me/", "name")
    monkeypatch.setattr("pathlib.Path.mkdir", no_space)
    assert "Your name is saved" in page.send(name="Ada").text


def _count():
    for _ in range(50):
        with locked_files.opened("secret") as shared:
            shared.put((shared.read() or 0) + 1, 60)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_exclude_each_other_at_a_locked_file():
    workers = [multiprocessing.get_context("fork").Process(target=_count) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    with locked_files.opened("secret") as shared:
        assert shared.read() == 150


def test_old_and_empty_locked_files_are_removed(folder):
    with locked_files.opened("old") as shared:
        shared.put(1, 60)
    (old,) = folder.iterdir()
    os.utime(old, (0, 0))
    with locked_files.opened("new") as shared, locked_files.opened("empty"):
        shared.put(2, 60)
    locked_files.sweep()
    assert [path == old for path in folder.iterdir()] == [False]
