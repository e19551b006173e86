"""Forms that read what people paste. The API and `gridchallenge check` use the same readers."""

import dataclasses
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from django import forms
from django.core import signing
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest, QueryDict
from django.utils.datastructures import MultiValueDict

from accounts.core.forms import text_uploads
from accounts.formats import decoding
from accounts.formats.certificates.subjects import Subject, SubjectReading, read_subject, subject_from_dn
from accounts.formats.credentials.errors import CredentialError, PrivateKeyError
from accounts.formats.credentials.key_blobs import PublicKey
from accounts.formats.credentials.keys import read_keys
from accounts.formats.credentials.private import ADVICE, refuse_private_key
from accounts.formats.credentials.text import ascii_text
from accounts.formats.credentials.wrappings import unwrap

T = TypeVar("T")
READ_AT_MOST = 64 * 1024 + 1  # One byte over, so that the reader sees that the limit is passed.


class PastedField(forms.CharField):
    """Has no validators, since the reader of keys or certificates gives better messages."""

    def __init__(self, label: str, placeholder: str, help_text: str = "") -> None:
        # Without autocomplete, the browser doesn't keep a mistaken paste either.
        attributes = {"rows": 3, "class": "mono", "spellcheck": "false", "autocomplete": "off"}
        widget = forms.Textarea(attributes | {"placeholder": placeholder})
        super().__init__(label=label, required=False, widget=widget, help_text=help_text)
        self.validators.clear()


class ScreenedForm(forms.Form):
    """Takes a private key out of any field before the form can validate it, keep it or show it again."""

    def __init__(self, request: HttpRequest | None = None) -> None:
        self.secret_fields: set[str] = set()
        self.uploads: dict[str, list[bytes]] = {}
        if request is None or request.method != "POST":
            super().__init__()
            return
        self.posted = QueryDict(mutable=True)
        for name, values in request.POST.lists():
            if self._is_public(name, [value.encode(errors="replace") for value in values]):
                self.posted.setlist(name, values)
        for name, files in request.FILES.lists():
            contents = [file.read() for file in files]
            if self._is_public(name, contents):
                self.uploads[name] = contents
        super().__init__(self.posted, MultiValueDict())

    def full_clean(self) -> None:
        super().full_clean()
        for name in self.secret_fields:
            shown = name in self.fields and not self.fields[name].widget.is_hidden
            self.errors.pop(name, None)  # "Required" would only confuse.
            self.add_error(name if shown else None, ADVICE)

    def take(self, field: str) -> list[bytes | str]:
        """What was pasted into a field, then the files chosen beside it.

        The text is never shown again: it may be a secret of a kind that no reader knows.
        """
        text = self.posted.get(field, "")
        self.posted.pop(field, None)
        return [*([text] if text.strip() else []), *self.uploads.get(f"{field}_file", [])]

    def one(self, field: str, missing: str) -> bytes | str:
        given = self.take(field)
        if len(given) > 1:
            self.add_error(field, "Paste it or choose its file, not both.")
        elif not given and not self.secret_fields:
            self.add_error(field, missing)
        return given[0] if given else ""

    def _is_public(self, name: str, contents: list[bytes]) -> bool:
        try:
            for content in contents:
                refuse_private_key(content)
                unwrap(ascii_text(content[:READ_AT_MOST]))  # Refuses one that HTML, RTF or JSON hides.
        except PrivateKeyError:
            self.secret_fields.add(name)
            return False
        return True


@dataclasses.dataclass
class Understood:
    """The keys and subjects read from the input. Until they are confirmed, only the page stores them."""

    keys: list[PublicKey] = dataclasses.field(default_factory=list)
    readings: list[Subject] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.keys or self.readings)

    def sealed(self) -> str:
        readings = [[s.dn, s.not_after and s.not_after.isoformat()] for s in self.readings]
        content = [[dataclasses.astuple(key) for key in self.keys], readings, self.notes]
        return signing.dumps(content, salt="credentials.understood.1")

    @classmethod
    def unsealed(cls, text: str) -> "Understood":
        keys, readings, notes = signing.loads(text, salt="credentials.understood.1")
        subjects = [
            dataclasses.replace(subject_from_dn(dn), not_after=end and datetime.fromisoformat(end))
            for dn, end in readings
        ]
        return cls([PublicKey(*key) for key in keys], subjects, notes)


