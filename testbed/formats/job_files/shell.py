"""As much of the shell's language as it takes to list a script's commands. Nothing is ever run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from testbed.formats.job_files.records import MAX_VALUE, JobFileError, check_length

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?)=(.*)", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<blank>(?:[^\S\n]|\\\n)+|#.*)|(?P<redirection>[0-9]?(?:<<<|<<-?|[<>]&|>>|[<>](?!\())|&>>?)"
    r"|(?P<end>&&|\|[|&]?|[;&()\n])"
)
_SIGN = re.compile(r"\\.|[$<>=]\(|\$\{|['\"`()}\s;&|<>]", re.DOTALL)
_PIECE = re.compile(
    r"\\(?P<escaped>.)|\$(?P<name>[A-Za-z_]\w*|[0-9@*#?$!])"
    r"|\$\{(?P<braced>\w+)(?::?-(?P<default>[^$`{}'\"\\]*))?\}|(?P<other>\$[({\[']|`)|[^\\$`'\"]+|.",
    re.DOTALL | re.ASCII,
)
_QUOTED = re.compile(r"""('[^']*+')|\\.|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_CONTINUATION = re.compile(r"\\\n|(\\.)")
_BLOCKS = {"if": "if", "case": "case"} | dict.fromkeys(("for", "foreach", "while", "until"), "loop")
_BLOCK_ENDS = ("fi", "endif", "esac", "done", "end", "}")
# PBS lists a node once for each process.
_COUNTS_PROCESSES = re.compile(
    r"""(?:\$\(|`) ?(?:cat "?\$\{?PBS_NODEFILE\}?"? ?\| ?wc -l|wc -l <? ?"?\$\{?PBS_NODEFILE\}?"?"""
    r"""(?: ?\| ?awk '\{ ?print \$1 ?\}')?) ?[)`]"""
)
_SET_FOR_A_JOB = re.compile("SLURM_(?!CPUS_PER_TASK)|PBS_|HOME$|USER$|PWD$|TMPDIR$|SCRATCH$")


@dataclass(frozen=True)
class Word:
    text: str
    unknown: str = ""
    """A part, such as `$HOME`, whose value the script doesn't give. `text` then has it unexpanded."""


@dataclass
class Command:
    line: int
    after: str = ""
    """The sign that joins it to the command before, such as `&&`."""
    inside: str = ""
    """The kind of block that encloses it: if, case, loop, function or none."""
    words: list[str] = field(default_factory=list)
    """The words as written, before expansion."""
    redirections: list[tuple[str, str]] = field(default_factory=list)


def commands(text: str) -> Iterator[Command]:
    blocks: list[str] = []
    is_function = False
    for count, (command, end) in enumerate(_simple_commands(text)):
        check_length(count)
        words = command.words
        if words[0] == "function" or (end == "(" and len(words) == 1 and words[0] not in ("time", *_BLOCKS)):
            is_function, words = True, words[2:]
        while words and words[0] in ("{", "!", "then", "do", "else", "elif", *_BLOCKS, *_BLOCK_ENDS):
            keyword, *words = words
            if keyword in _BLOCK_ENDS:
                del blocks[-1:]
            elif keyword == "{":
                blocks.append("function" if is_function else "".join(blocks[-1:]))
                is_function = False
            elif keyword in _BLOCKS:
                blocks.append(_BLOCKS[keyword])
                if keyword in ("for", "foreach", "case"):  # What follows is no command, but sets a variable.
                    words = [f"{words[0]}="] if words and keyword != "case" else []
        command.words, command.inside = words, "".join(blocks[-1:])
        if words and not (end == ")" and command.inside == "case"):
            yield command


def expand(written: str, variables: Mapping[str, Word]) -> list[Word]:
    """What the shell makes of a word: none, one or several."""
    words: list[list[str]] = [[]]
    unknown = ""
    for text, splits, lacking in _pieces(written, variables):
        if splits and not lacking:
            first, *others = ([part] if part else [] for part in re.split(r"\s+", text))
            words[-1] += first
            words += others
        else:
            words[-1].append(text)
        unknown = unknown or lacking
    bare = re.sub(r"\$\{[^}]*+\}", "", _QUOTED.sub("", written))
    if not unknown and re.search(r"^~|[*?]|\[[^\[\]]++\]|\{[^{},.]*+(?:,|\.\.)|^[<>]\(", bare):
        unknown = written
    return [Word("".join(parts), unknown) for parts in words if parts]


