"""Which of a repository's files are worth indexing, and their lines as they may be shown."""

import re
from typing import NamedTuple

from lorebook.base.files import decode
from lorebook.base.redaction import without_secrets
from lorebook.base.secret_files import SECRET_PATH

GENERATED, SECRET = "generated", "secret"

NOT_FILES = {"120000": "symbolic link", "160000": "submodule"}
"""The entries of a Git tree that are not files, by their mode."""

_BY_PATH = {
    SECRET: SECRET_PATH,
    "vendored": r"(^|/)(node_modules|_?vendor(ed)?|third[_-]?party|bower_components|site-packages|\.venv)/",
    GENERATED: r"(^|/)(dist|__generated__|[\w.-]+\.egg-info)/"
    r"|(^|/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|pkg-info)$"
    r"|(\.lock|\.min\.(js|css)|\.(js|css)\.map|_pb2(_grpc)?\.pyi?|\.pb\.(go|cc|h)|\.generated\.\w+|\.snap|\.pot?)$",
    "binary": r"\.(png|jpe?g|gif|ico|webp|svg|pdf|zip|gz|jar|woff2?|ttf|mo|pyc|so|dll|exe|mp[34]|wasm)$",
}
_PATH_PATTERNS = {reason: re.compile(pattern, re.IGNORECASE) for reason, pattern in _BY_PATH.items()}
_GENERATED_NOTICE = re.compile(
    rb"(?im)^\W{1,8}(@generated\b|(this (file|code|module) (is|was|has been) |code )?(auto-?|automatically )generated\b"
    rb"|.{0,60}generated\b.{0,120}do not (edit|modify))"
)
_MINIFIED = 500
"""The mean length of a line, beyond which nobody wrote it by hand."""
_PROSE = re.compile(r"\.(md|mdx|markdown|rst|txt|adoc)$|(^|/)[A-Z_-]+$")


class Text(NamedTuple):
    """A file's lines, with secrets removed. `redacted` has the numbers of those that differ from the file's."""

    lines: list[str]
    redacted: frozenset[int]


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def skipped_by_name(path: str, mode: str = "") -> str | None:
    if not path.isprintable():
        return "name that is not printable text"
    return NOT_FILES.get(mode) or next((why for why, pattern in _PATH_PATTERNS.items() if pattern.search(path)), None)


def unreadable(data: bytes) -> str | None:
    if b"\0" in data[:8000]:
        return "UTF-16 text" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "binary"
    return "Git LFS pointer" if data.startswith(b"version https://git-lfs") else None


def skipped_by_content(path: str, data: bytes) -> str | None:
    is_minified = len(data) > _MINIFIED * (data.count(b"\n") + 4) and not is_prose(path)
    return unreadable(data) or (GENERATED if is_minified or _GENERATED_NOTICE.search(data[:600]) else None)


def lines_of(data: bytes) -> list[str]:
    """Split a file into lines as Git numbers them. Each is decoded by itself, since old files mix encodings."""
    lines = data.replace(b"\r\n", b"\n").removesuffix(b"\n").split(b"\n") if data else []
    return [decode(line, "utf-8", undefined="\ufffd")[0] for line in lines]


def text_of(data: bytes) -> Text:
    lines = lines_of(data)
    if (shown := without_secrets(whole := "\n".join(lines), keep_lines=True)) == whole:
        return Text(lines, frozenset())
    pairs = enumerate(zip(lines, safe := shown.split("\n"), strict=True), 1)
    return Text(safe, frozenset(number for number, (line, other) in pairs if line != other))