class CredentialsForm(ScreenedForm):
    """An SSH key, a certificate subject, both or neither; each pasted or as a file.

    It takes two steps. The first fills `understood`. The second, `is_confirmed`, fills `keys` and `subjects`.
    """

    key = PastedField(
        "SSH public key",
        "ssh-ed25519 AAAA…",
        "The contents of the file that ends in .pub. You need it only to log in to the sites.",
    )
    key_file = forms.FileField(label="…or the key's file", required=False)
    subject = PastedField(
        "Certificate or its subject",
        "/C=JP/O=Example Grid/CN=Your Name",
        "For Globus. The certificate itself (usercert.pem) is the safest thing to give.",
    )
    subject_file = forms.FileField(label="…or the certificate's file", required=False)

    def __init__(self, request: HttpRequest | None = None, *, certificates: bool) -> None:
        super().__init__(request)
        self.understood = Understood()
        self.is_confirmed = self._keys_are_new = self._readings_are_new = False
        self.keys: list[PublicKey] = []
        self.subjects: list[Subject] = []
        self.request = request
        self.question: text_uploads.Question | None = None  # About the encoding of the subject's file.
        self.carried: text_uploads.Carried | None = None
        if not certificates:
            del self.fields["subject"], self.fields["subject_file"]
        elif self.is_bound and not self.is_restarted:
            carried = text_uploads.CarriedFileInput().value_from_datadict(self.posted, {}, "subject_file")
            if carried and self._is_public("subject_file", contents := [carried.read(READ_AT_MOST)]):
                self.uploads["subject_file"] = contents

    @property
    def is_restarted(self) -> bool:
        return "restart" in self.data

    @property
    def needs_confirming(self) -> bool:
        return bool(self.question or (self.understood and not self.is_confirmed))

    @property
    def shows_key_fields(self) -> bool:
        return not self.understood.keys or self.has_error("key") or self.has_error("key_file")

    @property
    def shows_subject_fields(self) -> bool:
        wrong = self.has_error("subject") or self.has_error("subject_file")
        return "subject" in self.fields and (wrong or not (self.understood.readings or self.question))

    @property
    def key_choices(self) -> list[tuple[PublicKey, bool]]:
        return [(key, self._keys_are_new or key in self.keys) for key in self.understood.keys]

    @property
    def reading_choices(self) -> list[tuple[Subject, bool]]:
        readings = self.understood.readings
        preset = self._readings_are_new and len(readings) == 1
        return [(subject, preset or subject in self.subjects) for subject in readings]

    def clean(self) -> dict[str, Any]:
        if not self.is_restarted:
            self._recall()
        keys, subjects = self._read("key", read_keys), self._read("subject", self._read_subject)
        self._keys_are_new, self._readings_are_new = bool(keys), bool(subjects)
        understood = self.understood
        if keys:
            understood.keys = list({key.fingerprint: key for each in keys for key in each.keys}.values())
        if subjects:
            understood.readings = list({s.dn: s for each in subjects for s in each.candidates}.values())
        notes = [note for each in keys for note in each.notes] + [n for each in subjects for n in each.notes]
        understood.notes = list(dict.fromkeys(understood.notes + notes))
        self._choose()
        self.is_confirmed = bool(understood) and not (keys or subjects or self.question)
        return self.cleaned_data

    def _recall(self) -> None:
        if sealed := self.posted.get("understood"):
            try:
                self.understood = Understood.unsealed(sealed)
            except signing.BadSignature:
                self.add_error(None, "The preview was damaged on its way. Give the key or subject again.")

    def _choose(self) -> None:
        self.keys = [key for key in self.understood.keys if key.fingerprint in self.posted.getlist("keys")]
        if self._readings_are_new:
            return
        readings, choice = self.understood.readings, self.posted.get("reading")
        self.subjects = [subject for number, subject in enumerate(readings) if str(number) == choice]
        if len(readings) > 1 and not self.subjects and choice != "none":
            self.add_error(None, "Choose one reading of the subject, or none of them.")

    def _read_subject(self, given: bytes | str) -> SubjectReading:
        if isinstance(given, str) or self.request is None:
            return read_subject(given)
        encoding = text_uploads.EncodingField().clean(self.posted.get("encoding"))
        text_uploads.remember(self.request, encoding)
        try:
            return read_subject(given, encoding)
        except decoding.Undecodable:
            self.question = text_uploads.question(self.request, given)
            self.carried = text_uploads.carry("subject_file", SimpleUploadedFile("subject", given))
            return SubjectReading([], ambiguous=True, notes=[])

    def _read(self, field: str, reader: Callable[[bytes | str], T]) -> list[T]:
        readings = []
        for given in self.take(field) if field in self.fields else []:
            try:
                readings.append(reader(given))
            except (CredentialError, decoding.Undecodable) as error:
                self.add_error(field, str(error))
        return readings


class RegistrationForm(CredentialsForm):
    affiliation = forms.CharField(required=False, max_length=150, help_text="Your university or company.")
    accept_policy = forms.BooleanField(
        label="I accept the use policy", error_messages={"required": "You have to accept the use policy."}
    )
