"""One's own profile, SSH keys and certificates."""

from datetime import datetime

from django.http import HttpRequest, HttpResponseBase
from ninja import File, Router, UploadedFile
from ninja.decorators import decorate_view
from ninja.errors import HttpError

from accounts.core.forms.secret_uploads import in_memory
from accounts.credentials import certificate_policy, event_ca, keyring, subject_proofs
from accounts.errors import Refused
from accounts.formats.certificates.subjects import read_subject
from accounts.formats.credentials.keys import read_keys
from accounts.models import ApiToken, CertificateSettings, CertificateSubject, Event, Person
from accounts.people import teams
from accounts.people.forms import NameForm
from accounts.people.permissions import person_of
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import ZIP, Output, find_event
from portal.workflows import personal_data

router = Router(tags=["credentials"])


class Me(Output):
    name: str
    email: str
    id: int
    is_organiser: bool
    token_expires_at: datetime

    @staticmethod
    def resolve_token_expires_at(person: Person, context: dict[str, HttpRequest]) -> datetime:
        token: ApiToken = vars(context["request"])["token"]
        return token.expires_at


@fields_of(NameForm)
class NewName(Body):
    pass


class Key(Output):
    fingerprint: str
    type: str
    comment: str


class Keys(Output):
    keys: list[Key]
    notes: list[str] = []


class AddedKeys(Keys):
    saved: bool
    ambiguous: bool


class Subject(Output):
    id: int
    dn: str
    expires_at: datetime | None
    proof: str
    is_proven: bool
    needs_renewal: bool


class Subjects(Output):
    subjects: list[Subject]
    notes: list[str] = []


class AddedSubjects(Subjects):
    saved: bool
    candidates: list[str]


class Challenge(Output):
    challenge: str
    expires_at: datetime


class Certificate(Output):
    subject: Subject
    certificate: str
    trust_files: dict[str, str]


@router.get("me", response=Me)
def me(request: HttpRequest) -> Person:
    return person_of(request)


@router.patch("me", response=Me)
def change_my_name(request: HttpRequest, body: NewName) -> Person:
    teams.rename_person(person_of(request), filled(NameForm(), body).cleaned_data["name"])
    return person_of(request)


@router.get("me/data", openapi_extra=ZIP)
def download_my_data(request: HttpRequest) -> HttpResponseBase:
    """All that the portal holds about you."""
    return personal_data.download(person_of(request))


@router.get("me/keys", response=Keys)
def list_keys(request: HttpRequest) -> dict[str, object]:
    return {"keys": list(person_of(request).keys.all())}


@router.post("me/keys", response=AddedKeys)
@decorate_view(in_memory)
def add_keys(
    request: HttpRequest,
    file: File[UploadedFile],
    preview: bool = False,
    confirm: bool = False,
    replace: bool = False,
) -> dict[str, object]:
    """`preview` saves nothing. An ambiguous file needs `confirm`. `replace` removes your other keys."""
    reading = read_keys(file.read())
    reply: dict[str, object] = {"notes": reading.notes, "ambiguous": reading.ambiguous, "saved": not preview}
    if preview:
        return reply | {"keys": reading.keys}
    if reading.ambiguous and not confirm:
        found = ", ".join(key.fingerprint for key in reading.keys)
        raise Refused(f"{' '.join(reading.notes)} To save {found}, send it again with confirm=true.")
    return reply | {"keys": keyring.add_keys(person_of(request), reading.keys, replace=replace)}


@router.delete("me/keys", response=Keys)
def remove_key(request: HttpRequest, fingerprint: str) -> dict[str, object]:
    """Returns the keys that are left."""
    wanted = "SHA256:" + fingerprint.strip().removeprefix("SHA256:").rstrip("=").replace(" ", "+")
    key = next((key for key in person_of(request).keys.all() if key.fingerprint == wanted), None)
    if key is None:
        raise HttpError(404, "You have no key with that fingerprint.")
    keyring.remove_key(key)
    return list_keys(request)


@router.get("me/subjects", response=Subjects)
def list_subjects(request: HttpRequest) -> dict[str, object]:
    return {"subjects": list(person_of(request).subjects.select_related("proven_in"))}


@router.post("me/subjects", response=AddedSubjects)
@decorate_view(in_memory)
def add_subject(
    request: HttpRequest,
    file: File[UploadedFile],
    preview: bool = False,
    reading: int | None = None,
    encoding: str | None = None,
) -> dict[str, object]:
    """`preview` saves nothing. `reading` chooses among several `candidates`, counting from 1."""
    person, found = person_of(request), read_subject(file.read(), encoding)
    candidates = [candidate.dn for candidate in found.candidates]
    reply: dict[str, object] = {"candidates": candidates, "notes": found.notes, "saved": not preview}
    if preview:
        return reply | {"subjects": []}
    if reading is None and not found.ambiguous:
        reading = 1
    if reading is None or not 1 <= reading <= len(candidates):
        listed = " or ".join(f"({number}) {dn}" for number, dn in enumerate(candidates, 1))
        raise Refused(f"This can be read as {listed}. Choose with reading=NUMBER, or send the certificate.")
    subject = keyring.add_subject(person, found.candidates[reading - 1])
    return reply | {"subjects": [subject], "notes": [*found.notes, *_proof_needed(person, subject)]}


@router.delete("me/subjects/{int:number}", response=Subjects)
def remove_subject(request: HttpRequest, number: int) -> dict[str, object]:
    """Revokes the certificate if it was issued here. Returns the subjects that are left."""
    subject = person_of(request).subjects.filter(pk=number).first()
    if subject is None:
        raise HttpError(404, "You have no subject with that id.")
    keyring.withdraw_subject(subject, subject.person)
    return list_subjects(request)


@router.post("me/subjects/challenge", response=Challenge)
def get_challenge(request: HttpRequest, event: str | None = None) -> dict[str, object]:
    """Sign the challenge and a newline with SHA-256 and the certificate's key. It is accepted once."""
    row = subject_proofs.challenge(person_of(request), _event(request, event))
    return {"challenge": row.text, "expires_at": row.expires_at}


@router.post("me/subjects/proof", response=Subjects)
@decorate_view(in_memory)
def prove_subject(
    request: HttpRequest, file: File[UploadedFile], signature: str, event: str | None = None
) -> dict[str, object]:
    """`file` is the certificate, with any intermediate CAs. `signature` is in base64."""
    subject = subject_proofs.prove(person_of(request), _event(request, event), file.read(), signature)
    return {"subjects": [subject]}


@router.post("me/certificates", response=Certificate)
@decorate_view(in_memory)
def request_certificate(
    request: HttpRequest, file: File[UploadedFile], event: str | None = None
) -> dict[str, object]:
    """`file` is a certificate request. Sending it again returns the same certificate."""
    subject = event_ca.issue(person_of(request), _event(request, event), file.read())
    trust_files = event_ca.trust_files(subject.issued.authority)
    return {"subject": subject, "certificate": subject.chain_pem, "trust_files": trust_files}


def _event(request: HttpRequest, slug: str | None) -> Event:
    event = find_event(slug)
    return event if slug else certificate_policy.event_for(person_of(request), event) or event


def _proof_needed(person: Person, subject: CertificateSubject) -> list[str]:
    event = certificate_policy.event_for(person, Event.current())
    if event and not subject.is_proven and CertificateSettings.of(event).requires_proof:
        return [f"{event} maps only proven subjects. Prove this one with `gridchallenge dn prove`."]
    return []
