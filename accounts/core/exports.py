"""Tables as CSV files and workbooks that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from accounts.formats.formula_guard import guard

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Table(NamedTuple):
    name: str  # Of the downloaded file, without its suffix.
    headings: Sequence[str]
    rows: Iterable[Sequence[object]]


def csv_bytes(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel misreads names.

    Pass numbers as numbers: text that could start a formula, such as "-1", gets a leading apostrophe.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_guarded, headings))
    writer.writerows(map(_guarded, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def xlsx_bytes(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A workbook whose text stays text, even when edited: `0012345` and `12E3` don't become numbers."""
    import openpyxl  # It is slow to load.
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.freeze_panes = "A2"
    widths: dict[int, int] = {}
    for number, row in enumerate([headings, *rows], 1):
        for column, value in enumerate(map(_value, row), 1):
            if value == "":
                continue
            cell = sheet.cell(number, column)
            if isinstance(value, str):
                cell.value = _NOT_XML.sub(" ", value)
                cell.data_type, cell.number_format = "s", "@"  # Or openpyxl makes a formula of "=1+1".
            else:
                cell.value = value
            widths[column] = max(widths.get(column, 0), len(str(value)))
    for column, width in widths.items():
        sheet.column_dimensions[get_column_letter(column)].width = min(width, 40) + 2
    book.save(file := io.BytesIO())
    return file.getvalue()


def table_response(request: HttpRequest, table: Table) -> HttpResponse:
    """A workbook if the request's path ends in .xlsx, and otherwise a CSV file."""
    if request.path.endswith(".xlsx"):
        return download(f"{table.name}.xlsx", xlsx_bytes(table.headings, table.rows), XLSX_TYPE)
    return download(f"{table.name}.csv", csv_bytes(table.headings, table.rows), "text/csv; charset=utf-8")


def download(
    file_name: str, content: str | bytes, content_type: str = "application/octet-stream"
) -> HttpResponse:
    disposition = content_disposition_header(True, " ".join(file_name.split())) or "attachment"
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})


def _guarded(value: object) -> object:
    shown = _value(value)
    return guard(shown) if isinstance(shown, str) else shown


def _value(value: object) -> str | float:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return value
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, datetime):
        return timezone.localtime(value).isoformat(sep=" ", timespec="seconds")
    return str(value)
