import base64
import textwrap

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.name import _ASN1Type
from cryptography.x509.oid import NameOID
from hypothesis import assume, given
from hypothesis import strategies as st

from accounts.formats.certificates import dn
from accounts.formats.certificates.subjects import read_subject, subject_from_dn
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.text import blocks, from_base64
from accounts.formats.decoding import Undecodable
from testbed.onsite.agent.host.gridmap import format_line
from tests.support.credentials.cases import INPUTS, cases
from tests.support.credentials.damage import damaged, quick
from tests.support.credentials.globus import lookup
from tests.support.credentials.pki import issue, run

ALICE = "/C=JP/O=Example Grid/CN=Alice Example"
CA = issue("CN=CA,O=Example Grid,C=JP", ca=True)
HOLDER = issue("CN=Alice Example,O=Example Grid,C=JP", CA)


def readings(data, encoding=None):
    reading = read_subject(data, encoding)
    assert reading.ambiguous == (len(reading.candidates) > 1)
    assert reading.notes or not reading.ambiguous
    return [subject.dn for subject in reading.candidates]


def printed(pem, *options):
    return run("openssl", "x509", "-noout", *options, given=pem)


def looked_up(pem):
    return printed(pem, "-subject", "-nameopt", "compat").decode().removeprefix("subject=").removesuffix("\n")


@pytest.mark.parametrize(("path", "case"), cases("dns", "accept", "ambiguous"))
def test_samples_are_read(path, case):
    found = readings(path.read_bytes())
    assert (len(found) > 1) == (case["result"] == "ambiguous")
    if "dn" in case or "candidates" in case:
        assert sorted(found) == sorted(case.get("candidates") or [case["dn"]])
    for subject in read_subject(path.read_bytes()).candidates:
        assert subject.dn_openssl1 == case.get("dn_openssl1", subject.dn.replace("\\/", "/"))
        assert subject_from_dn(subject.dn).match_key_openssl1 == subject.match_key_openssl1
        assert subject in read_subject(subject.certificate_pem or subject.dn).candidates


SUBJECTS = [
    "CN=Alice Example,O=Example Grid,C=JP",
    r"CN=Müller\, Jörg,OU=R/D,O=Widgets\, Inc.,L=Köln,ST=NRW,C=DE",
    "CN=山田 太郎,UID=taro,OU=People,DC=example,DC=org",
    r"1.2.840.113549.1.9.1=a@example.org,CN=Ed \"Ted\" O'Neil,OU=A\+B,O=Grid",
    "CN=Carol Sample+UID=c,O=Example Grid,C=JP",
    r"CN=DOM\\fay,2.5.4.5=12,1.3.6.1.4.1.99999.1=x,O=Example Grid,C=JP",
]


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize(
    "style",
    [
        "oneline",
        "compat",
        "RFC2253",
        "multiline",
        "oneline,-esc_msb",
        "RFC2253,oid",
        "utf8,sep_comma_plus_space",
    ],
)
def test_every_way_that_openssl_prints_a_subject_reads_like_the_certificate(subject, style):
    pem = issue(subject, CA).pem
    assert readings(pem) == [looked_up(pem)]
    assert readings(printed(pem, "-issuer", "-subject", "-dates", "-nameopt", style)) == [looked_up(pem)]


@pytest.mark.parametrize("subject", SUBJECTS[:5])
def test_what_grid_cert_info_and_a_text_dump_print_reads_like_the_certificate(subject, tmp_path):
    pem = issue(subject, CA).pem
    (tmp_path / "cert.pem").write_text(pem)
    latin = run("grid-cert-info", "-file", tmp_path / "cert.pem", "-subject")
    assert readings(latin, "latin-1") == [looked_up(pem)]
    assert readings(printed(pem, "-text")) == [looked_up(pem)]


def test_every_attribute_is_named_as_openssl_names_it():
    for oid in dn._OIDS.values():
        if oid != "2.5.4.45":  # A bit string, which no CA puts in a subject.
            pem = issue(f"{oid}=JP", CA).pem
            assert readings(pem) == [looked_up(pem)]


