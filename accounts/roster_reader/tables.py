"""Get rows of text out of a workbook, or out of delimited text."""

import csv
import io
import re
import warnings
import zipfile
from dataclasses import dataclass
from typing import Any

from accounts.roster_reader.errors import RosterError

MAX_UNPACKED_BYTES = 40_000_000
MAX_COLUMNS = 200
MAX_CELLS = 3_000_000
MAX_SHEETS = 50
_SEPARATORS = ",;\t|"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,2})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_MAX_MERGED_ROWS = 100


@dataclass(frozen=True)
class Table:
    rows: dict[int, list[str]]
    """By the number that a spreadsheet shows. Blank rows are left out."""
    sheet: str = ""
    separator: str = ""


def from_text(text: str) -> list[Table]:
    """Return one reading for each separator that the text may use."""
    text = text.replace("\0", "").rstrip("\x1a")
    declared = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', text, re.IGNORECASE)
    separators = declared[1] if declared and declared[1] != '"' else _SEPARATORS
    used = [separator for separator in separators if separator in text] or [","]
    tables, failure = [], ""
    for separator in used:
        # With spaces as the separator, skipping them would drop empty cells.
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != " "
        )
        rows = {}
        number = 0
        try:
            for number, cells in enumerate(reader, 1):
                if any(map(str.strip, cells)) and not (declared and number == 1):
                    rows[number] = cells
        except csv.Error:
            failure = (
                f"Row {number + 1} has a cell that never ends. Look for a quotation mark without its partner."
            )
        else:
            tables.append(Table(rows, separator=separator))
    # Another separator would read such a file as one column, and hide the cause.
    if failure and not any(len(cells) > 1 for table in tables for cells in list(table.rows.values())[:1]):
        raise RosterError(failure)
    return tables


def from_workbook(raw: bytes) -> list[Table]:
    """Return the visible sheets."""
    import openpyxl  # It is slow to load, and most rosters are text.

    warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles, which aren't read.
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise RosterError(
                    f"The workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV."
                )
            if not any(name.endswith("workbook.xml") for name in archive.namelist()):
                raise RosterError("This is not an Excel workbook. Save the roster as .xlsx or CSV.")
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True, keep_links=False)
            if len(book.worksheets) > MAX_SHEETS:
                raise RosterError(f"The workbook has over {MAX_SHEETS} sheets. Save the roster's as CSV.")
            return [
                _from_sheet(sheet, archive) for sheet in book.worksheets if sheet.sheet_state == "visible"
            ]
    except RosterError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib and the XML parser raise.
        raise RosterError("The workbook is damaged. Open it, and save it again as .xlsx or CSV.") from error


def _from_sheet(sheet: Any, archive: zipfile.ZipFile) -> Table:
    from openpyxl.utils import column_index_from_string

    sheet.reset_dimensions()  # Some programs write a wrong size, which would drop rows.
    rows = {}
    area = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # A few bytes can name a far-off cell, and openpyxl fills in everything before it.
        area += len(cells) or 1
        if area > MAX_CELLS:
            raise RosterError(f"The sheet '{sheet.title}' spans over {MAX_CELLS:,} cells. Save it as CSV.")
        texts = [_cell_text(cell) for cell in cells[:MAX_COLUMNS]]
        if any(map(str.strip, texts)):
            rows[number] = texts

    # A team's name is often merged down over its members' rows, and stored only in the first.
    for letters, top, bottom in _MERGED.findall(archive.read(sheet._worksheet_path)):
        column, first = column_index_from_string(letters.decode()) - 1, int(top)
        if column < len(rows.get(first, [])):
            for number in range(first + 1, min(int(bottom), first + _MAX_MERGED_ROWS) + 1):
                if below := rows.get(number):
                    below.extend([""] * (column + 1 - len(below)))
                    below[column] = rows[first][column]
    return Table(rows, sheet=sheet.title)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0{2,30}", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # A student id shown with its leading zeros.
    return "" if value is None else str(value)
