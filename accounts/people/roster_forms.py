"""A roster file, and the organiser's choices of how to read it."""

import contextlib
from collections.abc import Mapping
from functools import partial
from typing import Any

from django import forms

from accounts.core.forms import text_uploads
from accounts.core.forms.fields import LineField
from accounts.formats import decoding
from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.reader import MAX_BYTES, read_roster
from accounts.formats.roster.records import IncompleteRoster, Roster


class RosterForm(forms.Form):
    """A file that other choices could make usable is valid, so that the preview can offer them."""

    roster = text_uploads.CarriedFileField(help_text="An .xlsx workbook, CSV or TSV, up to 5 MB.")
    mail_domain = LineField(
        required=False, help_text="If the roster has user names in place of addresses: such as example.edu."
    )
    sheet = LineField(required=False, help_text="If several sheets list people.")
    encoding = text_uploads.EncodingField(shown=True)

    def __init__(
        self,
        *args: Any,
        columns: Mapping[str, str] | None = None,
        shown_in: str = decoding.FIRST_CHOICE,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.columns, self.shown_in = columns or {}, shown_in
        self.content, self.read = b"", Roster()
        self.why_incomplete = ""
        """Why nobody can be imported as things are."""
        self.why_undecodable = ""
        """Why the file needs its encoding named. Meanwhile it is read in `shown_in`."""

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        data = self.cleaned_data
        self.content = data["roster"].read(MAX_BYTES + 1)
        options = {
            "sheet": data["sheet"] or None,
            "columns": self.columns,
            "mail_domain": data["mail_domain"],
        }
        read = partial(read_roster, self.content, **options)
        try:
            self.read = read(encoding=data["encoding"])
        except decoding.Undecodable as error:
            self.why_undecodable = str(error)
            if not data["encoding"]:
                with contextlib.suppress(decoding.Undecodable, RosterError):
                    self.read = read(encoding=self.shown_in)
        except IncompleteRoster as error:
            self.read, self.why_incomplete = error.roster, str(error)
        except RosterError as error:
            self.add_error("roster", str(error))
        return data
