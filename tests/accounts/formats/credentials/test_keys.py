import base64
import json
import quopri
import re
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519
from hypothesis import given
from hypothesis import strategies as st

from accounts.formats.credentials.errors import CredentialError, PrivateKeyError
from accounts.formats.credentials.keys import read_keys
from tests.support.credentials.cases import INPUTS, cases
from tests.support.credentials.damage import damaged, quick
from tests.support.credentials.pki import issue, run


def sample(name):
    return (INPUTS / "ssh-keys" / name).read_text(encoding="utf-8").strip()


def bare(name):
    return " ".join(sample(name).split()[:2])


def lines(data):
    return [key.line for key in read_keys(data).keys]


ED, OTHER, RSA = bare("ed25519.pub"), bare("crlf.pub"), bare("rsa-2048.pub")
SOUND = ["ed25519.pub", "rsa-2048.pub", "rsa-4096.pub", "ecdsa-256.pub", "sk-ecdsa.pub", "sk-ed25519.pub"]


@pytest.mark.parametrize(("path", "case"), cases("ssh-keys", "accept", "ambiguous"))
def test_samples_are_read(path, case):
    reading = read_keys(path.read_bytes())
    assert [key.fingerprint for key in reading.keys] == case["fingerprints"]
    assert reading.ambiguous or [key.line for key in reading.keys] == case["keys"]
    assert reading.ambiguous == (case["result"] == "ambiguous")
    assert bool(case.get("options")) == any("options" in note for note in reading.notes)


def fold(text, width, joint="\n"):
    return joint.join(text[start : start + width] for start in range(0, len(text), width))


HANDLING = {
    "utf-16-be": lambda line: line.encode("utf-16-be"),
    "utf-16-le": lambda line: line.encode("utf-16-le"),
    "utf-32": lambda line: line.encode("utf-32"),
    "shift-jis comment": lambda line: f"{line} 山田".encode("cp932"),
    "full width": lambda line: "".join(chr(ord(c) + 0xFEE0) if c != " " else "\u3000" for c in line),
    "zero-width spaces": lambda line: fold(line, 20, "\u200b"),
    "dashes": lambda line: line.replace("-", "–", 1),
    "folded with CR": lambda line: fold(line, 70, "\r"),
    "folded, then flattened": lambda line: fold(line, 64, " "),
    "folded with backslashes": lambda line: fold(line, 60, "\\\n"),
    "folded at words": lambda line: textwrap.fill(line, 76),
    "indented": lambda line: textwrap.indent(fold(line, 72), "    "),
    "quoted twice": lambda line: "Bob wrote:\n" + textwrap.indent(fold(line, 72), "> > "),
    "quoted-printable": lambda line: quopri.encodestring(line.encode()),
    "in a letter": lambda line: f"Dear all,\n\nHere is my key: {line}\n\nThanks,\nAlice",
    "in quotes": lambda line: f'"{line}"',
    "in curly quotes": lambda line: f"“{line}”",
    "in a fence": lambda line: f"```\n{line}\n```",
    "in JSON": lambda line: json.dumps({"id": 1, "key": line}),
    "in a command": lambda line: f"echo '{line}' >> ~/.ssh/authorized_keys",
    "after PowerShell": lambda line: f"PS C:\\Users\\a> type .ssh\\id_rsa.pub\r\n{line}\r\nPS C:\\Users\\a> ",
    "run into the prompt": lambda line: " ".join(line.split()[:2]) + "alice@laptop:~$ ",
    "unpadded": lambda line: line.replace("=", ""),
    "folded options": lambda line: f'restrict,from="a b"\n{line}',
}


@pytest.mark.parametrize("handling", HANDLING)
def test_a_key_survives_its_journey(handling):
    for name in SOUND:
        reading = read_keys(HANDLING[handling](sample(name)))
        assert [key.line for key in reading.keys] == [bare(name)]
        assert not reading.ambiguous


@pytest.mark.parametrize("name", SOUND)
def test_a_key_is_read_at_any_fold_width(name):
    for width in range(40, 133):
        assert lines(fold(sample(name), width)) == [bare(name)], width


@pytest.mark.parametrize("form", ["RFC4716", "PKCS8", "PEM"])
@pytest.mark.parametrize("name", ["rsa-2048.pub", "ecdsa-521.pub"])
def test_ssh_keygen_exports_are_read_even_flattened_or_quoted(name, form):
    exported = run("ssh-keygen", "-e", "-m", form, "-f", INPUTS / "ssh-keys" / name).decode()
    for text in (exported, exported.replace("\n", " "), textwrap.indent(exported, "> ")):
        assert lines(text) == [bare(name)]
    assert lines(f"{ED}\n{exported}{OTHER}") == [ED, bare(name), OTHER]


