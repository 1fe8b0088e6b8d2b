"""How memory is printed into a pipe or a file: whole, unwrapped, and with ISO dates. Programs and agents read this."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import click

from lorebook.base.values.citations import Lines, note_on
from lorebook.base.values.formatting import (
    about_session,
    cite,
    cite_action,
    full_text,
    hit_heading,
    hit_snippets,
    label,
    with_actions,
)
from lorebook.base.values.items import Excerpt, Item, Session
from lorebook.base.values.search import Hit
from lorebook.base.values.sessions import Blame, Conversation, describe_blame, session_details, session_facts
from lorebook.doors.cli.common import harmless

MOST_TURNS = 20


class Layout:
    """Each method returns text that is safe to print. `TerminalLayout` has the same ones."""

    def hit(self, hit: Hit) -> str:
        shown = (
            f"{name}: {textwrap.indent(text, '  ').lstrip()}" if name else text for name, text in hit_snippets(hit)
        )
        text = "\n".join(shown) if hit.snippets else hit.text
        score = click.style(f"  {explanation(hit)}\n", dim=True) if hit.signals else ""
        return _block(hit.id, f"{hit_heading(hit)}  {hit.domain}", text) + score

    def code(self, lines: Lines) -> str:
        numbered = (f"{number:6} {line}\n" for number, line in enumerate(lines.excerpt.split("\n"), lines.line_start))
        heading = harmless("  ".join(filter(None, (lines.title, note_on(lines)))))
        body = self.marked(harmless("".join(numbered))) if lines.excerpt else ""
        return f"{styled_id(lines.id)} {click.style(heading, dim=True)}\n{body}"

    def marked(self, text: str) -> str:
        return text

    def listed_session(self, session: Conversation, *, with_domain: bool = False) -> str:
        facts = f"session:{session.id}  {session_facts(session)}" + f"  {session.domain}" * with_domain
        details = [*session_details(session, 240), *([("Resume", session.resume)] if session.resume else [])]
        lines = [click.style(harmless(session.title), bold=True), click.style(harmless(f"  {facts}"), dim=True)]
        return "\n".join((*lines, *(harmless(f"  {name}: {text}") for name, text in details))) + "\n"

    def whole_session(self, session: Session) -> Iterator[str]:
        yield from (harmless(line) for line in about_session(session))
        yield from self.timeline(with_actions(session.messages, session.actions))

    def excerpt(self, found: Excerpt) -> Iterator[str]:
        items = with_actions([*found.before, found, *found.after], found.actions)
        return self._conversation(items, found.id if found.kind == "message" else None)

    def timeline(self, items: Sequence[Item]) -> Iterator[str]:
        return self._conversation(items, None)

    def actions(self, actions: Sequence[Item]) -> Iterator[str]:
        return map(_action, actions)

    def blame(self, blame: Blame) -> Iterator[str]:
        blocks = [*(f"{block.removeprefix('- ')}\n" for block in describe_blame(blame, MOST_TURNS)), blame.note]
        return map(harmless, filter(None, blocks))

    def heading(self, item: Item, *, with_session: bool = False) -> str:
        return harmless(f"[{item.id}] {label(item)}" + f", session:{item.session}" * with_session)

    def mention(self, item: Item, length: int = 200) -> str:
        """An item in a list."""
        return harmless(cite(item, length))

    def paragraph(self, text: str, indent: str = "") -> str:
        """`text` has to be harmless already, since it may be styled."""
        return indent + text.replace("\n", f"\n{indent}")

    def on_day(self, moment: datetime) -> str:
        return f"on {moment.astimezone():%F}"

    def hint(self, text: str) -> list[str]:
        """Advice on what to run next, which only a person gets."""
        return []

    def _conversation(self, items: Iterable[Item], chosen: str | None) -> Iterator[str]:
        session = None
        for item in items:
            if item.kind == "action" and session:
                yield click.style(harmless(f"  {cite_action(item, 200)}"), dim=True)
                continue
            if item.kind == "message" and item.session != session:
                session = item.session
                heading = f"session:{session}  {item.domain}  {item.title or ''}".rstrip()
                yield click.style(harmless(f"{heading}\n"), bold=True)
            details = [item.branch or "", *item.files] if item.kind == "message" else [item.domain]
            yield _action(item) if item.kind == "action" else _item(item, *details, "◀" if item.id == chosen else "")


def styled_id(id: str) -> str:
    return click.style(harmless(f"[{id}]"), fg="cyan")


def explanation(hit: Hit) -> str:
    signals = (f"{name} {value:+.2f}" for name, value in (hit.signals or {}).items() if round(value, 2))
    return f"score {hit.score:.2f}: {', '.join(signals)}"


def _action(action: Item) -> str:
    return _item(replace(action, text=full_text(action.text, action.description, action.error)), action.domain)


def _item(item: Item, *details: str) -> str:
    return _block(item.id, "  ".join(filter(None, (label(item), *details))), item.text)


def _block(id: str, heading: str, text: str) -> str:
    return f"{styled_id(id)} {click.style(harmless(heading), dim=True)}\n{textwrap.indent(harmless(text), '  ')}\n"
