"""Names as certificates store them. cryptography gives decoded text, but Globus goes by the stored bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from accounts.formats.certificates import dn
from accounts.formats.credentials.errors import CredentialError

CONTROL_CHARACTER = "The subject contains a control character, such as a line break, so it can't be mapped."

_WIDE_ENCODINGS = {0x0C: "utf-8", 0x1C: "utf-32-be", 0x1E: "utf-16-be"}


class Element(NamedTuple):
    tag: int
    content: bytes
    encoded: bytes


def elements(data: bytes) -> Iterator[Element]:
    """Split DER into its top-level elements. Raises ValueError where one is cut short."""
    while data:
        if len(data) < 2:
            raise ValueError("DER is cut short")
        start = 2 + (data[1] & 0x7F if data[1] & 0x80 else 0)
        end = start + (int.from_bytes(data[2:start]) if data[1] & 0x80 else data[1])
        if end > len(data):
            raise ValueError("DER is cut short")
        yield Element(data[0], data[start:end], data[:end])
        data = data[end:]


def issuer_and_subject(tbs_certificate: bytes) -> tuple[Element, Element]:
    fields = [field for field in elements(next(elements(tbs_certificate)).content) if field.tag != 0xA0]
    return fields[2], fields[4]


def read_name(name: Element) -> dn.Name:
    return tuple(tuple(map(_read_attribute, elements(rdn.content))) for rdn in elements(name.content))


def string_value(string: Element) -> bytes:
    text = string.content.decode(_WIDE_ENCODINGS.get(string.tag, "ascii"), errors="replace")
    if dn.has_control(text):
        raise CredentialError(CONTROL_CHARACTER)
    return string.content


def set_order(attribute: dn.Attribute) -> tuple[int, int, list[int], bytes]:
    """Sort the parts of a multi-valued RDN as DER does, whatever order a tool printed them in."""
    arcs = [int(arc) for arc in dn.oid_of(attribute.type).split(".")]
    oid_length = 1 + sum(max(1, -(-arc.bit_length() // 7)) for arc in arcs[2:])
    return oid_length + len(attribute.value), oid_length, arcs, attribute.value


def _read_attribute(pair: Element) -> dn.Attribute:
    oid, value = elements(pair.content)
    arcs, arc = [], 0
    for byte in oid.content:
        arc = arc << 7 | byte & 0x7F
        if not byte & 0x80:
            arcs.append(arc)
            arc = 0
    top = min(arcs[0] // 40, 2)
    dotted = ".".join(map(str, [top, arcs[0] - 40 * top, *arcs[1:]]))
    return dn.Attribute(dn.short_name(dotted), string_value(value))
