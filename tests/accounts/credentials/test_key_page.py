"""Giving keys and subjects on the key page, on the registration form and through the API."""

import threading

import pytest
from django.db import connection

from accounts.credentials import keyring
from accounts.errors import Refused
from accounts.formats.certificates.subjects import subject_from_dn
from accounts.formats.credentials.keys import read_keys
from accounts.models import AuditEntry, CertificateSubject, Installation, SshKey
from tests.support import factories
from tests.support.credentials.cases import cases
from tests.support.credentials.pages import ALICE_DN, KEY_PAGE, claim, fields, mail_to, text, upload

AMBIGUOUS = "C=JP,O=Example Grid,CN=Alice Example"


def fingerprint(line):
    return read_keys(line).keys[0].fingerprint


def test_every_sample_gives_the_readers_answer_on_the_page_and_in_the_api(client, alice):
    for folder, field, route in (("ssh-keys", "key_file", "keys"), ("dns", "subject_file", "subjects")):
        for path, case in (each.values for each in cases(folder)):
            preview = client.post(KEY_PAGE, {field: upload(path.read_bytes())})
            assert not alice.keys.exists(), path
            assert not alice.subjects.exists(), path
            assert ("understood" in fields(preview)) == (case["result"] != "refuse"), path
            if case["result"] == "accept":
                assert client.post(KEY_PAGE, fields(preview)).status_code == 302, path
                saved = [key.fingerprint for key in alice.keys.all()] + [s.dn for s in alice.subjects.all()]
                assert saved == (case.get("fingerprints") or [case["dn"]]), path
            alice.keys.all().delete()
            alice.subjects.all().delete()
            answer = client.post(f"/api/v1/me/{route}", {"file": upload(path.read_bytes())})
            assert answer.status_code == (200 if case["result"] == "accept" else 400), path
            alice.keys.all().delete()
            alice.subjects.all().delete()


def test_a_key_is_shown_then_saved_without_options_and_its_owner_is_told(client, alice):
    key, revision = factories.ssh_key(), Installation.get().access_revision
    preview = client.post(KEY_PAGE, {"key": f'command="id" {key} <b>laptop</b>'})
    assert fingerprint(key) in text(preview)
    assert b"<b>laptop" not in preview.content
    client.post(KEY_PAGE, fields(preview))
    assert alice.keys.get().line == key
    assert len(mail_to(alice, f"{fingerprint(key)} was added")) == 1
    assert Installation.get().access_revision > revision
    client.post(KEY_PAGE, fields(preview))
    assert len(mail_to(alice, "was added")) == 1


def test_only_ticked_keys_are_saved_and_rotation_is_one_step(client, alice):
    old, new, unwanted = (factories.ssh_key() for _ in range(3))
    keyring.add_keys(alice, read_keys(old).keys)
    preview = fields(client.post(KEY_PAGE, {"key": f"{new}\n{unwanted}"}))
    assert "Nothing is ticked" in text(client.post(KEY_PAGE, preview | {"keys": [], "replace": "on"}))
    assert alice.keys.get().line == old
    client.post(KEY_PAGE, preview | {"keys": fingerprint(new), "replace": "on"})
    assert alice.keys.get().line == new
    assert mail_to(alice, f"{fingerprint(old)} was removed")


def test_a_failed_rotation_keeps_the_old_key(client, alice, bob):
    old, taken = factories.ssh_key(), factories.ssh_key()
    keyring.add_keys(alice, read_keys(old).keys)
    keyring.add_keys(bob, read_keys(taken).keys)
    answer = client.post("/api/v1/me/keys?replace=true", {"file": upload(taken)})
    assert "Someone else" in answer.json()["detail"]
    assert alice.keys.get().line == old


def test_removal_is_mailed_and_only_for_the_owner(client, alice, bob):
    [mine], [theirs] = (keyring.add_keys(p, read_keys(factories.ssh_key()).keys) for p in (alice, bob))
    subject = claim(bob, ALICE_DN)
    assert client.post(f"/me/keys/{theirs.pk}/remove/").status_code == 404
    assert client.post(f"/me/subjects/{subject.pk}/remove/").status_code == 404
    assert client.delete(f"/api/v1/me/subjects/{subject.pk}").status_code == 404
    client.post(f"/me/keys/{mine.pk}/remove/")
    assert list(SshKey.objects.all()) == [theirs]
    assert mail_to(alice, f"{mine} was removed")
    assert AuditEntry.objects.filter(action="key.removed", person=alice).count() == 1


def test_an_ambiguous_subject_needs_a_choice(client, alice):
    preview = client.post(KEY_PAGE, {"subject": AMBIGUOUS})
    readings = [subject.dn for subject in preview.context["form"].understood.readings]
    assert set(readings) == {ALICE_DN, "/CN=Alice Example/O=Example Grid/C=JP"}
    assert "Choose one reading" in text(client.post(KEY_PAGE, fields(preview)))
    client.post(KEY_PAGE, fields(preview) | {"reading": "1"})
    assert alice.subjects.get().dn == readings[1]


def test_the_api_previews_and_takes_a_reading(client, alice):
    def send(query):
        return client.post(f"/api/v1/me/subjects?{query}", {"file": upload(AMBIGUOUS)})

    candidates = send("preview=true").json()["candidates"]
    key = client.post("/api/v1/me/keys?preview=true", {"file": upload(factories.ssh_key())}).json()
    assert (len(candidates), len(key["keys"]), key["saved"]) == (2, 1, False)
    assert [send(query).status_code for query in ("", "reading=0", "reading=3")] == [400] * 3
    assert not alice.subjects.exists()
    assert not alice.keys.exists()
    assert send("reading=2").json()["subjects"][0]["dn"] == candidates[1]


