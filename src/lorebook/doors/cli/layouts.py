"""Choosing between the layouts for a terminal and for a pipe."""

from lorebook.app.api import Lorebook
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common
from lorebook.doors.cli.layout import Layout as Layout

with lazy_imports():
    from lorebook.doors.cli import terminal_layout


def layout_for(book: object, query: str = "") -> Layout:
    if not (screen := common.screen()):
        return Layout()
    return terminal_layout.TerminalLayout(screen, book.view.own if isinstance(book, Lorebook) else (), query)