@pytest.mark.parametrize(
    "data",
    [
        f"alice@laptop:~$ grid-cert-info -subject\n{ALICE}\nalice@laptop:~$ ",
        f"$ openssl x509 -noout -subject -in usercert.pem\nsubject={ALICE}\n$",
        f"Your identity: {ALICE}\nEnter GRID pass phrase for this identity:\nCreating proxy .... Done",
        f"Hello,\n\nmy DN is {ALICE}\n\nThanks,\nAlice",
        f"> > {ALICE}\n",
        f"```\n{ALICE}\n```",
        f"'{ALICE}'",
        f"`{ALICE}`",
        f"「{ALICE}」",
        f'"{ALICE}" alice,alice2',
        f'"{ALICE}"\talice\r\n',
        f"DN: {ALICE}",
        f"{ALICE}\n{ALICE}",
        f"{ALICE}/",
        f"{ALICE}/CN=proxy/CN=limited proxy",
        f"\u200e{ALICE}\u200b",
        ALICE[1:],
        ALICE.replace(" ", "\u00a0"),
        f"Grüße,\n\n{ALICE}\n\nBest regards,\nJörg".encode("cp1252"),
        f'{{"dn": "{ALICE}", "name": "Alice"}}',
        f'"{ALICE}" alice\n\nAlice',
        ALICE.encode("utf-8-sig"),
        "/c=JP/o=Example Grid/cn=Alice Example",
        "/C = JP/O = Example Grid/CN = Alice Example",
        "/C=JP/O=Example Grid\n/CN=Alice Example",
        "／Ｃ＝ＪＰ／Ｏ＝Example Grid／ＣＮ＝Alice Example",
        "CN=Alice Example,\nO=Example Grid, C=JP",
        "cn=Alice Example; o=Example Grid; c=JP",
        '"CN=Alice Example,O=Example Grid,C=JP"',
        "Owner: CN=Alice Example, O=Example Grid, C=JP\nIssuer: CN=CA, O=Example Grid, C=JP\nVersion: 3",
        "Subject      : CN=Alice Example, O=Example Grid, C=JP\r\nIssuer       : CN=CA, O=Example Grid, C=JP",
        "        Subject: C=JP, O=Example Grid, CN=Alice Example",
        pytest.param(HOLDER.pem.replace("\n", " "), id="flattened"),
        pytest.param(textwrap.indent(HOLDER.pem, "> ").encode("utf-16"), id="quoted utf-16"),
        pytest.param(HOLDER.pem.replace("-----", "—–"), id="dashes"),
        pytest.param(base64.encodebytes(HOLDER.der), id="headerless"),
        pytest.param(CA.pem + HOLDER.pem + HOLDER.pem, id="CA first"),
        pytest.param(
            pkcs7.serialize_certificates([CA.certificate, HOLDER.certificate], Encoding.PEM), id="p7b"
        ),
        pytest.param(
            pkcs7.serialize_certificates([CA.certificate, HOLDER.certificate], Encoding.DER), id="p7c"
        ),
        pytest.param(issue("CN=proxy,CN=Alice Example,O=Example Grid,C=JP", HOLDER).pem, id="proxy alone"),
    ],
)
def test_one_subject_in_many_guises(data):
    assert readings(data) == [ALICE]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ('"/O=G/OU=R\\\\/D/CN=Ed \\"Ted\\"" ed', ['/O=G/OU=R\\/D/CN=Ed "Ted"']),
        ("E=a@example.org, CN=A, S=Tokyo, C=JP", ["/C=JP/ST=Tokyo/CN=A/emailAddress=a@example.org"]),
        ("1.2.840.113549.1.9.1=#16036140" + "62,CN=A,O=G", ["/O=G/CN=A/emailAddress=a@b"]),
        ("/O=G/CN=J\\xc3\\xbcrgen", ["/O=G/CN=J\\xC3\\xBCrgen"]),
        ("/O=G/CN=山\u3000田", ["/O=G/CN=\\xE5\\xB1\\xB1\\xE3\\x80\\x80\\xE7\\x94\\xB0"]),
        ("Subject: C=JP, O=G, CN=A/emailAddress=a@b", ["/C=JP/O=G/CN=A/emailAddress=a@b"]),
        ('CN="Ed ""Ted"", Jr", O=G', ['/O=G/CN=Ed "Ted", Jr']),
        ("/O=G/CN=12345", ["/O=G/CN=12345"]),
        ("identity: /O=G/CN=A/CN=12345", ["/O=G/CN=A/CN=12345"]),
        ("/O=G/CN=A/CN=1/CN=2", ["/O=G/CN=A", "/O=G/CN=A/CN=1", "/O=G/CN=A/CN=1/CN=2"]),
        ("/O=G/CN=O’Neil", ["/O=G/CN=O'Neil", "/O=G/CN=O\\xE2\\x80\\x99Neil"]),
        ("/O=G/CN=e\u0301", ["/O=G/CN=\\xC3\\xA9", "/O=G/CN=e\\xCC\\x81"]),
        ("/O=G /CN=A", ["/O=G/CN=A", "/O=G /CN=A"]),
        ("/O=G/CN=A\n/O=G/CN=B", ["/O=G/CN=A", "/O=G/CN=B"]),
        ("/O=G/CN=Ann\nLee", ["/O=G/CN=Ann Lee", "/O=G/CN=AnnLee", "/O=G/CN=Ann"]),
        ("/O=G/CN=Ann L\r\n\r\nee", ["/O=G/CN=Ann L ee", "/O=G/CN=Ann Lee", "/O=G/CN=Ann L"]),
        ("/O=Big\nGrid/CN=A", ["/O=Big Grid/CN=A", "/O=BigGrid/CN=A"]),
        ("CN = A\nO = G\nC = JP", ["/C=JP/O=G/CN=A", "/CN=A/O=G/C=JP"]),
    ],
)
def test_readings(data, expected):
    assert readings(data) == expected


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("山田 太郎", "cp932"), ("Jürgen", "cp1252"), ("Oldřich", "cp1250"), ("A", "utf-16-be")],
)
def test_no_encoding_is_guessed(name, encoding):
    data = f"/O=G/CN={name}".encode(encoding)
    with pytest.raises(Undecodable, match="Line 1 is not UTF-8"):
        read_subject(data)
    assert [subject.display for subject in read_subject(data, encoding).candidates] == [f"/O=G/CN={name}"]


