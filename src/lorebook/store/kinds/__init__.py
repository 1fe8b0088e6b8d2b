"""Every kind of event, declared once: its typed body, which fields hold text, whether it syncs, and its fold.

Validation, redaction, erasure's search for repeats, sync and the state all read these declarations.
"""

from lorebook.store.kinds import actions, capture, declarations, distilling, entries, items, messages, notes

__all__ = ["actions", "capture", "declarations", "distilling", "entries", "items", "messages", "notes"]
