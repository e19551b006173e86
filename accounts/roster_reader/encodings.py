"""Work out the encoding of a list of names.

Excel's plain "CSV" is in the computer's legacy code page. General detectors need running text and misread
a few names among ASCII addresses, so each reading is scored here by how much it looks like names.
"""

import re
import statistics
from dataclasses import dataclass

from accounts.credentials.text import unicode_encoding
from accounts.roster_reader import headings
from accounts.roster_reader.errors import RosterError

SAVE_AS_UTF8 = "Save the file as 'CSV UTF-8' or as .xlsx."

_PLAUSIBLE = 0.7
_CLEAR_LEAD = 0.1
_SAMPLE_WORDS = 400

# Where readings in Latin letters are equally good, cp1252 is far likelier than the others.
_LATIN = ("cp1252", "cp1250", "cp1254", "mac-roman", "cp850", "cp1257")
_ALPHABETS = [
    *("äöüßé", "àâæçéèêëîïôœùûüÿ", "áéíóúüñ", "áâãàçéêíóôõú", "àèéìòù", "åäöéš", "æøåé", "áðéíóúýþæö"),
    *("áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "ąćęłńóśźż", "áéíóöőúüű", "ăâîşţ", "čćđšž", "çğıi̇öşüâ"),
    *("āčēģīķļņšūž", "ąčęėįšųūž"),
]
# How one code page's letters look in another: Yılmaz as Yýlmaz, Němec as Nìmec, Jörg as Jšrg.
_ODD_SPELLING = re.compile(
    r"[ðþÿ]|ý.|[ìòù].|õ(?!e)|^[œè]|è[aeiou]|ñ(?![aeiouáéíó])|iæ$|(?<![aeiouyáí])[šžź](?![aeiouyáíétkň])"
)
_OTHER_ALPHABETS = {"cp1251": "[а-яёіїєґўђјљњћџ]+", "cp1253": "[α-ω]*[άέήίόύώ][α-ωϊϋ]*"}
# The range that holds an encoding's everyday characters, and those that most often start a name.
_EAST_ASIAN = {
    "cp932": (
        b"\x88\x9f",
        b"\x98\x72",
        "佐鈴高田伊渡山中小加吉松井木林斎清森池橋阿石前藤後岡長村近坂遠青福太西大",
    ),
    "euc-jp": (
        b"\xb0\xa1",
        b"\xcf\xd3",
        "佐鈴高田伊渡山中小加吉松井木林斎清森池橋阿石前藤後岡長村近坂遠青福太西大",
    ),
    "gb18030": (
        b"\xb0\xa1",
        b"\xd7\xf9",
        "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董",
    ),
    "cp949": (b"\xb0\xa1", b"\xc8\xfe", "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남"),
    "cp950": (b"\xa4\x40", b"\xc6\x7e", "陳林黃張李王吳劉蔡楊許鄭謝洪郭邱曾廖賴徐周葉蘇莊呂江何蕭羅高"),
}
_WORD = re.compile(r"[A-Za-z\x80-\U0010ffff]+")
_PUNCTUATION = re.compile("[\u00a0\u3000‘’“”„–—«»・、。，（）：]")


@dataclass(frozen=True)
class Decoded:
    text: str
    guess: str | None = None
    """The encoding, where the file didn't settle it."""
    rivals: tuple[str, ...] = ()
    certain: bool = True


def decode(raw: bytes, encoding: str | None) -> Decoded:
    if not encoding and b"\x1b$B" in raw:
        encoding = "iso2022_jp_ext"  # Japanese mail's encoding, whose bytes are all ASCII.
    if known := encoding or unicode_encoding(raw) or ("utf-8" if raw.startswith(b"\xef\xbb\xbf") else None):
        try:
            return Decoded(raw.decode(known).replace("\ufeff", ""))
        except LookupError:
            raise RosterError("The encoding that was asked for is not a known one.") from None
        except ValueError:
            raise RosterError(f"The file is cut short, or not all in {known}. {SAVE_AS_UTF8}") from None

    texts = {name: _try(raw, name) for name in (*_LATIN, *_EAST_ASIAN, *_OTHER_ALPHABETS)}
    scores = {name: _score(text, name) for name, text in texts.items() if text}
    latin = max((name for name in _LATIN if name in scores), key=scores.__getitem__)
    ranked = sorted([latin, *(name for name in scores if name not in _LATIN)], key=lambda name: -scores[name])
    best = ranked[0]
    close = (name for name in ranked[1:] if scores[best] - scores[name] < _CLEAR_LEAD)
    tied = [name for name in _LATIN[:-1] if best in _LATIN[1:] and scores.get(name) == scores[best]]
    if best == "cp1257" and texts["cp1252"]:
        tied.append("cp1252")  # Icelandic names can pass for Baltic ones.
    rivals = tuple(name for name in dict.fromkeys([*close, *tied]) if texts[name] != texts[best])
    return Decoded(texts[best], best, rivals, certain=scores[best] >= _PLAUSIBLE and not rivals)


def _try(raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError:
        return ""


def _score(text: str, encoding: str) -> float:
    lines = [line for line in text.splitlines() if not line.isascii()][:_SAMPLE_WORDS]
    sample = _PUNCTUATION.sub(" ", "\n".join(lines))
    words = list(dict.fromkeys(word[:40] for word in _WORD.findall(sample) if not word.isascii()))
    if not words:
        # In any other encoding, stray punctuation is more likely part of a letter.
        return 1.0 if encoding == "cp1252" else 0.0
    return statistics.fmean(_word_score(word, encoding) for word in words[:_SAMPLE_WORDS])


def _word_score(word: str, encoding: str) -> float:
    if len(word) > 1 and headings.is_known(word):
        return 2.0
    if encoding in _EAST_ASIAN:
        first, last, surnames = _EAST_ASIAN[encoding]
        if re.search("[A-Za-z]", word):
            return 0.2
        kana = "[ぁ-ヿ々]" if encoding in ("cp932", "euc-jp") else "$^"
        codes = ((letter, letter.encode(encoding, errors="replace")) for letter in word)
        common = statistics.fmean(
            1.0 if re.match(kana, letter) or (len(code) == 2 and first <= code <= last) else 0.3
            for letter, code in codes
        )
        return 0.9 * common + 0.5 * (word[0] in surnames)
    if not word.isalpha() or not (word[1:] == word[1:].lower() or word.isupper()):
        return 0.0
    if encoding in _OTHER_ALPHABETS:
        if not re.fullmatch(_OTHER_ALPHABETS[encoding], word.lower()):
            return 0.0
        return 1.1 if word.istitle() else 0.5
    accented = [letter for letter in word.lower() if not letter.isascii()]
    if len(accented) == len(word) or re.search("[^A-Za-z]{4}", word):
        return 0.3
    if not any(set(accented) <= set(alphabet) for alphabet in _ALPHABETS):
        return 0.75
    return 0.85 if _ODD_SPELLING.search(word.lower()) else 1.0
