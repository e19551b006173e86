"""Get rows of text out of a workbook, or out of delimited text."""

import contextlib
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from accounts.formats.formula_guard import unguard
from accounts.formats.roster.errors import RosterError

MAX_UNPACKED_BYTES = 40_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 200
MAX_CELLS = 3_000_000
MAX_SHEETS = 50
_SEPARATORS = ",;\t|"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,2})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_MAX_MERGED_ROWS = 100
_HIDDEN_ROW = re.compile(rb'<row r="(\d{1,7})"[^<>]{0,300}? hidden="(?:1|true)"')
_MAILBOX_END = re.compile(r"(?<=>)\s*[,;]")
# The gap between columns that a terminal printed. The widest name is only one space from its address.
_GAP = re.compile(r"\s{2,}|\s(?=[^\s@<，、；]++@)|[，、；]")
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/")


@dataclass(frozen=True)
class Table:
    rows: dict[int, list[str]]
    """By the number that a spreadsheet shows. Blank rows are left out."""
    sheet: str = ""
    separator: str = ""
    hidden_rows: tuple[int, ...] = ()


def _check_length(rows: dict[int, list[str]]) -> None:
    if len(rows) > MAX_ROWS:
        raise RosterError(f"The roster has more than the limit of {MAX_ROWS:,} rows.")


def _numbered(lines: Iterable[str], split: Callable[[str], list[str]]) -> dict[int, list[str]]:
    rows = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            rows[number] = split(line)
            _check_length(rows)
    return rows


def from_text(text: str) -> list[Table]:
    """Return one reading for each separator that the text may use."""
    text = text.replace("\0", "").rstrip("\x1a")
    declared = re.match(r'"?sep=([^\r\n])"?[,;\t]*[\r\n]', text, re.IGNORECASE)
    separators = declared[1] if declared and declared[1] != '"' else _SEPARATORS
    used = [separator for separator in separators if separator in text] or [","]
    tables, failure, guarded = [], "", "'" in text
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
                    rows[number] = list(map(unguard, cells)) if guarded else cells
                    _check_length(rows)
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


def from_loose_text(text: str, first_reading: Table) -> list[Table]:
    """Return the readings of text that no usual separator divides into columns."""
    mailboxes = _MAILBOX_END.split(text)
    if len(mailboxes) > 1 and all(re.fullmatch(r"[^<>]*<[^<>]*>\s*|\s*", each) for each in mailboxes):
        return [Table(_numbered(mailboxes, lambda each: [each]))]
    lined_up = _numbered(text.splitlines(), lambda line: _GAP.split(line.strip(), maxsplit=MAX_COLUMNS))
    readings = [Table(lined_up, separator=" ")]
    if all(not any(cells[1:]) for cells in first_reading.rows.values()):
        # A spreadsheet that expected another separator puts each line in one cell, and saves it in quotes.
        last = max(first_reading.rows, default=0)
        readings += from_text("\n".join(first_reading.rows.get(n, [""])[0] for n in range(1, last + 1)))
    return readings


def from_workbook(raw: bytes) -> list[Table]:
    """Return the visible sheets."""
    warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles, which aren't read.
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise RosterError(
                    f"The workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV."
                )
            if not any(name.endswith("workbook.xml") for name in archive.namelist()):
                raise RosterError("This is not an Excel workbook. Save the roster as .xlsx or CSV.")
            book, paths = _load_repairing(raw, archive)
            if len(book.worksheets) > MAX_SHEETS:
                raise RosterError(f"The workbook has over {MAX_SHEETS} sheets. Save the roster's as CSV.")
            tables, cells_left = [], MAX_CELLS
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    table, area = _from_sheet(sheet, archive.read(paths[sheet.title]), cells_left)
                    tables.append(table)
                    cells_left -= area
            return tables
    except RosterError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib and the XML parser raise.
        raise RosterError("The workbook is damaged. Open it, and save it again as .xlsx or CSV.") from error


def _load(file: io.BytesIO) -> tuple[Any, dict[str, str]]:
    """Return the workbook, and the path of each sheet's XML by the sheet's title."""
    from openpyxl.reader.excel import ExcelReader  # It is slow to load, and most rosters are text.

    reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.read()
    return reader.wb, {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}


def _load_repairing(raw: bytes, archive: zipfile.ZipFile) -> tuple[Any, dict[str, str]]:
    with contextlib.suppress(TypeError, ValueError):
        book, paths = _load(io.BytesIO(raw))
        if book.worksheets:
            return book, paths
    # openpyxl knows neither Excel's "Strict" format nor the empty fills that some exporters write.
    repaired = io.BytesIO()
    with zipfile.ZipFile(repaired, "w") as copy:
        for name in set(archive.namelist()):
            part = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", archive.read(name))
            copy.writestr(name, re.sub(rb"<fill ?/>", b"<fill><patternFill/></fill>", part))
    return _load(repaired)


def _from_sheet(sheet: Any, markup: bytes, cells_left: int) -> tuple[Table, int]:
    """Return the sheet's table, and how many cells it spans. `markup` is the sheet's XML."""
    from openpyxl.utils import column_index_from_string

    sheet.reset_dimensions()  # Some programs write a wrong size, which would drop rows.
    rows = {}
    area = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # A few bytes can name a far-off cell, and openpyxl fills in everything before it.
        area += len(cells) or 1
        if area > cells_left:
            raise RosterError(
                f"With '{sheet.title}', the workbook spans over {MAX_CELLS:,} cells. Save it as CSV."
            )
        texts = [_cell_text(cell) for cell in cells[:MAX_COLUMNS]]
        if any(map(str.strip, texts)):
            rows[number] = texts
            _check_length(rows)

    # A team's name is often merged down over its members' rows, and stored only in the first.
    # In read-only mode, which bounds the memory, openpyxl reports neither merged cells nor hidden rows.
    for letters, top, bottom in _MERGED.findall(markup):
        column, first = column_index_from_string(letters.decode()) - 1, int(top)
        if column < len(rows.get(first, [])):
            for number in range(first + 1, min(int(bottom), first + _MAX_MERGED_ROWS) + 1):
                if below := rows.get(number):
                    below.extend([""] * (column + 1 - len(below)))
                    below[column] = rows[first][column]
    hidden = tuple(number for number in map(int, _HIDDEN_ROW.findall(markup)) if number in rows)
    return Table(rows, sheet=sheet.title, hidden_rows=hidden), area


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0{2,30}", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # A student id shown with its leading zeros.
    if isinstance(value, str) and value.startswith("'") and cell.number_format != "@":
        return unguard(value)  # It was CSV once. The portal's own workbooks have text cells, and no guard.
    return "" if value is None else str(value)
