"""Find the subjects in a tool's output or a message, with the lines that may continue each."""

import re
from dataclasses import dataclass

from accounts.formats.certificates import dn
from accounts.formats.certificates.dn_forms import UPLOAD
from accounts.formats.credentials.errors import CredentialError

MAX_SUBJECTS = 10
MAX_LINES = 20
NOT_FOUND = (
    "No certificate subject was found. Upload your certificate (usercert.pem), or paste what "
    "'grid-proxy-info -identity' prints, which looks like /C=JP/O=Example Grid/CN=Your Name."
)

QUOTES = {
    '"': '"',
    "'": "'",
    "`": "`",
    "“": "”",
    "‘": "’",
    "„": "“",
    "«": "»",
    "＂": "＂",
    "「": "」",
    "<": ">",
}
_OPENING = "[" + "".join(QUOTES) + "]"
_START = re.compile(rf"(?<![^\s:=：])(?:{_OPENING} ?)?(?:/ ?)?{dn.ATTRIBUTE} *=")
_ONE_PART = re.compile(rf"({dn.ATTRIBUTE}) *= *((?:(?![,;/] *{dn.ATTRIBUTE} *=).)*)")
_PROMPT = re.compile(r"[$%#] |PS [A-Z]:|[A-Z]:\\.*>|(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[: ].*[$%#](?: |$)|[$%#]$")
_OTHER_LINE = re.compile(
    rf"[\w .()-]{{1,40}}(?::(?:\s|$|/?{dn.ATTRIBUTE} ?=)| =|=)|--|```|==="
    r"|(?:thanks|thank you|regards|best(?: \w|,)|cheers|creating proxy|enter grid)",
    re.I,
)
_NEXT_PART = re.compile(rf"[/,;+] ?{dn.ATTRIBUTE} ?=")
_LONGEST_TYPE = 80


@dataclass(frozen=True)
class Mention:
    label: str
    """What stood before the subject on its line."""
    text: str
    continuation: tuple[str, ...] = ()
    has_gap: bool = False
    """A blank line stands between its lines."""


def find(text: str) -> list[Mention]:
    """Return the person's subjects, without the issuer and the proxy's subject that tools print nearby."""
    mentions = _mentions(text)
    own = [mention for mention in mentions if not re.search(r"issuer|issued by|\bi:$", mention.label, re.I)]
    if mentions and not own:
        raise CredentialError(
            f"This is the issuer, which is the CA's name. Give the subject instead. {UPLOAD}"
        )
    for label in ("identity", "subject|owner", ""):
        if chosen := list(dict.fromkeys(m for m in own if re.search(label, m.label, re.IGNORECASE))):
            if len(chosen) > MAX_SUBJECTS:
                raise CredentialError(
                    f"There are more than {MAX_SUBJECTS} subjects here. Give only your own."
                )
            return chosen
    raise CredentialError(NOT_FOUND)


def _mentions(text: str) -> list[Mention]:
    numbered = [(number, line) for number, raw in enumerate(text.split("\n")) if (line := raw.strip())]
    numbers, lines = [number for number, _ in numbered], [line for _, line in numbered]
    mentions: list[Mention] = []
    index = 0
    while index < len(lines):
        following: list[str] = []
        if count := _count_single_parts(lines, index):
            # 'openssl -nameopt multiline' and Windows' certificate dialog give one part a line.
            label = lines[index - 1] if index else ""
            label = label if label.endswith("=") else label.rstrip(": ")
            first = ", ".join(re.sub(" *= *", " = ", line, count=1) for line in lines[index : index + count])
        elif (start := _start(lines, index)) is not None:
            label, first, count = lines[index][:start].strip(), lines[index][start:], 1
            if '"' in label:
                raise CredentialError(f"The subject has a quotation mark without its partner. {UPLOAD}")
            if re.search(r"=.*[,;+]$", label[-200:]):
                raise CredentialError(f"The subject starts with a part that is not a known one. {UPLOAD}")
        else:
            index += 1
            continue
        for line in lines[index + count : index + count + MAX_LINES]:
            if not _continues("".join([first, *following]), line):
                break
            following.append(line)
        count += len(following)
        has_gap = numbers[index + count - 1] - numbers[index] >= count
        mentions.append(Mention(label, first, tuple(following), has_gap))
        index += count
    return mentions


def _start(lines: list[str], index: int) -> int | None:
    """Where a subject starts on a line, which may end in the middle of its first attribute's name."""
    line = lines[index]
    if _PROMPT.match(line):
        return None
    found = _START.search(line) or _START.search(line + "".join(lines[index + 1 : index + 2])[:_LONGEST_TYPE])
    return found.start() if found and found.start() < len(line) else None


def _count_single_parts(lines: list[str], start: int) -> int:
    end = start
    while end < len(lines) and not lines[end].endswith(",") and _ONE_PART.fullmatch(lines[end]):
        end += 1
    return end - start if end - start > 1 else 0


def _continues(before: str, line: str) -> bool:
    """Tell the rest of a split subject from a prompt, another field or another subject."""
    closing = QUOTES.get(before[0])
    if _PROMPT.match(line) or (
        closing and re.search(rf"(?<!\\){closing}(?:[.,;]|\s+[\w.,-]+)?$", before[1:])
    ):
        return False
    end = before[-_LONGEST_TYPE:]
    parts = _NEXT_PART.finditer(end + line[:_LONGEST_TYPE])
    if not _START.match(before) or any(part.start() < len(end) < part.end() for part in parts):
        return True
    if _START.match(line):
        return line[0] not in QUOTES and not (_is_whole(before) and _is_whole(line))
    part, start = _NEXT_PART.search(line), _START.search(line)
    return bool(part and (not start or part.start() < start.start())) or not _OTHER_LINE.match(line)


def _is_whole(text: str) -> bool:
    """Whether the text has both a CN and a country, domain or organisation."""
    kinds = set(re.findall(r"(?i)\b(CN|C|DC|O) ?=", text.upper()))
    return "CN" in kinds and len(kinds) > 1 and not text.endswith((",", "/", "+"))
