"""Keys and subjects inside what mail, chat, editors and shells put round them."""

import json

import pytest

from accounts.formats.certificates.subjects import read_subject
from accounts.formats.credentials.errors import CredentialError, PrivateKeyError
from accounts.formats.credentials.keys import read_keys
from accounts.formats.credentials.text import MAX_BYTES
from tests.support.credentials.cases import INPUTS
from tests.support.credentials.pki import run

ED, RSA = (
    " ".join((INPUTS / "ssh-keys" / name).read_text().split()[:2]) for name in ("ed25519.pub", "rsa-4096.pub")
)
ANN = "/C=JP/O=Example Grid/CN=Ann Lee"
MAILED = f"{ANN}/emailAddress=ann@example.org"
JOERG = "/C=DE/O=Grid/CN=Jörg Beispiel"
JOERG_LOOKED_UP = JOERG.replace("ö", r"\xC3\xB6")
RTF = (
    "{\\rtf1\\ansi\\ansicpg1252\n{\\fonttbl\\f0\\fswiss Helvetica;}\n{\\*\\generator Riched20}\\f0\\fs24 %s}"
)

WRAPPINGS = {
    "html": lambda text: f"<div><span>{text.replace(' ', '&nbsp;').replace('+', '&#43;')}</span><br></div>",
    "json": lambda text: json.dumps([{"id": 1, "value": text}]),
    "json from php": lambda text: json.dumps(text).replace("/", "\\/"),
    "textedit": lambda text: RTF % text,
    "wordpad": lambda text: RTF % f"{text}\\par\r\n" + "\r\n\0",
    "bold": lambda text: f"**{text}**",
    "quoted with a bar": lambda text: f"| {text}\n",
}


def keys(data):
    reading = read_keys(data)
    assert not reading.ambiguous
    return [key.line for key in reading.keys]


def subjects(data):
    return [subject.dn for subject in read_subject(data).candidates]


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_wrapping_changes_nothing(wrap):
    assert keys(wrap(RSA)) == [RSA]
    assert subjects(wrap(ANN)) == [ANN]


def test_rtf_spells_accents_its_own_way():
    assert subjects(RTF % JOERG.replace("ö", "\\'f6")) == [JOERG_LOOKED_UP]


def test_an_issuer_in_json_is_not_the_subject():
    assert subjects(json.dumps({"issuer": "/C=JP/CN=Example CA", "dn": ANN})) == [ANN]


@pytest.mark.parametrize(
    "data",
    [
        f"{ED}\n".encode() + f"{RSA}\r\n".encode("utf-16-le"),
        f"{ED}\r\n".encode("utf-16") + f"{RSA}\n".encode(),
        json.dumps([{"key": ED}, {"key": RSA}]),
    ],
    ids=["utf-16 appended", "appended to utf-16", "json"],
)
def test_no_key_of_several_is_lost(data):
    assert keys(data) == [ED, RSA]


def test_a_second_quoted_key_on_a_line_is_reported():
    assert read_keys(f"keys = ['{ED}', '{RSA}']").ambiguous


def test_a_wrapping_does_not_hide_a_private_key():
    secret = run("openssl", "genpkey", "-algorithm", "ed25519")
    hidden = "".join(f"&#{letter};" for letter in (secret.encode() if isinstance(secret, str) else secret))
    with pytest.raises(PrivateKeyError):
        read_keys(f"{ED}<br>{hidden}")


@pytest.mark.parametrize("link", ["{0}<mailto:{0}>", "<mailto:{0}|{0}>", "[{0}](mailto:{0})"])
def test_an_address_that_became_a_link(link):
    assert subjects(MAILED.replace("ann@example.org", link.format("ann@example.org"))) == [MAILED]


@pytest.mark.parametrize(
    "text",
    [
        f"My subject is {ANN}.",
        *(ANN + tail for tail in (",", ";", "%", "  # mine", "   ann", "[ann@ui ~]$", "/Role=NULL")),
        ANN.replace(" ", "%20"),
        ANN.replace(" ", "\\ "),
    ],
)
def test_debris_is_never_taken_silently(text):
    assert subjects(text)[0] == ANN
    assert read_subject(text).ambiguous


@pytest.mark.parametrize("code_page", ["cp1252", "cp437", "cp850"])
def test_garbled_letters_are_offered_mended(code_page):
    assert subjects(JOERG.encode().decode(code_page))[0] == JOERG_LOOKED_UP


@pytest.mark.parametrize("ending", [" Jr.", " A.", " (Physics)"])
def test_ordinary_endings_are_not_debris(ending):
    assert subjects(ANN + ending) == [ANN + ending]


def test_what_grid_proxy_init_prints():
    assert subjects(f"Your identity: {ANN}\nCreating proxy ...... Done\n") == [ANN]


@pytest.mark.parametrize("text", [JOERG.replace("ö", "??"), JOERG.replace("ö", "?"), f"{ANN[:-2]}..."])
def test_lost_letters_are_refused(text):
    with pytest.raises(CredentialError, match="lost in copying"):
        read_subject(text)


def test_the_text_dump_of_a_ca_is_refused():
    dump = run("openssl", "x509", "-noout", "-text", "-in", INPUTS / "dns" / "cert-ca-only.pem")
    with pytest.raises(CredentialError, match="CA's certificate"):
        read_subject(dump)


@pytest.mark.parametrize("start", ["", "{\\rtf1"])
@pytest.mark.parametrize("unit", ["[", "<p ", " **a", "{\\*", "[a@a", "\\u1", "a<mailto:", "&#10;"])
def test_repeated_wrappings_end_with_an_answer(start, unit):
    with pytest.raises(CredentialError):
        read_keys(start + unit * ((MAX_BYTES - 100) // len(unit)))
