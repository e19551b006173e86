"""Names that a reader can't tell apart, by Unicode's confusables (UTS #39)."""

import functools
import stringprep
import unicodedata

_BLANKS = ("HANGUL FILLER", "CHOSEONG FILLER", "JUNGSEONG FILLER", "PATTERN BLANK")


def fold(name: str) -> str:
    """Spellings that differ only in case or width are the same name."""
    return unicodedata.normalize("NFKC", name).casefold()


@functools.lru_cache(maxsize=16_384)  # Each new team is compared with all teams of its event.
def looks(name: str) -> frozenset[tuple[str, str]]:
    """Return a name's visual forms. Two names look alike if they share a form.

    Letter cases are compared separately: `I` looks like `l` and folds to `i`, yet Mali is not like Mail.
    """
    plain = unicodedata.normalize("NFKC", name)
    return frozenset(
        {
            ("folded", fold(name)),
            ("written", _skeleton("".join(map(_shape, name)))),
            ("written", _skeleton(plain)),
            ("capitals", _skeleton(plain.upper())),
        }
    )


def _skeleton(name: str) -> str:
    for _ in range(2):  # A shape may be made of several characters, each with a shape of its own.
        name = "".join(map(_shape, unicodedata.normalize("NFD", name)))
    return " ".join(unicodedata.normalize("NFD", name).split())


@functools.lru_cache(maxsize=16_384)
def _shape(character: str) -> str:
    from confusable_homoglyphs.confusables import confusables_data  # It is slow to load.

    title = unicodedata.name(character, "")
    if title.endswith(_BLANKS):
        return " "
    if (
        unicodedata.category(character) == "Cf"
        or stringprep.in_table_b1(character)
        or "VARIATION SELECTOR" in title
    ):
        return ""

    def partners(text: str) -> list[str]:
        # The library keeps right-to-left characters between left-to-right marks.
        found = confusables_data.get(text) or confusables_data.get(f"\u200e{text}\u200e", [])
        return [each["c"].strip("\u200e") for each in found]

    # The data pairs each character with its prototype, so the prototype is the one with the most partners.
    group = [character, *partners(character)]
    return max(group, key=lambda each: (len(partners(each)), len(each), each.isascii(), each))
