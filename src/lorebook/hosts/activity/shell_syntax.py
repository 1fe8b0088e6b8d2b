"""Splitting a shell script into its simple commands, in linear time, however malformed it is.

`shlex` will not do: it knows neither here-documents nor substitutions, and gives no positions.
"""

import re
from collections import deque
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
_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*+(?:'([^'\n]{1,80})'|"([^"\n]{1,80})"|\\?([A-Za-z_][\w.-]*+)(?![^\s;&|<>)]))"""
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
    kept, delimiters = list[str](), deque[str]()
    for line in script.split("\n"):
        if not delimiters:
            delimiters.extend(map("".join, re.findall(_HERE_DOCUMENT, line)))
            kept += [line, "[here-document left out]"] if delimiters else [line]
        elif line.strip() == delimiters[0]:
            kept.append(delimiters.popleft())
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
