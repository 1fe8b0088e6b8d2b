"""Splitting a shell script into its simple commands, in linear time, however malformed it is.

`shlex` will not do: it knows neither here-documents nor substitutions, and gives no positions.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_SINGLE_QUOTED = r"'[^']*+'?"
_DOUBLE_QUOTED = r'"(?>(?:[^"\\]++|\\.)*)"?'
_SUBSTITUTION = r"\$\(([^()]*+)\)"
WORD = rf"""(?s:(?>(?:[^\s'"\\;&|<>()$]++|\\.|{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}|\$(?:\([^()]*+\))?)+))"""
"""A quotation that is never closed runs to the end."""
_TOKEN = (
    rf"\\\n|#.*|(?P<redirect>[\d&]?(?:>[>&|]?|<<<|<<-?|<[&>]?))[ \t]*+(?P<target>{WORD})?"
    rf"|(?P<operator>&&|\|[|&]?|[;&()\n])|(?P<word>{WORD})"
)
_ARITHMETIC = r"\(\((?>(?:[^()]++|\([^()]*+\))*)\)\)"
_QUOTING = r"""'([^']*+)'|"([^"]*+)"|\\(.)"""
_HERE_DOCUMENT = (
    rf"{_ARITHMETIC}|(?<!<)<<(?P<dash>-?+)[ \t]*+"
    rf"""(?P<word>(?>(?:[^ \t'"\\;&|<>()]++|{_QUOTING}){{1,80}}))(?!['"])"""
)
"""Has no `word` where it passes over arithmetic, in which `<<` is a shift."""
# What may stand before a program's name: a keyword, a variable's value, or a program that only starts another.
_PREFIX = (
    r"(?s)[!{}]|if|then|elif|else|fi|while|until|do|done|\w+=.*"
    r"|builtin|command|env|nice|nohup|rtk|proxy|sudo|time|timeout|xargs|-.*|\d+[smh]?|\{\}"
)
_SPECIAL = frozenset("'\"\\$`")
_NOT_FILES = r"/dev/(?:null|stdout|stderr|tty)|\$null"


@dataclass
class SimpleCommand:
    words: list[str] = field(default_factory=list)
    """The program and its arguments, without their quotes."""
    written: list[str] = field(default_factory=list)
    """The files that its output is redirected to."""
    argument_spans: list[tuple[int, int]] = field(default_factory=list)
    here_string_spans: list[tuple[int, int]] = field(default_factory=list)
    substitutions: list[str] = field(default_factory=list)
    """The scripts of its `$(...)`."""
    is_filter: bool = False
    """Whether it works on what a pipe or a here-document gives it."""
    is_understood: bool = True
    operator: str = ""
    """What follows it, such as `&&`."""

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def is_piped(self) -> bool:
        return self.operator in ("|", "|&")


def without_here_documents(script: str) -> str:
    """Put a mark in place of each body. One that is never closed runs to the end, as it does in a shell."""
    if "<<" not in script:
        return script
    kept, lines = list[str](), iter(script.split("\n"))
    closers = {line.strip() for line in script.split("\n")}
    for first in lines:
        kept += (pieces := _continued(first, lines))
        openings = (match for match in re.finditer(_HERE_DOCUMENT, _joined(pieces)) if match["word"])
        # A number that closes nothing is a shift in another language, as in `python -c 'print(1 << 4)'`.
        documents = [match for match in openings if not match["word"][0].isdigit() or match["word"] in closers]
        if documents and "\n" in script:
            kept.append("[here-document left out]")
        for document in documents:
            kept += _skip_body(document, lines)
    return "\n".join(kept)


def simple_commands(script: str) -> Iterator[SimpleCommand]:
    """`script` must be without the bodies of here-documents."""
    command, is_empty = SimpleCommand(), True
    for token in re.finditer(_TOKEN, script):
        if token.lastgroup == "word":
            _add_word(command, token)
            is_empty = False
        elif token["redirect"]:
            _add_redirect(command, token)
            is_empty = False
        elif token["operator"] and not is_empty:
            command.operator = token["operator"]
            yield command
            command, is_empty = SimpleCommand(is_filter=command.is_piped), True
    if not is_empty:
        yield command


def _skip_body(document: re.Match[str], lines: Iterator[str]) -> list[str]:
    """Return the closing line, if there is one."""
    delimiter = re.sub(_QUOTING, r"\1\2\3", document["word"])
    is_quoted = delimiter != document["word"]
    for first in lines:
        line = first if is_quoted else _joined(_continued(first, lines))
        if (line.lstrip("\t") if document["dash"] else line) == delimiter:
            return [delimiter]
    return []


def _continued(first: str, lines: Iterator[str]) -> list[str]:
    """A line, and those that a backslash joins to it."""
    pieces = [first]
    while (len(pieces[-1]) - len(pieces[-1].rstrip("\\"))) % 2 and (line := next(lines, None)) is not None:
        pieces.append(line)
    return pieces


def _joined(pieces: list[str]) -> str:
    return "".join(piece[:-1] for piece in pieces[:-1]) + pieces[-1]


def _add_word(command: SimpleCommand, token: re.Match[str]) -> None:
    word = token[0] if _SPECIAL.isdisjoint(token[0]) else _read_word(command, token[0])
    if command.words:
        command.words.append(word)
        command.argument_spans.append(token.span())
    elif not re.fullmatch(_PREFIX, word) or token.string.startswith(("command -v", "command -V"), token.start()):
        command.words.append(word.removeprefix("/usr/bin/").removeprefix("/bin/"))
    elif word == "xargs":
        command.is_filter = False


def _add_redirect(command: SimpleCommand, token: re.Match[str]) -> None:
    sign, target = token["redirect"], _read_word(command, token["target"] or "")
    command.is_filter |= sign.startswith("<<")
    if sign == "<<<" and target:
        command.here_string_spans.append(token.span("target"))
    elif ">" in sign and not re.fullmatch(r"\d|-" if sign.endswith("&") else _NOT_FILES, target):
        command.written.append(target)


def _read_word(command: SimpleCommand, word: str) -> str:
    """Return a word without its quotes, and note in `command` what else the word runs."""

    def unquoted(match: re.Match[str]) -> str:
        piece = match[0]
        is_quoted = piece[0] in "'\""
        if piece[0] not in "'\\":
            expanded = re.sub(r"\\.", "", piece)
            command.substitutions += (scripts := re.findall(_SUBSTITUTION, expanded))
            command.is_understood &= len(scripts) == expanded.count("$(") and "`" not in expanded
        if is_quoted:
            command.is_understood &= len(piece) > 1 and piece[-1] == piece[0]
        return piece[1:-1] if is_quoted else piece.removeprefix("\\")

    return re.sub(rf"(?s)\\.|\$\([^()]*+\)|\$\(|`|{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}", unquoted, word)
