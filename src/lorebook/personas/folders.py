"""Personas on disk, in Relic's layout: `engram.json` alone, or with a `manifest.json` beside it."""

import errno
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lorebook.base import paths, system, times
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.files import read_text, read_text_or_empty, write_text
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json

DEFAULT = "default"
PERSONA = r"\w[\w.-]{0,63}"
"""The pattern of an id that is safe as a folder's name."""
METADATA = ("engram.json", "manifest.json")
SAMPLES = Path(__file__).with_name("samples")


@dataclass(frozen=True)
class Persona:
    id: str
    name: str
    description: str
    tags: tuple[str, ...]
    path: Path


class Personas:
    def __init__(self, home: Home, folder: str) -> None:
        self._home = home
        self.folder = Path(home.root, os.path.expanduser(folder))

    def ids(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("[!.]*") if _is_persona(path))

    def path(self, persona: str) -> Path:
        """The folder of a persona that exists. The neutral one is made when it is first needed."""
        path = self.folder / persona
        if path.name == persona and _is_persona(path):
            return path
        if persona == DEFAULT:
            self._make(DEFAULT, SAMPLES / DEFAULT, {})
            return path
        known = ", ".join(self.ids() or [DEFAULT])
        raise NotFound(f"No persona {persona!r}. Choose from: {known}; or make it with `lorebook persona create`.")

    def ensure(self, persona: str) -> None:
        """Create an agent's persona from the neutral sample, unless it exists."""
        if re.fullmatch(PERSONA, persona) and paths.is_valid_here(persona) and not (self.folder / persona).exists():
            self._make(persona, SAMPLES / DEFAULT, {"name": persona})

    def describe(self, persona: str) -> Persona:
        path = self.path(persona)
        fields = _metadata(path)
        name, description = str(fields.get("name") or persona), str(fields.get("description") or "")
        tags = fields.get("tags")
        return Persona(persona, name, description, tuple(map(str, tags)) if isinstance(tags, list) else (), path)

    def rename(self, persona: str, name: str) -> None:
        """Change the name that a persona goes by. Its id, and so its folder and its memory, stay."""
        if (fields := _metadata(path := self.path(persona))).get("name") != name:
            write_text(path / "engram.json", to_json(fields | {"name": name}, indent=2) + "\n")

    def has_stock_name(self, persona: str) -> bool:
        """Whether nobody has named it: it goes by its id, or by the name of the sample with that id."""
        return self.describe(persona).name in (persona, _metadata(SAMPLES / persona).get("name"))

    def create(
        self,
        persona: str,
        *,
        name: str | None,
        description: str | None,
        like: str | None,
        tags: Sequence[str] = (),
        soul: str = "",
        identity: str = "",
    ) -> Persona:
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", persona) or len(persona) > 64:
            raise InvalidInput(f"{persona!r} cannot be an id. Use lower-case letters, digits and hyphens: night-owl.")
        if not paths.is_valid_here(persona):
            raise InvalidInput(f"This system allows no folder called {persona}. Choose another id.")
        if (self.folder / persona).exists():
            raise Refused(f"{self.folder / persona} exists already. Edit its files, or choose another id.")
        name = name or persona.replace("-", " ").title()
        if like is None:
            base, identity = SAMPLES / DEFAULT, identity or f"# Identity\n\n- **Name:** {name}\n"
        else:
            is_sample = like not in self.ids() and like in os.listdir(SAMPLES)
            base = SAMPLES / like if is_sample else self.path(like)
        fields: dict[str, object] = {"name": name, "description": description or "", "tags": list(tags)}
        self._make(persona, base, fields, {"SOUL.md": soul, "IDENTITY.md": identity})
        return self.describe(persona)

    def create_bare(self, persona: str, name: str | None) -> None:
        """Create a persona that has no SOUL.md and no IDENTITY.md yet."""
        self._make(persona, None, {"name": name or persona, "description": "", "tags": []})

    def add_samples(self) -> None:
        for sample in SAMPLES.iterdir():
            self._make(sample.name, sample, {})

    def delete(self, persona: str) -> Path:
        """Move a persona's folder to the home's trash, and return where it is now."""
        import shutil

        source, target = self.path(persona), self._home.in_trash(persona)
        try:
            system.replace(source, target)
        except OSError as error:
            # `shutil.move` copies after any failure, and would then delete half of a folder that has an open file.
            if error.errno != errno.EXDEV:
                raise
            shutil.move(source, target)
        return Path(target)

    def _make(
        self, persona: str, base: Path | None, fields: dict[str, object], own_texts: Mapping[str, str] | None = None
    ) -> None:
        """Build the folder under a temporary name and then rename it, so that nobody sees half a persona."""
        self._home.folder()
        system.create_private_folder(self.folder)
        draft = self.folder / f".{persona}.{os.urandom(4).hex()}"
        system.create_private_folder(draft)
        try:
            (draft / "memory").mkdir()
            now = times.to_datetime(times.now())
            texts = {name: read_text_or_empty(base / name) for name in ("SOUL.md", "IDENTITY.md") if base}
            files = {name: text for name, text in texts.items() if text}
            files["engram.json"] = to_json({"name": persona} | (fields or _metadata(base or draft)), indent=2) + "\n"
            files["manifest.json"] = to_json({"id": persona, "createdAt": now, "updatedAt": now}, indent=2) + "\n"
            for name, text in (files | {name: text for name, text in (own_texts or {}).items() if text}).items():
                (draft / name).write_text(text, encoding="utf-8", errors="replace", newline="\n")
            system.replace(draft, self.folder / persona)
        except OSError:
            system.remove_tree(draft)
            if not (self.folder / persona).is_dir():
                raise


def _is_persona(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("engram.json", "SOUL.md", "IDENTITY.md"))


def _metadata(path: Path) -> dict[str, object]:
    file = path / "engram.json"
    try:
        fields = json.loads(read_text(file, lenient=True).strip() or "{}")
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InvalidInput(f"{file} is not valid JSON: {error}. Correct it, or delete it.") from None
    if not isinstance(fields, dict):
        raise InvalidInput(f'{file} must hold an object such as {{"name": "Wren"}}. Correct it, or delete it.')
    return fields
