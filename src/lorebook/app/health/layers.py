"""Checks of the four layers of memory: whether each can be written, holds anything, and can be read back."""

import os
from collections.abc import Iterator
from pathlib import Path

from lorebook.base.settings import Config
from lorebook.base.values.findings import Finding
from lorebook.base.values.items import ENTRY_TYPES, PROFILE_FILES
from lorebook.base.values.views import View
from lorebook.core import Core
from lorebook.personas.notes import recorded_text
from lorebook.store.state.fold import fold
from lorebook.store.table import Wanted

_LAYERS: dict[str, tuple[str, dict[str, Wanted]]] = {
    "L0": ("messages", {"kind": "message"}),
    "L1": ("entries", {"kind": "entry", "type": set(ENTRY_TYPES) - {"digest"}}),
    "L2": ("digests", {"kind": "entry", "type": "digest"}),
    "L3": ("profile files", {"kind": "note", "ref": PROFILE_FILES}),
}
_CAPABILITIES = {
    "read-only": "No more can be written.",
    "capturing": "New ones are captured.",
    "off here": "New ones are not captured here.",
    "distilled in the background": "New ones are distilled in the background.",
    "written on request": "New ones are written when you or an agent ask.",
}
_READ_BACK = {"ok": " The latest is intact.", "failed": " The latest differs from what was stored.", "untested": ""}


def layers(core: Core, config: Config, view: View, *, is_capturing: bool) -> Iterator[Finding]:
    view, folder = core.with_all_domains(view), core.personas.path(view.persona)
    for layer, (name, wanted) in _LAYERS.items():
        count, candidates, newest = core.store.items.summary(persona=view.persona, **wanted)
        capability = _capability(core, config, layer, folder, is_capturing)
        readback = "untested" if not count else "ok" if _reads_back(core, view, newest, folder) else "failed"
        facets = {"capability": capability, "population": count, "candidates": candidates, "readback": readback}
        waiting = f" ({candidates:,} to review)" if candidates else ""
        detail = f"{name.capitalize()}: {count:,}{waiting}. {_CAPABILITIES[capability]}{_READ_BACK[readback]}"
        if readback == "failed":
            yield Finding(layer, "fault", detail, "Run `lorebook index --rebuild`.", facets)
        elif capability == "read-only":
            yield Finding(layer, "warning", detail, f"Check the permissions in {core.home.root} and {folder}.", facets)
        else:
            yield Finding(layer, "ok", detail, None, facets)


def _capability(core: Core, config: Config, layer: str, folder: Path, is_capturing: bool) -> str:
    if not os.access(folder if layer == "L3" else core.home.log, os.W_OK):
        return "read-only"
    if layer == "L0":
        return "capturing" if is_capturing else "off here"
    return "distilled in the background" if layer == "L1" and config.distiller != "off" else "written on request"


def _reads_back(core: Core, view: View, id: str, folder: Path) -> bool:
    """Whether an item reads back as the log has it, and a profile file also as the disk has it."""
    log = core.store.log
    if (item := core.reader(view).by_id([id], include_past=True).get(id)) is None:
        return False
    logged = [getattr(row, "text", None) for row in fold(id, log.history(id))]
    return item.text in logged and (item.kind != "note" or item.text == recorded_text(folder / str(item.ref)))
