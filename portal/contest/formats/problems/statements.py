"""A problem's statement: Markdown with formulas, which become MathML, and with the package's images."""

import functools
import posixpath
import re
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from math_core import LatexError, LatexToMathML
from mdit_py_plugins.dollarmath import dollarmath_plugin

from accounts.formats import typed_text

IMAGE_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
# The converter recurses in native code, so a formula nested many thousands deep would end the process.
MAX_FORMULA_CHARACTERS = 2000

MATHML_TAGS = {
    *("math", "menclose", "mfrac", "mi", "mmultiscripts", "mn", "mo", "mover", "mpadded", "mphantom"),
    *("mprescripts", "mroot", "mrow", "mspace", "msqrt", "mstyle", "msub", "msubsup", "msup", "mtable"),
    *("mtd", "mtext", "mtr", "munder", "munderover"),
}
MATHML_ATTRIBUTES = {
    *("accent", "accentunder", "columnspan", "depth", "display", "displaystyle", "form", "height", "largeop"),
    *("linethickness", "lspace", "mathvariant", "maxsize", "minsize", "movablelimits", "notation", "rspace"),
    *("scriptlevel", "stretchy", "symmetric", "voffset", "width"),
}
# Pages allow no inline styles, so those that lay out a table's cells become classes of problem.css.
CELL_CLASSES = {
    "text-align: left": "left",
    "text-align: right": "right",
    "padding-left: 0": "tight-left",
    "padding-right: 0": "tight-right",
    "padding-left:1em": "apart",
    "border-top": "line-above",
    "border-left": "line-left",
    "border-right": "line-right",
}
_CELL_STYLE = re.compile(r'<mtd style="([^"]*)"')
_DEFINITION = re.compile(r"\\(?:[egx]?def|(?:future)?let|[a-z]*command|Declare[A-Za-z]*)(?![A-Za-z])")
_BEFORE_CODE = re.compile(r"\$[^$`]*`")


def to_html(text: str, addresses: Mapping[str, str]) -> str:
    """Render safe HTML. `addresses` has each image's URL; any other image is replaced by its description."""
    reader = _reader()
    tokens = reader.parse(text)
    for image in _of_type(tokens, "image"):
        if address := addresses.get(_path(image)):
            image.attrs["src"] = address
        else:
            image.type, image.children = "text", None
    return nh3.clean(
        reader.renderer.render(tokens, reader.options, {}),
        tags=nh3.ALLOWED_TAGS | MATHML_TAGS,
        attributes=nh3.ALLOWED_ATTRIBUTES | dict.fromkeys(MATHML_TAGS, MATHML_ATTRIBUTES),
        allowed_classes={"mtd": set(CELL_CLASSES.values())},
    )


def image_paths(text: str) -> list[str]:
    """What the statement shows as images, relative to its own folder. They needn't exist."""
    return list(dict.fromkeys(map(_path, _of_type(_reader().parse(text), "image"))))


def image_type(path: str) -> str | None:
    return IMAGE_TYPES.get(posixpath.splitext(path)[1].lower())


def unreadable_formulas(text: str) -> Iterator[str]:
    """A sentence about each formula that `to_html` leaves as it was typed."""
    for formula in _of_type(_reader().parse(text), "math_inline", "math_inline_double", "math_block"):
        try:
            _mathml(formula.content.strip(), is_display=formula.markup == "$$")
        except LatexError as error:
            start, reason = " ".join(formula.content.split())[:60], re.sub(r"^\d+: ", "", str(error))
            yield f"The formula {formula.markup}{start}{formula.markup} is shown as typed. {reason}"


@functools.cache
def _reader() -> MarkdownIt:
    reader = typed_text.markdown_reader(is_message=False)
    # As in Pandoc, "$5 and $6" is no formula: none ends after a space or before a digit.
    dollarmath_plugin(
        reader,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        allow_blank_lines=False,
        double_inline=True,
    )
    reader.inline.ruler.before("math_inline", "dollar_before_code", _dollar_before_code)
    for kind in ("math_inline", "math_inline_double", "math_block"):
        reader.add_render_rule(kind, _render_formula)
    return reader


def _dollar_before_code(state: StateInline, silent: bool) -> bool:
    """Keep a price from starting a formula that would end at a dollar sign inside code."""
    if not _BEFORE_CODE.match(state.src, state.pos, state.posMax):
        return False
    state.pos += 1
    if not silent:
        state.pending += "$"
    return True


def _render_formula(renderer: object, tokens: list[Token], index: int, *_: Any) -> str:
    formula = tokens[index]
    try:
        return _mathml(formula.content.strip(), is_display=formula.markup == "$$")
    except LatexError:
        typed = escape(formula.markup + formula.content + formula.markup)
        return f"<p>{typed}</p>" if formula.block else typed


def _mathml(latex: str, *, is_display: bool) -> str:
    if len(latex) > MAX_FORMULA_CHARACTERS:
        raise LatexError(f"It is longer than the limit of {MAX_FORMULA_CHARACTERS:,} characters.")
    if found := _DEFINITION.search(latex):  # With macros, a short formula could expand to any depth.
        raise LatexError(f"A formula can't define commands, as {found[0]} does.")
    converter = LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)
    return _CELL_STYLE.sub(_cell_classes, converter.convert_with_local_state(latex, displaystyle=is_display))


def _cell_classes(found: re.Match[str]) -> str:
    names = " ".join(name for style, name in CELL_CLASSES.items() if style in found[1])
    return f'<mtd class="{names}"'


def _of_type(tokens: list[Token], *types: str) -> Iterator[Token]:
    return (token for block in tokens for token in [block, *(block.children or ())] if token.type in types)


def _path(image: Token) -> str:
    source = unquote(str(image.attrs["src"]))
    return source if "://" in source else posixpath.normpath(source)