def test_a_changed_preview_saves_nothing(client, alice):
    preview = fields(client.post(KEY_PAGE, {"key": factories.ssh_key()}))
    assert "damaged" in text(client.post(KEY_PAGE, preview | {"understood": "x" + preview["understood"][0]}))
    assert not alice.keys.exists()


def test_registering_previews_and_keeps_the_other_fields(client, event):
    client.force_login(person := factories.person())
    url, key = f"/events/{event.slug}/register/", factories.ssh_key()
    preview = client.post(url, {"affiliation": "Kyoto U", "key_file": upload(key), "subject": "rubbish"})
    assert fingerprint(key) in text(preview)
    assert set(preview.context["form"].errors) == {"subject", "accept_policy"}
    preview = client.post(url, fields(preview) | {"subject": ALICE_DN, "accept_policy": "on"})
    assert ALICE_DN in text(preview)
    assert not person.registrations.exists()
    assert not person.keys.exists()

    again = fields(client.post(url, fields(preview) | {"restart": ""}))
    assert (again["affiliation"], again["accept_policy"], "understood" in again) == (
        ["Kyoto U"],
        ["on"],
        False,
    )
    assert not person.registrations.exists()

    assert client.post(url, fields(preview)).status_code == 302
    assert person.registrations.get().affiliation == "Kyoto U"
    assert (person.keys.get().line, person.subjects.get().dn) == (key, ALICE_DN)


def test_a_taken_subject_can_be_left_out_of_a_registration(client, event, bob):
    claim(bob, ALICE_DN)
    client.force_login(person := factories.person())
    url = f"/events/{event.slug}/register/"
    preview = client.post(url, {"key": factories.ssh_key(), "subject": ALICE_DN, "accept_policy": "on"})
    refused = client.post(url, fields(preview))
    assert "Someone else" in text(refused)
    assert "Saved the" not in text(refused)
    assert not person.registrations.exists()
    assert not person.keys.exists()
    client.post(url, fields(refused) | {"reading": []})
    assert (person.registrations.count(), person.keys.count(), person.subjects.count()) == (1, 1, 0)


def test_without_certificates_nothing_speaks_of_them_and_no_key_is_needed(client, db):
    event = factories.event()
    client.force_login(person := factories.person(organiser=True))
    for url in (KEY_PAGE, f"/events/{event.slug}/register/"):
        page = text(client.get(url)).lower()
        assert "certificate" not in page
        assert "globus" not in page
    for url in ("", "prove/", "request/", "ca/"):
        assert client.get(f"/events/{event.slug}/certificates/{url}").status_code == 404
    client.post(f"/events/{event.slug}/register/", {"accept_policy": "on", "subject": ALICE_DN})
    assert (person.registrations.count(), person.subjects.count()) == (1, 0)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("/O=Grid/CN=Ann/emailAddress=a@b.org", "/O=GRID/CN=ann/E=A@b.org"),
        ("/O=Grid/UID=ann/CN=Ann", "/O=Grid/USERID=ann/CN=Ann"),
        ("/O=Grid/CN=Jürgen", r"/O=Grid/CN=J\xc3\xbcrgen"),
        ("/O=Lab/CN=Max", r"/O=Lab\/CN=Max"),
    ],
)
def test_subjects_that_globus_confuses_have_one_owner(alice, bob, first, second):
    claim(alice, first)
    with pytest.raises(Refused, match="Someone else"):
        keyring.add_subject(bob, subject_from_dn(second)) if "\\/" in second else claim(bob, second)


def test_subjects_that_globus_tells_apart_can_have_two(alice, bob):
    assert claim(alice, "/O=Grid/CN=Ülo").dn != claim(bob, "/O=Grid/CN=ülo").dn


def test_limits_are_named(client, alice):
    many = "\n".join(factories.ssh_key() for _ in range(keyring.MAX_KEYS + 1))
    assert "at most 20" in client.post("/api/v1/me/keys", {"file": upload(many)}).json()["detail"]
    assert "64 KiB" in text(client.post(KEY_PAGE, {"key_file": upload(b"x" * 3_000_000)}))
    assert not alice.keys.exists()


@pytest.mark.parametrize("kind", ["key", "subject"])
def test_people_who_race_get_one_winner(transactional_db, kind):
    people = [factories.person() for _ in range(6)]
    keys = read_keys(factories.ssh_key()).keys
    # The first one's new spelling is the second one's old one, which no unique index notices.
    subjects = [subject_from_dn(r"/O=Grid/CN=a\/b"), subject_from_dn(r"/O=Grid/CN=a\\/b")]
    start, outcomes = threading.Barrier(len(people)), []

    def race(number):
        start.wait()
        try:
            if kind == "key":
                keyring.add_keys(people[number], keys)
            else:
                keyring.add_subject(people[number], subjects[number % 2])
            outcomes.append("won")
        except Refused:
            outcomes.append("refused")
        finally:
            connection.close()

    threads = [threading.Thread(target=race, args=[number]) for number in range(len(people))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(outcomes) == ["refused"] * 5 + ["won"]
    assert SshKey.objects.count() + CertificateSubject.objects.count() == 1


@pytest.mark.parametrize(
    ("browser", "query", "words"),
    [
        ("Mozilla/5.0 (Windows NT 10.0)", "", "Set-Clipboard"),
        ("Mozilla/5.0 (Macintosh; Intel Mac OS X)", "?system=bogus", "pbcopy"),
        ("Mozilla/5.0 (Windows NT 10.0)", "?system=linux", "cat ~/.ssh/id_ed25519.pub"),
    ],
)
def test_the_guide_fits_the_visitors_system(client, alice, browser, query, words):
    assert words in text(client.get(KEY_PAGE + query, headers={"User-Agent": browser}))
