"""Keeping the name that a persona goes by the same on every machine.

The name travels as a declaration, which earlier releases store and pass over. As a revision of `engram.json` it would
be a note to them, and one whose file they do not write.
"""

from lorebook.base.errors import InvalidInput
from lorebook.base.files import read_text_or_empty, write_text
from lorebook.base.redaction import clean
from lorebook.base.values.views import PERSONAL
from lorebook.core import Core
from lorebook.store.kinds.declarations import PERSONA_NAMED
from lorebook.store.memory.declarations import declare, declared

_LAST_SYNCED = ".synced-name"
"""This tells a renaming here from one elsewhere. It lies in the persona's folder, so a new folder renames nothing."""


def reconcile(core: Core) -> list[str]:
    """Log each renaming that was made here, apply those from elsewhere, and return warnings."""
    warnings = []
    for persona in core.personas.ids():
        try:
            if replaced := _reconcile(core, persona):
                name = core.personas.describe(persona).name
                warnings.append(f"{persona} was called {replaced!r} here, and now {name!r} as on another machine.")
        except (InvalidInput, OSError) as error:
            warnings.append(f"The name of {persona} was not synced. {error}")
    return warnings


def _reconcile(core: Core, persona: str) -> str | None:
    """Returns the name that gave way, if somebody chose it here and it never reached the log."""
    personas, store = core.personas, core.store
    file, ours = personas.path(persona) / _LAST_SYNCED, clean(personas.describe(persona).name)
    last = read_text_or_empty(file).strip()
    logged = [row.value for row in declared(store.database, persona, [PERSONAL], PERSONA_NAMED)]
    is_chosen_here = ours != last if last else not personas.has_stock_name(persona)
    if not (logged or is_chosen_here):
        return None
    name = ours if is_chosen_here and (last or not logged) else logged[-1]
    if [name] != logged[-1:]:
        with store.write() as drafts:
            drafts.append(declare(PERSONA_NAMED, persona, PERSONAL, persona, name))
    if name != ours:
        personas.rename(persona, name)
    if name != last:
        write_text(file, f"{name}\n")
    return ours if is_chosen_here and name != ours else None
