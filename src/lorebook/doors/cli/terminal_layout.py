"""How memory is printed for a person: wrapped, abridged where it is long, and with a query's words marked."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby

import click

from lorebook import hosts
from lorebook.base.lazy import lazy_imports
from lorebook.base.values.formatting import about_session, counted, hit_snippets, kind_of, listed, outcome, shorten
from lorebook.base.values.items import Item, Session
from lorebook.base.values.search import Hit
from lorebook.base.values.sessions import Blame, Conversation, basis_of, session_details
from lorebook.base.values.turns import REPORT_LABEL
from lorebook.base.values.views import PERSONAL
from lorebook.doors.cli.common import harmless
from lorebook.doors.cli.layout import Layout, explanation, styled_id
from lorebook.doors.cli.screen import Screen, bold, cells, day, day_and_time, dim, on_day
from lorebook.doors.extracts import undecorated

with lazy_imports():
    from lorebook.search import matched_words
    from lorebook.search.sessions import statements

_LINES_OF_A_HIT, _LINES_OF_A_MESSAGE, _LINES_OF_A_COMMAND = 8, 6, 3
_MOST_TURNS, _MOST_FILES = 5, 4
_MARK = click.style("", fg="yellow", bold=True, reset=False)
_SPEAKERS = {"assistant": "Agent", "assistant, while working": "Agent, while working"}
_VERBS = {"command": "ran", "edit": "edited", "commit": "committed", "pull_request": "opened", "task": "task"}


class TerminalLayout(Layout):
    """An item's domain is named only if it is not one of those that are `here`."""

    def __init__(self, screen: Screen, here: Collection[str] = (), query: str = "") -> None:
        self._screen, self._here, self._query = screen, here, query

    def hit(self, hit: Hit) -> str:
        snippets = hit_snippets(hit) if hit.snippets else [("", hit.text)]
        lines = [self._heading(hit, hit.title)]
        for name, text in snippets:
            name = _user(hit) if name == "user" else _SPEAKERS.get(name, name)
            text = self.marked(harmless(undecorated(text) if hit.kind == "message" else text))
            speaker = dim(harmless(f"{name[:1].upper()}{name[1:]}:")) + " " if name else ""
            wrapped = self._screen.wrap(speaker + text, "  ", "    " if name else "  ")
            is_whole = hit.kind == "entry"
            lines += wrapped if is_whole else _best_lines(wrapped, max(3, _LINES_OF_A_HIT // len(snippets)))
        notes = ["This is a weak match."] * hit.weak + [explanation(hit)] * bool(hit.signals)
        notes += [f"The subject came up again later, in [{hit.later}]."] * bool(hit.later)
        lines += (dim(line) for note in notes for line in self._screen.wrap(note, "  "))
        return _block(lines)

    def marked(self, text: str) -> str:
        pieces, done = [], 0
        for word in matched_words.matched_words(text, self._query) if self._query else ():
            pieces += [text[done : word.start()], _MARK, word[0], click.style("")]
            done = word.end()
        return "".join([*pieces, text[done:]])

    def listed_session(self, session: Conversation, *, with_domain: bool = False) -> str:
        facts = [day_and_time(session.ended), host_title(session.host), session.branch and shorten(session.branch, 40)]
        facts += [counted(session.turns, "turn"), counted(len(session.commits), "commit") * bool(session.commits)]
        lines = [bold(self._screen.fit(harmless(session.title)))]
        lines += self._facts(*facts, self._elsewhere(session.domain))
        for name, text in session_details(session, 2 * self._screen.width - 30):
            lines += self._detail("Last said" if name == "State" else name, text)
        # A command that is broken over lines cannot be pasted.
        name, command = ("Resume", session.resume) if session.resume else ("Read", f"lorebook get session:{session.id}")
        return _block([*lines, f"  {dim(f'{name}:')} {harmless(command)}"])

    def whole_session(self, session: Session) -> Iterator[str]:
        for line in about_session(session):
            yield self.paragraph(harmless(line))
        done = {ref: list(actions) for ref, actions in groupby(sorted(session.actions, key=_turn), _turn)}
        for number, message in enumerate(session.messages):
            if not number:
                yield self._session_heading(message)
            lines = [self._heading(message), *self._text(_conclusion(message))]
            if message.role != "user" and (actions := done.pop(_turn(message), [])):
                lines += self._facts(_tally(actions))
            yield _block(lines)
        yield from self.hint(
            "Replies are shown from their conclusion on, and `lorebook get ID` shows one in full. "
            + f"`lorebook actions --session {session.id}` lists what was done." * bool(session.actions)
        )

    def actions(self, actions: Sequence[Item]) -> Iterator[str]:
        def place(action: Item) -> tuple[str | None, ...]:
            return day(action.time), host_title(action.host), self._elsewhere(action.domain)

        for heading, group in groupby(actions, place):
            lines = [line for action in group for line in self._action(action, _LINES_OF_A_COMMAND)]
            yield _block([bold(harmless(_joined(*heading))), *lines])

    def blame(self, blame: Blame) -> Iterator[str]:
        for turn in blame.turns[:_MOST_TURNS]:
            lines = [f"{styled_id(turn.id)} {dim(harmless(_joined(day_and_time(turn.time), host_title(turn.host))))}"]
            conclusion = statements.plain(turn.conclusion) or turn.conclusion
            details = {"You asked": turn.prompt, "The agent concluded": conclusion}
            details |= {"Commit": "; ".join(turn.commits), "Shown because": f"{basis_of(turn)}."}
            for name, text in details.items():
                lines += self._detail(name, shorten(undecorated(text), 320)) if text else ()
            yield _block([*lines, f"  {dim('Session:')} {harmless(turn.session)}"])
        if (more := len(blame.turns) - _MOST_TURNS) > 0:
            yield from self.hint(f"Not shown: {counted(more, 'more turn')}. Ask about PATH:LINE to narrow them down.")
        yield from map(self.mention, blame.entries)
        if blame.note:
            yield self.paragraph(harmless(blame.note))

    def heading(self, item: Item, *, with_session: bool = False) -> str:
        """A person needs no session's id here, since `lorebook get` leads from the message to its session."""
        return self._heading(item)

    def mention(self, item: Item, length: int = 200) -> str:
        return "\n".join([self._heading(item), *self._screen.wrap(harmless(shorten(item.text, length)), "  ")])

    def paragraph(self, text: str, indent: str = "") -> str:
        return "\n".join(self._screen.wrap(text, indent))

    def on_day(self, moment: datetime) -> str:
        return on_day(moment)

    def hint(self, text: str) -> list[str]:
        return [dim(line) for line in self._screen.wrap(harmless(text))]

    def _conversation(self, items: Iterable[Item], chosen: str | None) -> Iterator[str]:
        """Of several messages, only the `chosen` one is whole."""
        items, session, is_abridged = list(items), None, False
        for are_actions, group in groupby(items, lambda item: item.kind == "action"):
            if are_actions:
                most = _LINES_OF_A_COMMAND if len(items) > 1 else None
                yield _block([line for action in group for line in self._action(action, most)])
                continue
            for item in group:
                if item.kind == "message" and item.session != session:
                    session = item.session
                    yield self._session_heading(item)
                is_whole = item.id == chosen or item.kind != "message"
                lines = self._text(item.text if is_whole else undecorated(_conclusion(item)))
                if not is_whole and (len(lines) > _LINES_OF_A_MESSAGE or item.conclusion_start):
                    lines, is_abridged = _first_lines(lines, _LINES_OF_A_MESSAGE), True
                lines += self._screen.wrap(dim(harmless(_changed(item.files))), "  ") if item.files else ()
                yield _block([self._heading(item) + bold(" ◀") * (item.id == chosen), *lines])
        if is_abridged:
            yield from self.hint("Long messages are shortened here. `lorebook get ID` shows one in full.")

    def _text(self, markdown: str) -> list[str]:
        """Blocks of code are not wrapped, so that they can be copied."""
        lines, is_code = [], False
        for line in harmless(markdown).split("\n"):
            is_code ^= line.lstrip().startswith("```")
            lines += [f"  {line}"] if is_code else self._screen.wrap(line, "  ")
        return lines

    def _heading(self, item: Item, title: str | None = None) -> str:
        has_time_of_day = item.kind in ("message", "action") and not item.time_inferred
        facts = [day_and_time(item.time) if has_time_of_day else day(item.time), _author(item)]
        facts += [f"until {day(item.until)}" if item.until else None, self._elsewhere(item.domain)]
        facts += [item.replaced_by and f"since replaced by [{item.replaced_by}]"]
        start = f"{styled_id(item.id)} "
        if title:
            lines = [start + bold(self._screen.fit(harmless(title), cells(start))), *self._facts(*facts)]
        else:
            lines = self._screen.facts((harmless(fact) for fact in facts if fact), start, "  ")
        if item.needs_check:
            warning = f"This may be out of date: commit {item.needs_check[:12]} changed the code that it is about."
            lines += self._screen.wrap(click.style(warning, fg="red"), "  ")
        return "\n".join(lines)

    def _session_heading(self, first: Item) -> str:
        name = bold(harmless(f"session:{first.session}"))
        facts = first.title, first.branch and f"on the branch {first.branch}", self._elsewhere(first.domain)
        return _block([name, *self._facts(*facts, indent="")])

    def _action(self, action: Item, most: int | None) -> list[str]:
        verb = _VERBS.get(str(action.type), str(action.type)) + outcome(action).replace("unknown", "outcome unknown")
        verb = click.style(harmless(verb), fg="red") if action.status in ("failed", "rejected") else dim(harmless(verb))
        start = f"{styled_id(action.id)} {dim(f'{action.time.astimezone():%H:%M}')} {verb} "
        lines = _first_lines(self._screen.wrap(self.marked(harmless(action.text)), start, "    "), most)
        if action.description:
            lines += self._facts(f"# {action.description}", indent="    ")
        if action.error:
            bar = click.style("    │ ", fg="red")
            lines += _first_lines(self._screen.wrap(self.marked(harmless(action.error)), bar, bar), most)
        return lines

    def _facts(self, *facts: str | None, indent: str = "  ") -> list[str]:
        return self._screen.facts((harmless(fact) for fact in facts if fact), indent)

    def _detail(self, name: str, text: str) -> list[str]:
        return self._screen.wrap(f"{dim(f'{name}:')} {self.marked(harmless(text))}", "  ", "    ")

    def _elsewhere(self, domain: str) -> str | None:
        return None if domain in self._here else domain


def host_title(name: str | None) -> str | None:
    return hosts.get(name).title if name in hosts.NAMES else name


def _author(item: Item) -> str | None:
    if item.kind != "message":
        return kind_of(item) if item.kind != "action" else _joined(_action_name(item), host_title(item.host))
    who = item.speaker or (_user(item) if item.role == "user" else None)
    return ", in ".join(filter(None, (who, host_title(item.host)))) or item.role


def _action_name(action: Item) -> str:
    return str(action.type).replace("_", " ") + outcome(action)


def _user(item: Item) -> str:
    """In a chat, the user may be anybody."""
    return "you" if item.domain == PERSONAL or item.domain.startswith("project:") else "user"


def _conclusion(message: Item) -> str:
    return message.text[message.conclusion_start or 0 :].partition(REPORT_LABEL)[0].strip() or message.text


def _turn(item: Item) -> str:
    return item.ref or ""


def _changed(files: Sequence[str]) -> str:
    more = [f"{len(files) - _MOST_FILES} more"] * (len(files) > _MOST_FILES)
    return f"Changed {listed([*files[:_MOST_FILES], *more])}."


def _tally(actions: Iterable[Item]) -> str:
    kinds = Counter(str(action.type).replace("_", " ") for action in actions)
    return f"This turn had {listed(counted(count, kind) for kind, count in kinds.items())}."


def _first_lines(lines: list[str], most: int | None) -> list[str]:
    if most is None or len(lines) <= most + 1:
        return lines
    return [*lines[:most], dim(f"    … {len(lines) - most:,} more lines")]


def _best_lines(lines: list[str], most: int) -> list[str]:
    """The first line, which says who speaks, and then the run of lines that has the most marked words."""
    if len(lines) <= most + 1:
        return lines
    marks = [line.count(_MARK) for line in lines]
    start = max(range(1, len(lines) - most + 2), key=lambda at: sum(marks[at : at + most - 1]))
    gap, end = [dim("    …")], start + most - 1
    return [lines[0], *(gap if start > 2 else lines[1:start]), *lines[start:end], *gap * (end < len(lines))]


def _joined(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


def _block(lines: Iterable[str]) -> str:
    return "\n".join(lines) + "\n"