@pytest.mark.parametrize("split", ["\n", "\r\n\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "/C=UK/O=eScience/L=HEP/CN=john smith/emailAddress=j@example.org",
        "/DC=uk/DC=example/CN=Robot: George Best/CN=UID:george",
        "emailAddress=a@example.org,CN=Ann Lee,O=Grid,C=JP",
        "C = JP, O = Big Grid, CN = Ann Lee",
        '"/C=JP/O=Big Grid/CN=Ann Lee" ann',
    ],
)
def test_wherever_a_subject_is_split_it_is_among_the_readings(text, split):
    (whole,) = read_subject(text).candidates
    for cut in range(1, len(text.removesuffix('" ann'))):
        reading = read_subject(text[:cut] + split + text[cut:])
        assert whole in reading.candidates, text[:cut]
        assert reading.ambiguous or (split == "\n" and reading.candidates == [whole])


@pytest.mark.parametrize(
    ("text", "likeliest"),
    [
        (r"CN=Lab\2C North/CN=Nia,O=G,C=DE", r"/C=DE/O=G/CN=Lab, North\/CN=Nia"),
        ("CN=A,OU=x/L=y,O=G,C=JP", r"/C=JP/O=G/OU=x\/L=y/CN=A"),
        ("/C=JP/O=G/CN=A, OU=Lab", "/C=JP/O=G/CN=A/OU=Lab"),
        ("/C=JP/O=G; CN=A", "/C=JP/O=G/CN=A"),
        ("C=JP/O=G,CN=A", "/C=JP/O=G/CN=A"),
        ("CN=A/O=G/C=JP", "/C=JP/O=G/CN=A"),
    ],
)
def test_a_mix_of_notations_is_ambiguous(text, likeliest):
    reading = read_subject(text)
    assert (reading.ambiguous, reading.candidates[0].dn) == (True, likeliest)
    assert "mixes two notations" in " ".join(reading.notes)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("/O=G/CN=Eve\\x0Aroot", "control character"),
        ("/O=G/CN=Eve\0root", "control character"),
        ("/O=G/CN=Eve\troot", "control character"),
        ("CN=Eve\\0Aroot,O=G", "control character"),
        ('/O=G/CN=Eve" root "', "quotation mark"),
        ('/O=G/CN=Eve\\" root', "quotation mark"),
        ("/O=G/CN=Eve\\x22 root", "quotation mark"),
        ('"/O=G/CN=Eve', "quotation mark"),
        ("/O=G/CN=Eve\\x5C", "backslash"),
        ("/O=G/CN=\\x5Cx41lice", "backslash"),
        ("/O=G/CN=*", "pattern"),
        ("/C=JP//O=G/CN=A", "two letters"),
        pytest.param(
            from_base64(blocks((INPUTS / "dns" / "csr.pem").read_text())[0].body), "request", id="DER"
        ),
        ("/O=G/CN=", "no value"),
        ("/C=JP/O=Example Gr", "no CN"),
        ("/O=G/NC=Eve/CN=Eve", "not a known one"),
        ("/O=G/CN=J\ufffdrgen", "lost"),
        ("NC=Eve, CN=Eve, O=G", "not a known one"),
        ("issuer=C = JP, O = G, CN = CA", "issuer"),
        ("/home/alice/.globus/usercert.pem", "No certificate subject"),
        ((INPUTS / "ssh-keys" / "ed25519.pub").read_text(), "public key"),
        pytest.param("/O=G/CN=" + "a" * 1100, "1024", id="long"),
        pytest.param(issue("CN=A", CA, days=(2, 3)).pem, "not valid until", id="future"),
        pytest.param(issue(r"CN=\\x41lice", CA).pem, "backslash", id="escape as text"),
        pytest.param(issue(r"CN=B,O=A\\", CA).pem, "backslash", id="escaped separator"),
        pytest.param(issue(x509.Name([]), CA).pem, "empty subject", id="empty"),
        pytest.param(HOLDER.der[:-5], "cut short", id="short DER"),
        pytest.param(HOLDER.pem[100:], "cut short", id="no beginning"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(CredentialError, match=cause):
        read_subject(data)


def test_the_newest_valid_certificate_of_a_subject_is_kept():
    old, newer = (issue(HOLDER.certificate.subject, CA, days=days) for days in [(-9, -2), (-1, 90)])
    reading = read_subject(old.pem + HOLDER.pem + newer.pem)
    (subject,) = reading.candidates
    assert (subject.certificate_pem, subject.not_after) == (newer.pem, newer.certificate.not_valid_after_utc)
    assert "expired" in reading.notes[0]


@pytest.fixture(scope="module")
def mapfile(tmp_path_factory):
    return tmp_path_factory.mktemp("gridmap") / "grid-mapfile"


def assert_maps_only_itself(subject, mapfile):
    """Globus gives this line's account to this subject, and leaves its neighbours alone."""
    neighbour = "/O=Site/CN=Its Own User"
    for spelling in (subject.dn, subject.dn_openssl1):
        line = format_line(spelling, "gc1").rstrip("\n")
        assert line.isascii()
        assert line.isprintable()
        mapfile.write_text(f'{line}\n"{neighbour}" own\n')
        assert lookup(mapfile, spelling) == "gc1"
        assert lookup(mapfile, neighbour) == "own"
        # An injection would end the subject early, at a quote, a space or an escape.
        cuts = [index for index, letter in enumerate(spelling) if letter in '" \\#']
        assert [spelling[:cut] for cut in cuts[:40] if lookup(mapfile, spelling[:cut])] == []


TRICKY = [
    '"',
    "\\",
    " ",
    "/",
    "+",
    "#",
    ",",
    "=",
    "\n",
    "\r",
    "\0",
    "\t",
    "root",
    "\\x22",
    "\\x0A",
    "x41",
    "/CN=",
    "ü",
    "上",
]
values = st.lists(st.one_of(st.sampled_from(TRICKY), st.sampled_from("abE")), min_size=1, max_size=6).map(
    "".join
)
SAMPLES = [path.read_bytes() for path in sorted((INPUTS / "dns").glob("*.[tpd][xe][tmr]"))]


@quick(600)
@given(st.one_of(damaged(SAMPLES, TRICKY), values.map("/O=G/CN={}".format), values.map("CN={},O=G".format)))
def test_no_accepted_input_adds_a_second_mapping(mapfile, data):
    try:
        reading = read_subject(data)
    except (CredentialError, Undecodable):
        return
    for subject in reading.candidates:
        assert_maps_only_itself(subject, mapfile)
        assert subject_from_dn(subject.dn).match_key == subject.match_key


@quick(80)
@given(values, values, st.sampled_from([_ASN1Type.UTF8String, _ASN1Type.BMPString, _ASN1Type.T61String]))
def test_a_certificate_gives_the_string_that_openssl_looks_up(mapfile, unit, name, string_type):
    parts = [(NameOID.ORGANIZATIONAL_UNIT_NAME, unit), (NameOID.COMMON_NAME, name)]
    pem = issue(x509.Name([x509.NameAttribute(oid, value, string_type) for oid, value in parts]), CA).pem
    try:
        (subject,) = read_subject(pem).candidates
    except CredentialError:
        assert set(unit + name) & set("\\\n\r\0\t")
        return
    assert subject.dn == looked_up(pem)
    assert_maps_only_itself(subject, mapfile)


near = st.lists(
    st.sampled_from(["a", "A", "ü", "Ü", " ", "\\/E=", "\\/Email=", "\\/uid=", "\\/USERID="]), max_size=2
)


@quick(600)
@given(near, near, st.sampled_from(["E", "Email", "emailAddress"]))
def test_match_keys_are_equal_exactly_when_globus_confuses_two_subjects(mapfile, left, right, alias):
    one = read_subject(f"/CN=x{''.join(left)}x/emailAddress=a@b").candidates[0]
    other = read_subject(f"/CN=X{''.join(right)}x/{alias}=A@b").candidates[0]
    assume(one.dn != other.dn)
    mapfile.write_text(format_line(one.dn, "gc1").rstrip("\n") + "\n")
    assert (lookup(mapfile, other.dn) == "gc1") == (one.match_key == other.match_key)


@quick(300)
@given(st.one_of(st.binary(), st.text(st.characters(exclude_characters="=＝"))))
def test_noise_is_refused(data):
    with pytest.raises((CredentialError, Undecodable)):
        read_subject(data)
