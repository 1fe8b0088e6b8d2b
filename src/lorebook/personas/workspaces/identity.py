"""Copying SOUL.md and IDENTITY.md into a workspace or out of one. They are replaced, and never merged."""

import re
from pathlib import Path

from lorebook.base.errors import NeedsConsent, NotFound
from lorebook.base.files import read_text_or_empty
from lorebook.base.home import Home
from lorebook.personas.workspaces.pairs import Pair

_FILES = ("SOUL.md", "IDENTITY.md")


def inject(home: Home, pair: Pair, *, merge_identity: bool, may_replace: bool) -> None:
    texts = _texts(pair.folder)
    if merge_identity:
        texts = {"SOUL.md": "\n".join(text.removesuffix("\n") + "\n" for text in texts.values())}
    _replace(home, pair, pair.workspace, texts, may_replace)
    if merge_identity and (folded := pair.workspace / "IDENTITY.md").is_file():
        pair.delete(home, folded)
    if (interview := pair.workspace / "BOOTSTRAP.md").is_file():
        pair.delete(home, interview)
        pair.warnings.append("BOOTSTRAP.md would have the agent invent a new identity, so it goes to Lorebook's trash.")


def extract(home: Home, pair: Pair, *, may_replace: bool) -> None:
    _replace(home, pair, pair.folder, _texts(pair.workspace), may_replace)


def display_name(workspace: Path) -> str | None:
    """The name in IDENTITY.md, unless that is still the template's hint in brackets."""
    found = re.search(r"(?m)^[-*] +\*\*Name:\*\* *([^\s_(].*)", _texts(workspace).get("IDENTITY.md", ""))
    return found[1].strip() if found else None


def _texts(folder: Path) -> dict[str, str]:
    if not (texts := {name: text for name in _FILES if (text := read_text_or_empty(folder / name)).strip()}):
        raise NotFound(f"{folder} has no SOUL.md and no IDENTITY.md. Write one of them first.")
    return texts


def _replace(home: Home, pair: Pair, folder: Path, texts: dict[str, str], may_replace: bool) -> None:
    wanted = {folder / name: text for name, text in texts.items()}
    differing = {file: text for file, text in wanted.items() if read_text_or_empty(file).strip() != text.strip()}
    losing = [file.name for file in differing if read_text_or_empty(file).strip()]
    if losing and not (may_replace or pair.dry_run):
        raise NeedsConsent(f"This replaces {' and '.join(losing)} in {folder}, keeping a copy in the trash.")
    for file, text in differing.items():
        pair.keep_copy(home, file)
        pair.write(file, text)
