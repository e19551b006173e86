"""A page that asks for an upload's encoding, or refuses it, carries it in a hidden field to store nothing."""

import base64
import io
import itertools
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile, UploadedFile
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from accounts.formats import decoding
from accounts.formats.credentials.private import holds_private_key

ENCODINGS = {
    "windows-1252": "Western European",
    "windows-1250": "Central European",
    "windows-1257": "Baltic",
    "windows-1254": "Turkish",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese, Shift JIS",
    "euc-jp": "Japanese, EUC",
    "iso-2022-jp": "Japanese, mail",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
    "macintosh": "Western European, Mac",
    "cp850": "Western European, DOS",
    "iso-8859-2": "Central European, ISO",
    "utf-16-le": "Unicode, little-endian",
    "utf-16-be": "Unicode, big-endian",
}
MAX_FILE_BYTES = 6_000_000  # Just over every reader's own limit, so that the reader names its limit.
MAX_CARRIED_LENGTH = 2_000_000  # Django takes 2.5 MB of a form's fields.
_LAST_CHOSEN = "encoding"
_NOT_ASCII = re.compile(r"[^\t\r\n -~]")
_LINES_SHOWN = 8


class CarriedFileInput(forms.FileInput):
    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return super().value_from_datadict(data, files, name) or _unpacked(data, name, MAX_FILE_BYTES)


class CarriedFilesInput(forms.FileInput):
    allow_multiple_selected = True

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        uploads, room = [], MAX_FILE_BYTES
        for key in data:
            is_ours = key.startswith(f"{name}-") and key.endswith("_content")
            if is_ours and room and (upload := _unpacked(data, key.removesuffix("_content"), room)):
                uploads.append(upload)
                room -= upload.size or 0
        return [*uploads, *(super().value_from_datadict(data, files, name) or [])]


class KeptFiles(forms.BoundField):
    """Renders the files of a refused form beside their field, which the browser has emptied."""

    def as_widget(self, *args: Any, **options: Any) -> SafeString:
        context = {"files": self._kept(), "several": isinstance(self.field.widget, CarriedFilesInput)}
        kept = render_to_string("forms/kept_files.html", context) if context["files"] else SafeString()
        return SafeString(super().as_widget(*args, **options) + kept)

    def build_widget_attrs(self, *args: Any, **options: Any) -> dict[str, Any]:
        attributes = super().build_widget_attrs(*args, **options)
        return attributes | {"required": False} if any(each.content for each in self._kept()) else attributes

    def _kept(self) -> list["Carried"]:
        if "carried_files" not in vars(self.form):  # Once for the form, whose fields share one size limit.
            vars(self.form)["carried_files"] = carry_all(self.form)
        return list(vars(self.form)["carried_files"].get(self.name, []))


class CarriedFileField(forms.FileField):
    """A file that is uploaded, or that comes back from a page that carried it."""

    widget: Any = CarriedFileInput
    bound_field_class = KeptFiles


class CarriedFilesField(CarriedFileField):
    widget = CarriedFilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(upload) for upload in data or []]


class EncodingField(forms.CharField):
    """Takes the answer from the buttons of `parts/encoding.html`, or from an API's caller."""

    def __init__(self, *, shown: bool = False) -> None:
        super().__init__(
            required=False,
            max_length=40,
            empty_value=None,
            widget=forms.TextInput if shown else forms.HiddenInput,
            help_text="Of a file that is not in UTF-8: such as windows-1250 or shift_jis.",
        )

    def validate(self, value: str | None) -> None:
        try:
            decoding.decode(b"", value)
        except decoding.UnknownEncoding as error:
            raise forms.ValidationError(str(error)) from None


@dataclass(frozen=True)
class Carried:
    field: str
    name: str
    content: str
    """Empty if the file has to be chosen again."""
    why_not_kept: str = "It is too large for this page to keep."


@dataclass(frozen=True)
class Reading:
    encoding: str
    label: str
    lines: list[str]
    """The first few lines that are not plain ASCII."""


@dataclass(frozen=True)
class Question:
    shown: Reading
    fits: bool
    """Whether the whole file can be decoded as it is shown."""
    others: list[Reading]


def carry(field: str, upload: "UploadedFile[Any]") -> Carried:
    upload.seek(0)
    content = base64.urlsafe_b64encode(zlib.compress(upload.read(MAX_FILE_BYTES))).decode()
    return Carried(field, upload.name or field, content if len(content) <= MAX_CARRIED_LENGTH else "")


def carry_all(form: forms.BaseForm) -> dict[str, list[Carried]]:
    """A form's uploads by their field. The smallest are carried first, while there is room."""
    uploads = []
    for each in form:
        if isinstance(each, KeptFiles) and (given := each.data):
            if isinstance(given, list):
                uploads += [(each.name, f"{each.html_name}-{n}", upload) for n, upload in enumerate(given)]
            else:
                uploads.append((each.name, each.html_name, given))
    carried: dict[str, list[Carried]] = {}
    size, length = 0, 0
    for name, field, upload in sorted(uploads, key=lambda each: each[2].size):
        size += upload.size
        kept = carry(field, upload) if size <= MAX_FILE_BYTES else Carried(field, upload.name, "")
        upload.seek(0)
        if length + len(kept.content) > MAX_CARRIED_LENGTH:
            kept = Carried(field, kept.name, "")
        elif kept.content and holds_private_key(upload.read()):
            kept = Carried(field, kept.name, "", "It holds a private key, which no page keeps.")
        length += len(kept.content)
        if upload.size:
            carried.setdefault(name, []).append(kept)
    return carried


def _unpacked(data: Mapping[str, Any], field: str, limit: int) -> SimpleUploadedFile | None:
    try:
        packed = base64.urlsafe_b64decode(data.get(f"{field}_content", ""))
        content = zlib.decompressobj().decompress(packed, limit)
    except (ValueError, zlib.error):
        return None
    file_name = re.sub(r"[/\\]", "_", data.get(f"{field}_name", "")).strip(".")
    return SimpleUploadedFile(file_name or field, content) if content else None


def last_chosen(request: HttpRequest) -> str:
    return str(request.session.get(_LAST_CHOSEN, decoding.FIRST_CHOICE))


def remember(request: HttpRequest, encoding: str | None) -> None:
    """Call this with the cleaned value of an `EncodingField`."""
    if encoding and encoding != last_chosen(request):
        request.session[_LAST_CHOSEN] = encoding


def question(request: HttpRequest, data: bytes) -> Question:
    """Show the file in the encoding last chosen, and offer each other one that can decode it."""
    last, fitting = last_chosen(request), {}
    for encoding in dict.fromkeys([last, *ENCODINGS]):
        try:
            text = decoding.decode(data, encoding)
        except decoding.Undecodable:
            continue
        # Most files of even length pass for UTF-16, but only real UTF-16 has zero bytes.
        if "\0" not in text and ("utf-16" not in encoding or b"\0" in data):
            fitting[encoding] = _reading(encoding, text)
    shown = fitting.get(last) or _reading(last, decoding.decode(data, last, errors="replace"))
    return Question(shown, last in fitting, [each for each in fitting.values() if each is not shown])


def _reading(encoding: str, text: str) -> Reading:
    lines = (
        "…" * (found.start() > 30) + line[max(0, found.start() - 30) :][:120].strip().replace("\0", "")
        for line in io.StringIO(text, newline=None)
        if (found := _NOT_ASCII.search(line))
    )
    return Reading(encoding, ENCODINGS.get(encoding, encoding), list(itertools.islice(lines, _LINES_SHOWN)))
