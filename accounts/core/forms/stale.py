"""A form that edits shared values sends digests of what it showed, so that it undoes no later change.

A request without the digests, such as a script's, is saved without this check.
"""

from typing import Any

from django import forms
from django.forms.utils import ErrorDict
from django.http import HttpRequest, QueryDict
from django.utils.crypto import salted_hmac
from django.utils.html import format_html

FIELD = "seen"
WHOLE = f"whole-{FIELD}"


class SharedForm(forms.BaseForm):
    """Mix this into a form whose `initial` is what is stored, also when it is bound.

    A field that only someone else has changed keeps their value. If both changed it, it is refused once.
    """

    _errors: ErrorDict | None

    @property
    def seen(self) -> str:
        """The hidden field. `{{ form }}` includes it."""
        digests = (f"{each.name}:{_digest(_stored(each))}" for each in self._edited())
        return _hidden(self.add_prefix(FIELD), " ".join(digests))

    @property
    def errors(self) -> ErrorDict:
        if self._errors is None and self.is_bound:
            clashes = self._merge()
            self.full_clean()
            for each in clashes:
                self.add_error(each.name, warning("this", _display_value(each)))
        return super().errors

    def _edited(self) -> list[forms.BoundField]:
        return [each for each in self if not (each.field.disabled or each.field.widget.needs_multipart_form)]

    def _merge(self) -> list[forms.BoundField]:
        """Take others' changes into the data, and return the fields where they clash with the sender's."""
        if not isinstance(self.data, QueryDict):
            return []
        self.data, clashes = self.data.copy(), []
        shown = dict(pair.partition(":")[::2] for pair in self.data.get(self.add_prefix(FIELD), "").split())
        for each in self._edited():
            stored, sent = _stored(each), _texts(each, each.data)
            if shown.get(each.name) in (None, _digest(stored)) or sent == stored:
                continue
            if shown[each.name] == _digest(sent):
                self.data.setlist(each.html_name, stored or ([] if _is_ticked(each) else [""]))
            else:
                clashes.append(each)
        return clashes


def seen(state: object, unless_sent_in: HttpRequest | None = None) -> str:
    """The hidden field of a form that depends on `state` as a whole, whose repr() must be stable.

    A form that is refused for another reason keeps the field that it was sent with.
    """
    return _hidden(WHOLE, (unless_sent_in and unless_sent_in.POST.get(WHOLE)) or _digest(state))


def is_stale(request: HttpRequest, state: object) -> bool:
    """Whether the form was drawn with `seen` of another state."""
    return request.POST.get(WHOLE, "") not in ("", _digest(state))


def hidden_fields(request: HttpRequest) -> list[str]:
    """The names of this module's hidden fields that the request has."""
    return [name for name in request.POST if name.rpartition("-")[2] == FIELD]


def warning(what: str, theirs: str) -> str:
    change = f"changed {what} to “{theirs}”" if theirs else f"emptied {what}"
    return f"Nothing was saved: someone {change} after you opened the page. Send yours again to replace that."


def _hidden(name: str, value: str) -> str:
    return format_html('<input type="hidden" name="{}" value="{}">', name, value)


def _digest(state: object) -> str:
    return salted_hmac(FIELD, ascii(state), algorithm="sha256").hexdigest()[:12]


def _is_ticked(field: forms.BoundField) -> bool:
    return isinstance(field.field.widget, forms.CheckboxInput | forms.RadioSelect | forms.SelectMultiple)


def _stored(field: forms.BoundField) -> list[str]:
    return _texts(field, field.field.prepare_value(field.initial))


def _texts(field: forms.BoundField, value: Any) -> list[str]:
    """A value as a browser sends it."""
    if isinstance(field.field.widget, forms.CheckboxInput):
        return ["on"] if value else []
    drawn = field.field.widget.format_value(value)
    texts = (
        "\n".join(text.splitlines()).strip() for text in (drawn if isinstance(drawn, list) else [drawn or ""])
    )
    return sorted(filter(None, texts))


def _display_value(field: forms.BoundField) -> str:
    if isinstance(field.field.widget, forms.CheckboxInput):
        return "ticked" if field.initial else ""
    labels = {str(key): str(label) for key, label in getattr(field.field, "choices", [])}
    return ", ".join(labels.get(text, text) for text in _stored(field))
