"""Unix account names for people, whatever script they write their name in."""

import itertools
import re
import unicodedata
from collections.abc import Callable

from anyascii import anyascii

MAX_STEM_LENGTH = 16
FALLBACK_STEM = "user"

_TITLES = {"dr", "prof", "professor", "mr", "mrs", "ms", "miss", "mx", "jr", "sr", "ii", "iii", "phd"}
# These transliterate badly: Han characters read differently in each language, and the others omit vowels.
_UNTRANSLITERABLE = ("CJK", "ARABIC", "HEBREW", "SYRIAC")


def account_stem(name: str, email: str) -> str:
    """Return 1 to 16 characters of [a-z0-9], starting with a letter, by which people will know this person.

    The stem is not unique and may spell a system account: the caller adds a prefix, and a number if needed.
    """
    from_name = _shorten(_words(name))
    from_email = _shorten(_words(re.split("[@+]", email)[0]))
    is_untransliterable = any(unicodedata.name(letter, "").startswith(_UNTRANSLITERABLE) for letter in name)
    # People who write such a name have usually chosen its Latin spelling in their address.
    choices = [from_email, from_name] if is_untransliterable else [from_name, from_email]
    readable = (choice for choice in choices if re.search("[a-z]{2}", choice))
    return next(readable, from_name or from_email or FALLBACK_STEM)


def _words(text: str) -> list[str]:
    """Transliterate letters and digits only, since symbols would be spelled out (a smiley as 'smile')."""
    text = re.sub("['’ʼ]", "", unicodedata.normalize("NFKC", text))
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    words = [re.sub("[^a-z0-9]", "", anyascii(word).lower()) for word in kept.split()]
    words = [word for word in words if word]
    return [word for word in words if word not in _TITLES] or words


def _shorten(words: list[str]) -> str:
    while words and words[0].isdigit():
        words = words[1:]
    if not words:
        return ""
    first, last = words[0].lstrip("0123456789"), words[-1] if len(words) > 1 else ""
    for stem in ("".join([first, *words[1:]]), first + last):
        if len(stem) <= MAX_STEM_LENGTH:
            return stem
    return (first[0] + last if last else first)[:MAX_STEM_LENGTH]


def first_free(wanted: str, numbered: str, is_taken: Callable[[str], bool]) -> str:
    """`wanted`, or else the first of `numbered.format(wanted, 2)`, and so on, that isn't taken."""
    candidates = itertools.chain([wanted], (numbered.format(wanted, n) for n in itertools.count(2)))
    return next(name for name in candidates if not is_taken(name))
