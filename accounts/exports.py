"""Tables as CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

# Where a cell can start: also after a semicolon, tab or line break, which a spreadsheet set to
# another country's separator splits on whatever the quotes say.
FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"\ufeff\u200b]*[=+\-@＝＋－＠])")


def csv_bytes(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel misreads names.

    Pass numbers as numbers: text that could start a formula, such as "-1", gets a leading apostrophe.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, headings))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def csv_response(file_name: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    return download(file_name, csv_bytes(headings, rows), "text/csv; charset=utf-8")


def download(
    file_name: str, content: str | bytes, content_type: str = "application/octet-stream"
) -> HttpResponse:
    disposition = content_disposition_header(True, " ".join(file_name.split())) or "attachment"
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})


def _cell(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return value
    if isinstance(value, datetime):
        return timezone.localtime(value).isoformat(sep=" ", timespec="seconds")
    return FORMULA_START.sub(r"\1'", str(value))
