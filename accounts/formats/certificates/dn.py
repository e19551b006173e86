"""Distinguished names, spelled and compared as Globus does.

A gatekeeper looks up OpenSSL's `X509_NAME_oneline` of the subject. That escapes the bytes stored in the
certificate, whatever their string type, so values are kept here as bytes.
"""

import re
import unicodedata
from typing import NamedTuple

from accounts.formats.credentials.errors import CredentialError

MAX_DN_LENGTH = 1024

# OID, OpenSSL's short name, then what other tools call it.
_ATTRIBUTES = """
2.5.4.3 CN commonName
2.5.4.4 SN surname
2.5.4.5 serialNumber
2.5.4.6 C countryName
2.5.4.7 L localityName
2.5.4.8 ST stateOrProvinceName S
2.5.4.9 street streetAddress
2.5.4.10 O organizationName
2.5.4.11 OU organizationalUnitName
2.5.4.12 title T
2.5.4.13 description
2.5.4.15 businessCategory
2.5.4.16 postalAddress
2.5.4.17 postalCode
2.5.4.18 postOfficeBox POBox
2.5.4.19 physicalDeliveryOfficeName
2.5.4.20 telephoneNumber
2.5.4.41 name
2.5.4.42 GN givenName G
2.5.4.43 initials
2.5.4.44 generationQualifier
2.5.4.45 x500UniqueIdentifier
2.5.4.46 dnQualifier DNQ
2.5.4.51 houseIdentifier
2.5.4.54 dmdName
2.5.4.65 pseudonym
2.5.4.72 role
2.5.4.97 organizationIdentifier
0.9.2342.19200300.100.1.1 UID userId
0.9.2342.19200300.100.1.3 mail rfc822Mailbox
0.9.2342.19200300.100.1.25 DC domainComponent
1.2.840.113549.1.9.1 emailAddress Email E
1.2.840.113549.1.9.2 unstructuredName
1.2.840.113549.1.9.8 unstructuredAddress
1.3.6.1.4.1.311.60.2.1.1 jurisdictionL jurisdictionLocalityName
1.3.6.1.4.1.311.60.2.1.2 jurisdictionST jurisdictionStateOrProvinceName
1.3.6.1.4.1.311.60.2.1.3 jurisdictionC jurisdictionCountryName
"""
_ROWS = [row.split() for row in _ATTRIBUTES.strip().splitlines()]
_SHORT_NAMES = {spelling.lower(): row[1] for row in _ROWS for spelling in row}
_OIDS = {row[1]: row[0] for row in _ROWS}
_OID = r"[0-2](?:\.[0-9]{1,40}){2,30}"

ATTRIBUTE = rf"(?ai:(?:OID\.)?{_OID}|{'|'.join(name for name in _SHORT_NAMES if name[0].isalpha())})"
"""A pattern for any spelling of an attribute's type."""

_PRINTED_TYPE = re.compile(rf"(?<!\\)([/+])({_OID}|{'|'.join(_OIDS)})=")
_PRINTED_ESCAPE = re.compile(rb"\\x([0-9A-Fa-f]{2})|\\([/+])")


class Attribute(NamedTuple):
    type: str
    """OpenSSL's short name, or the dotted OID where it has none."""
    value: bytes


Rdn = tuple[Attribute, ...]
Name = tuple[Rdn, ...]
"""In certificate order, which is the order of the slash form."""


def short_name(spelling: str) -> str:
    spelling = spelling.lower().removeprefix("oid.")
    return _SHORT_NAMES.get(spelling, spelling)


def oid_of(short: str) -> str:
    return _OIDS.get(short, short)


def spell(name: Name) -> str:
    """Return the string that a gatekeeper built on OpenSSL 3 looks up."""
    rdns = ("+".join(f"{kind}={_escape(value, b'/+')}" for kind, value in rdn) for rdn in name)
    return "".join(f"/{rdn}" for rdn in rdns)


def spell_openssl1(name: Name) -> str:
    """Return the string that a gatekeeper built on OpenSSL 1.1 looks up."""
    return "".join(f"/{kind}={_escape(value, b'')}" for rdn in name for kind, value in rdn)


def display(name: Name) -> str:
    """Return the name for people to read, in its own script."""
    return "".join("/" + "+".join(f"{kind}={value_text(value)}" for kind, value in rdn) for rdn in name)


def parse(dn: str) -> Name:
    """Undo `spell` exactly, repairing nothing."""
    first, *parts = _PRINTED_TYPE.split(dn) if len(dn) <= MAX_DN_LENGTH and dn.isascii() else [dn]
    rdns: list[Rdn] = []
    for separator, kind, value in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        stored = _PRINTED_ESCAPE.sub(lambda m: m[2] or bytes.fromhex(m[1].decode()), value.encode())
        joined = rdns.pop() if separator == "+" and rdns else ()
        rdns.append((*joined, Attribute(kind, stored)))
    if first or not rdns or spell(tuple(rdns)) != dn or dn.endswith("\\"):
        raise CredentialError("This is not a subject as Globus spells it.")
    return tuple(rdns)


def match_key(dn: str) -> str:
    """Fold a looked-up string, so that two are equal exactly when a grid-mapfile can't tell them apart."""
    folded = re.sub("/(?:e|email)=", "/emailaddress=", dn.lower())
    return folded.replace("/userid=", "/uid=")


def value_text(value: bytes) -> str:
    """Guess the text of a value whose string type is not known."""
    for encoding in [
        "utf-8",
        *(["utf-32-be", "utf-16-be"] if re.search(b"[\0-\x1f]", value) else []),
        "latin-1",
    ]:
        try:
            text = value.decode(encoding)
        except UnicodeDecodeError:
            continue
        if not has_control(text):
            return text
    return _escape(value, b"")


def has_control(text: str) -> bool:
    """Look for line breaks and other controls, including those that reverse the text shown after them."""
    return any(unicodedata.category(c) in ("Cc", "Zl", "Zp") or c in "\u202d\u202e" for c in text)


def _escape(value: bytes, marked: bytes) -> str:
    return "".join(
        f"\\x{byte:02X}" if not 0x20 <= byte < 0x7F else "\\" + chr(byte) if byte in marked else chr(byte)
        for byte in value
    )
