"""Rendering stored text as HTML. The text can neither inject tags nor make the browser fetch anything."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from lorebook.base.ids import CITED
from lorebook.search.matched_words import matched_words

_LONGEST_RENDERED = 20_000
"""A pasted log is shown plain: parsing it would hold up the page."""
_NOT_TEXT = re.compile(r"<[^>]*>|&#?\w+;")
_PASSAGE = 400
"""Characters, which are a few lines."""
_FRONT_MATTER = re.compile(r"\A---\r?\n([\w-]+:.*?\n)---(?=\r?\n|\Z)", re.DOTALL)
_FILE_LINK = re.compile(r"\[(`?[\w./-]{1,200}\.\w+(?::\d+)?`?)\]\(/[^()\s]{1,400}\)")
"""Codex links a file's name to its absolute path, which a browser cannot follow."""
_FORMATTER = HtmlFormatter(nowrap=True)


def markdown(text: str, url: Callable[..., str], *, is_typed: bool = False) -> Markup:
    """Render Markdown. `url` builds a cited item's address. Typed text gets no emphasis, so `__init__` survives."""
    if len(text) > _LONGEST_RENDERED:
        return Markup('<p class="plain">{}</p>').format(text)
    text = text if is_typed else _FILE_LINK.sub(r"\1", text)
    return Markup(_renderer(is_typed).render(_FRONT_MATTER.sub(r"```yaml\n\1```", text), {"url": url}))


def code(text: str, language: str) -> Markup:
    """Highlight code if its language or its file's extension is known, and otherwise escape it."""
    lexer = len(text) <= _LONGEST_RENDERED and _lexer(language.rpartition(".")[2])
    return Markup(highlight(text, lexer, _FORMATTER)) if lexer else escape(text)


def highlighted(text: str, query: str, *, is_target: bool = False) -> Markup:
    """Mark a query's words in plain text, or between the tags of `Markup`.

    If it `is_target`, the first mark of the passage with the most of those words gets the id `match`.
    """
    html = str(escape(text))
    # Blanks of the same length keep each word's position.
    matches = matched_words(_NOT_TEXT.sub(lambda found: " " * len(found[0]), html), query, typing=True)
    target = _densest(matches)[1] if is_target else None
    pieces, done = [], 0
    for word in matches:
        pieces += [html[done : word.start()], '<mark id="match">' if word is target else "<mark>", word[0], "</mark>"]
        done = word.end()
    return Markup("".join([*pieces, html[done:]]))


def match_strength(text: str, query: str) -> int:
    """The most different words of a query that one passage of a text has."""
    return _densest(matched_words(text, query, typing=True))[0]


def without_ids(text: str) -> str:
    """An entry's text without the ids that it cites, which mean nothing to a reader."""
    return re.sub(f" ?{CITED.pattern}", "", text)


def with_commands(message: str) -> Markup:
    """Render one of our own messages, with the commands between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _densest(matches: Sequence[re.Match[str]]) -> tuple[int, re.Match[str] | None]:
    """How many different words the best passage has, and its first."""

    def variety(first: int) -> int:
        near = (word for word in matches[first : first + 40] if word.start() - matches[first].start() < _PASSAGE)
        return len({word[0].casefold() for word in near})

    best = max(range(len(matches)), key=variety, default=None)
    return (0, None) if best is None else (variety(best), matches[best])


@lru_cache(maxsize=256)
def _lexer(name: str) -> Any:
    try:
        return name and get_lexer_by_name(name, stripnl=False)
    except ClassNotFound:
        return None


def _render_text(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: dict[str, Any]) -> str:
    link = Markup('<a class="id" href="{}">{}</a>')
    return CITED.sub(lambda cited: link.format(env["url"]("/item", id=cited[1]), cited[0]), escape(tokens[at].content))


def _render_image(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: dict[str, Any]) -> str:
    return str(escape(f"![{tokens[at].content}]({tokens[at].attrs['src']})"))


def _render_cell(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: dict[str, Any]) -> str:
    """Leave out a table cell's alignment, which would be an inline style."""
    return f"<{tokens[at].tag}>"


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        """Allow only web and mail links. Any other is shown as it was typed."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


@cache
def _renderer(is_typed: bool) -> MarkdownIt:
    options = {"breaks": True, "highlight": lambda text, language, _: str(code(text, language))}
    # These would swallow what somebody typed.
    renderer = _Markdown("js-default", options).disable(["entity", "escape", "reference", *["emphasis"] * is_typed])
    rules = {"text": _render_text, "image": _render_image, "th_open": _render_cell, "td_open": _render_cell}
    for name, rule in rules.items():
        renderer.add_render_rule(name, rule)
    return renderer
