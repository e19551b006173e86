import html
from html.parser import HTMLParser

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.credentials import keyring, subject_proofs
from accounts.formats.certificates import proof
from accounts.formats.certificates.subjects import read_subject
from accounts.models import Event, OutgoingMail, Person

KEY_PAGE = "/me/credentials/"
ALICE = "CN=Alice Example,O=Example Grid,C=JP"
ALICE_DN = "/C=JP/O=Example Grid/CN=Alice Example"


def upload(content, name="given"):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def text(response):
    return html.unescape(response.content.decode())


def fields(response):
    """What a browser would send back from the page's inputs, untouched."""
    found = {}

    class Inputs(HTMLParser):
        def handle_starttag(self, tag, attributes):
            given = dict(attributes)
            unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
            if tag == "input" and given.get("type") != "file" and not unticked:
                default = "on" if "checked" in given else ""
                found.setdefault(given["name"], []).append(given.get("value", default))

    Inputs().feed(response.content.decode())
    return found


def mail_to(person, words):
    return [m for m in OutgoingMail.objects.all() if person.email in m.recipients and words in m.body]


def claim(person, given):
    return keyring.add_subject(person, read_subject(given).candidates[0])


def prove(person, event, holder):
    signature = proof.sign_challenge(subject_proofs.challenge(person, event).text, holder.key_pem)
    return subject_proofs.prove(person, event, holder.pem, signature)


def mapped(*events):
    rows = keyring.mappable_subjects(
        Person.objects.all(), Event.objects.filter(pk__in=[e.pk for e in events])
    )
    return set(rows.values_list("dn", flat=True))


def new_request(subject="CN=anything"):
    builder = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string(subject))
    signed = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM).decode()