def assigned(written: str, variables: Mapping[str, Word]) -> Word:
    """The value after `NAME=`, which is neither split nor matched against files."""
    pieces = list(_pieces(written, variables))
    unknown = [lacking for _, _, lacking in pieces if lacking] + re.findall(r"^[~(].*", written)
    return Word("".join(text for text, _, _ in pieces), unknown[0] if unknown else "")


def _pieces(written: str, variables: Mapping[str, Word]) -> Iterator[tuple[str, bool, str]]:
    """Yield each piece's text, whether it is split at blanks, and the part of it that is unknown."""
    written = _QUOTED.sub(lambda part: part[1] or _CONTINUATION.sub(r"\1", part[0]), written)
    written, quote, length = _COUNTS_PROCESSES.sub("${PBS_NP}", written), "", 0
    position = 0
    while piece := _PIECE.match(written, position):
        position = piece.end()
        if piece[0] == "'" and not quote:
            end = written.find("'", position) % (len(written) + 1)
            yield written[position:end], False, ""
            position = end + 1
        elif piece[0] == '"':
            quote = "" if quote else '"'
            yield "", False, ""
        elif escaped := piece["escaped"]:
            yield piece[0] if quote and escaped not in '$`"\\' else escaped, False, ""
        elif name := piece["name"] or piece["braced"]:
            value = variables.get(name)
            is_empty = not value.text if value else not _SET_FOR_A_JOB.match(name)
            if piece["default"] is not None and is_empty and not (value and value.unknown):
                value = Word(piece["default"])
            value = value or Word(f"${name}", f"${name}")
            if (length := length + len(value.text)) > MAX_VALUE:
                raise JobFileError(f"${name} makes a word of more than {MAX_VALUE:,} characters.")
            yield value.text, not quote, value.unknown
        elif piece[0] == "$" and not quote and written.startswith('"', position):
            continue  # That asks for a translation, and there is none.
        elif piece["other"] and not (quote and piece[0] == "$'"):
            rest = written[piece.start() :].removesuffix(quote)
            yield rest, False, rest
            return
        else:
            yield piece[0], False, ""


def _simple_commands(text: str) -> Iterator[tuple[Command, str]]:
    """Yield each command, with the operator that ends it."""
    text += "\n"
    command, position, line, redirection = Command(1), 0, 1, ""
    documents: list[str] = []
    while position < len(text):
        token = _TOKEN.match(text, position)
        end = token.end() if token else _word_end(text, position, line)
        lexeme = text[position:end]
        if not token and redirection:
            command.redirections.append((redirection, lexeme))
            documents += [re.sub(r"""['"\\]""", "", lexeme)] if redirection in ("<<", "<<-") else []
            redirection = ""
        elif not token:
            command.line = command.line if command.words else line
            command.words.append(lexeme)
        elif token["redirection"]:
            redirection = lexeme
        elif token["end"]:
            if command.words:
                yield command, lexeme
            if command.words or lexeme != "\n":
                command = Command(line, after=lexeme)
            while lexeme == "\n" and documents:
                end = _document_end(text, end, documents.pop(0))
        check_length(len(command.words) + len(command.redirections))
        line += text.count("\n", position, end)
        position = end


def _document_end(text: str, position: int, last_line: str) -> int:
    while end := text.find("\n", position) + 1:
        if text[position:end].strip() == last_line:
            return end
        position = end
    return len(text)


def _word_end(text: str, position: int, line: int) -> int:
    start = position
    closers: list[str] = []
    while match := _SIGN.search(text, position):
        sign, inside, position = match[0], "".join(closers[-1:]), match.end()
        if position - start > MAX_VALUE:
            raise JobFileError(f"Line {line} has a word of more than {MAX_VALUE:,} characters.")
        if sign == inside:
            closers.pop()
        elif inside == "'":
            position = match.start() + 1
        elif sign in ("$(", "${", "`"):
            closers.append({"$(": ")", "${": "}"}.get(sign, sign))
        elif inside in ('"', "`") or sign[0] in "\\}":
            continue
        elif sign in ("'", '"') or len(sign) == 2 or (sign == "(" and inside):
            closers.append(sign if sign in ("'", '"') else ")")
        elif not inside:
            return match.start()
    if closers:
        raise JobFileError(f"A quotation mark or bracket on line {line} is never closed.")
    return len(text)
