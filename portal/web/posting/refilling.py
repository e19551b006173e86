"""Puts what was typed back into a form on one of the portal's own pages."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from accounts.core.forms import stale

Typed = dict[str, list[str]]
NOT_TYPED = ("hidden", "password", "file", "submit")


@dataclass(eq=False)
class _Element:
    tag: str
    attributes: dict[str, str | None]
    start: int
    end: int
    """The offset at which the opening tag ends or, for a text area, its text."""
    around: list["_Element"] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        return self.attributes.get(name) or ""

    def opening(self, **changes: str | bool) -> str:
        """The opening tag with these changes, marked so that portal.js knows that its value is unsaved."""
        wanted = self.attributes | changes | {"data-kept": True}
        attributes = (
            f' {name}="{escape(value)}"' if isinstance(value, str) else f" {name}"
            for name, value in wanted.items()
            if value is not False
        )
        return f"<{self.tag}{''.join(attributes)}>"


class _Page(HTMLParser):
    CONTAINERS = ("form", "details", "select", "textarea")

    def __init__(self, html: str) -> None:
        super().__init__()
        self.elements: list[_Element] = []
        self._open: list[_Element] = []
        self._lines = [0, *itertools.accumulate(len(line) + 1 for line in html.split("\n"))]
        self.feed(html)

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        if tag in (*self.CONTAINERS, "input", "button", "option"):
            end = self._here() + len(self.get_starttag_text() or "")
            self.elements.append(_Element(tag, dict(attributes), self._here(), end, self._open[:]))
            if tag in self.CONTAINERS:
                self._open.append(self.elements[-1])

    def handle_endtag(self, tag: str) -> None:
        if self._open and self._open[-1].tag == tag:
            closed = self._open.pop()
            if tag == "textarea":
                closed.end = self._here()

    def controls(self, form: _Element) -> list[_Element]:
        return [
            each
            for each in self.elements
            if form in each.around or (form["id"] and each["form"] == form["id"])
        ]

    def _here(self) -> int:
        line, column = self.getpos()
        return self._lines[line - 1] + column


def refill(html: str, path: str, action: str, typed: Typed, hidden: list[str]) -> str:
    """`html` is the page at `path`. Of its forms that go to `action`, the one most like `typed` is filled.

    Of that form's hidden fields, only those named in `hidden` are put back.
    """
    page = _Page(html)
    candidates = [
        page.controls(form)
        for form in page.elements
        if form.tag == "form" and unquote(urlsplit(urljoin(path, form["action"])).path) == action
    ]
    controls = max(candidates, key=lambda each: _likeness(each, typed), default=[])
    return _edited(html, _edits(controls, typed, hidden))


def _likeness(controls: list[_Element], typed: Typed) -> int:
    """A page's forms may have fields of one name, and differ only in their buttons or hidden values."""
    return sum(
        each["value"] in typed[each["name"]] if each.tag == "button" or each["type"] == "hidden" else 1
        for each in controls
        if each["name"] in typed and each["name"] != stale.WHOLE
    )


def _edits(controls: list[_Element], typed: Typed, hidden: list[str]) -> Iterator[tuple[_Element, str]]:
    for control in controls:
        if control["type"] in NOT_TYPED and control["name"] not in hidden:
            continue
        if filled := _filled(control, typed):
            yield control, filled
            yield from ((each, each.opening(open=True)) for each in control.around if each.tag == "details")


def _filled(control: _Element, typed: Typed) -> str:
    values = typed.get(control["name"], [])
    if control.tag == "option":
        return control.opening(selected=control["value"] in typed.get(control.around[-1]["name"], []))
    if control["type"] in ("checkbox", "radio"):
        return control.opening(checked=control.attributes.get("value", "on") in values)
    if control.tag == "textarea" and values:
        return f"{control.opening()}\n{escape(values[0])}"  # Browsers drop a first line break.
    if control.tag == "input" and values:
        return control.opening(value=values[0])
    return ""


def _edited(html: str, edits: Iterator[tuple[_Element, str]]) -> str:
    pieces, done = [], 0
    for start, end, text in sorted({(element.start, element.end, text) for element, text in edits}):
        pieces += [html[done:start], text]
        done = end
    return "".join([*pieces, html[done:]])
