from datetime import datetime

from django.http import HttpRequest
from ninja import File, Router, Schema, UploadedFile
from ninja.errors import HttpError

from accounts import keyring
from accounts.credential_forms import READ_AT_MOST
from accounts.credentials.keys import read_keys
from accounts.credentials.subjects import read_subject
from accounts.errors import Refused
from accounts.models import Person
from accounts.permissions import person_of

router = Router(tags=["credentials"])


class Me(Schema):
    name: str
    email: str


class Key(Schema):
    fingerprint: str
    type: str
    comment: str


class Keys(Schema):
    keys: list[Key]
    notes: list[str] = []


class Subject(Schema):
    id: int
    dn: str
    expires_at: datetime | None


class Subjects(Schema):
    subjects: list[Subject]
    notes: list[str] = []


@router.get("me", response=Me)
def me(request: HttpRequest) -> Person:
    return person_of(request)


@router.get("me/keys", response=Keys)
def list_keys(request: HttpRequest) -> dict[str, object]:
    return {"keys": list(person_of(request).keys.all())}


@router.post("me/keys", response=Keys)
def add_keys(request: HttpRequest, file: File[UploadedFile]) -> dict[str, object]:
    reading = read_keys(file.read(READ_AT_MOST))
    return {"keys": keyring.add_keys(person_of(request), reading.keys), "notes": reading.notes}


@router.delete("me/keys", response=Keys)
def remove_key(request: HttpRequest, fingerprint: str) -> dict[str, object]:
    """Returns the keys that are left."""
    wanted = "SHA256:" + fingerprint.strip().removeprefix("SHA256:").rstrip("=")
    key = next((key for key in person_of(request).keys.all() if key.fingerprint == wanted), None)
    if key is None:
        raise HttpError(404, "You have no key with that fingerprint.")
    keyring.remove_key(key)
    return list_keys(request)


@router.get("me/subjects", response=Subjects)
def list_subjects(request: HttpRequest) -> dict[str, object]:
    return {"subjects": list(person_of(request).subjects.all())}


@router.post("me/subjects", response=Subjects)
def add_subject(request: HttpRequest, file: File[UploadedFile]) -> dict[str, object]:
    reading = read_subject(file.read(READ_AT_MOST))
    if reading.ambiguous:
        readings = " or ".join(candidate.dn for candidate in reading.candidates)
        raise Refused(f"This can be read as {readings}. Send the one that you mean, or the certificate.")
    return {
        "subjects": [keyring.add_subject(person_of(request), reading.candidates[0])],
        "notes": reading.notes,
    }


@router.delete("me/subjects/{int:number}", response=Subjects)
def remove_subject(request: HttpRequest, number: int) -> dict[str, object]:
    """Returns the subjects that are left."""
    subject = person_of(request).subjects.filter(pk=number).first()
    if subject is None:
        raise HttpError(404, "You have no subject with that id.")
    keyring.remove_subject(subject)
    return list_subjects(request)
