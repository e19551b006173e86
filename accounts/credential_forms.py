"""Forms that read what people paste. The API and `gridchallenge check` use the same readers."""

from collections.abc import Callable
from typing import Any, TypeVar

from django import forms

from accounts.credentials.errors import CredentialError
from accounts.credentials.keys import PublicKey, read_keys
from accounts.credentials.subjects import Subject, read_subject

T = TypeVar("T")
READ_AT_MOST = 64 * 1024 + 1  # One byte over, so that the reader sees that the limit is passed.


class PastedText(forms.Textarea):
    def __init__(self, placeholder: str) -> None:
        super().__init__({"rows": 3, "class": "mono", "spellcheck": "false", "placeholder": placeholder})


class CredentialsForm(forms.Form):
    """An SSH key, a certificate subject, both or neither; each pasted or as a file."""

    key = forms.CharField(
        label="SSH public key",
        required=False,
        widget=PastedText("ssh-ed25519 AAAA…"),
        help_text="The contents of the file that ends in .pub. You need it only to log in to the sites.",
    )
    key_file = forms.FileField(label="…or the key's file", required=False)
    subject = forms.CharField(
        label="Certificate or its subject",
        required=False,
        widget=PastedText("/C=JP/O=Example Grid/CN=Your Name"),
        help_text="For Globus. The certificate itself (usercert.pem) is the safest thing to give.",
    )
    subject_file = forms.FileField(label="…or the certificate's file", required=False)

    def __init__(self, *args: Any, certificates: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.keys: list[PublicKey] = []
        self.subjects: list[Subject] = []
        self.notes: list[str] = []
        if not certificates:
            del self.fields["subject"], self.fields["subject_file"]

    def clean(self) -> dict[str, Any]:
        for keys in self._read("key", read_keys):
            self.keys += keys.keys
            self.notes += keys.notes
        for subject in self._read("subject", read_subject):
            if subject.ambiguous:
                readings = " or ".join(candidate.dn for candidate in subject.candidates)
                self.add_error("subject", f"This can be read as {readings}. Paste the one that you mean.")
            else:
                self.subjects += subject.candidates
                self.notes += subject.notes
        return self.cleaned_data

    def _read(self, field: str, reader: Callable[[bytes | str], T]) -> list[T]:
        upload = self.cleaned_data.get(f"{field}_file")
        readings = []
        for given in filter(None, [self.cleaned_data.get(field), upload and upload.read(READ_AT_MOST)]):
            try:
                readings.append(reader(given))
            except CredentialError as error:
                # What was refused may be a secret, so it doesn't go back into the page.
                self.data = {name: value for name, value in self.data.items() if name != field}
                self.add_error(field, str(error))
        return readings


class RegistrationForm(CredentialsForm):
    affiliation = forms.CharField(required=False, max_length=150, help_text="Your university or company.")
    accept_policy = forms.BooleanField(
        label="I accept the use policy", error_messages={"required": "You have to accept the use policy."}
    )
    field_order = ["affiliation"]