def test_der_is_read():
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    assert lines(der) == lines(base64.b64encode(der)) == [line]


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        ("comment-spaces.pub", 'Alice Example (work laptop, "2026")'),
        ("comment-unicode.pub", "山田太郎@研究室 Jürgen"),
        ("mail-wrapped.txt", "alice@laptop.example.org"),
        ("rfc4716-continued-header.pub", "key for the cluster, made on the office desktop"),
        ("no-comment-no-newline.txt", ""),
    ],
)
def test_the_comment_is_kept_apart(name, comment):
    assert read_keys(sample(name)).keys[0].comment == comment


@pytest.mark.parametrize(
    "text",
    [
        f'command="echo {OTHER} >> x" {ED}',
        f'command="echo \\" {OTHER} \\"",no-pty {ED}',
        f"# {OTHER} old laptop\n{ED}",
        f"{ED} {OTHER}",
        f"{ED} me\x0b{OTHER}",
        f"{ED} me\\n{OTHER}",
        f"{ED}\ncert-authority {OTHER}",
        f"{ED}\ncert-authority\n{OTHER}",
        f"{ED}\ncert-authority " + OTHER.replace(" ", "\n"),
        f"{ED}\nssh-rsa\n{OTHER.split()[1]}",
        f'environment="A=cert-authority" {ED} my private key',
    ],
)
def test_a_key_that_sshd_would_not_let_in_is_not_taken(text):
    assert lines(text) == [ED]


def spki(key):
    return key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (sample("dsa.pub"), "DSA"),
        (sample("rsa-1024.pub"), "1024 bits"),
        (sample("openssh-certificate.pub"), "OpenSSH certificate"),
        (sample("fingerprint.txt"), "fingerprint"),
        (sample("file-name.txt"), "name of a file"),
        (sample("type-blob-mismatch.txt"), "labelled"),
        (f'no-pty,CERT-AUTHORITY,principals="a" {ED}', "cert-authority"),
        (f"@cert-authority *.example.org {ED}", "cert-authority"),
        (f"gate.example.org,192.0.2.1 {ED}", "known_hosts"),
        (f"{ED[:-5]} alice", "cut short"),
        (f"{ED[:-5]}\nalice\n", "cut short"),
        (f"{ED[:-5]} alice@laptop", "cut short"),
        (f"{ED}AAAA", "damaged"),
        (RSA[:100] + RSA[164:], "damaged"),
        (RSA[:100] + "..." + RSA[-20:], "damaged"),
        (bare("ecdsa-256.pub")[:-9] + "AAAAAAAA=", "damaged"),
        pytest.param(spki(ec.generate_private_key(ec.SECP256K1())), "can't use", id="secp256k1"),
        pytest.param(spki(ed448.Ed448PrivateKey.generate()), "can't use", id="ed448"),
        pytest.param(issue("CN=A").pem, "X.509", id="certificate"),
        ("-----BEGIN PGP PUBLIC KEY BLOCK-----\nmQ==\n-----END PGP PUBLIC KEY BLOCK-----", "PGP"),
        pytest.param(f"{ED} " + "x" * 65536, "64 KiB", id="too large"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(CredentialError, match=cause) as refusal:
        read_keys(data)
    assert not isinstance(refusal.value, PrivateKeyError)


def test_padding_a_number_does_not_make_a_new_key():
    blob = base64.b64decode(RSA.split()[1]).replace(b"\0\0\0\3\1\0\1", b"\0\0\0\4\0\1\0\1", 1)
    assert lines(b"ssh-rsa " + base64.b64encode(blob)) == [RSA]


SAMPLES = [path.read_bytes() for path in sorted((INPUTS / "ssh-keys").glob("*.[pt][uex][bmt]"))]
FRAGMENTS = [
    "\n",
    "\r",
    "\0",
    " ",
    '"',
    "\\",
    "=",
    "#",
    ",",
    "\u2028",
    "\x85",
    'command="id" ',
    "AAAA",
    "-----",
]


@quick(200)
@given(damaged(SAMPLES, FRAGMENTS))
def test_whatever_is_accepted_is_one_plain_key_a_line_to_ssh_keygen(data):
    try:
        keys = read_keys(data).keys
    except CredentialError:
        return
    assert all(re.fullmatch(r"[a-z0-9@.-]+ [A-Za-z0-9+/]+=*", key.line) for key in keys)
    assert all(key.comment.isprintable() for key in keys)
    listing = run("ssh-keygen", "-l", "-f", "-", given="".join(f"{key.line}\n" for key in keys)).decode()
    assert [line.split()[:2] for line in listing.splitlines()] == [[str(k.bits), k.fingerprint] for k in keys]


@quick(300)
@given(st.one_of(st.binary(), st.text(st.characters())))
def test_noise_is_refused(data):
    with pytest.raises(CredentialError):
        read_keys(data)
