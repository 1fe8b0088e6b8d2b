"""Finding a quotation in a text. Markdown, the style of quotation marks and white space may differ, but no word."""

import re

_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
# The address of a link, emphasis and code marks, and the bullet of a list.
_MARKUP = r"(?<=\])\([^()\s]{1,400}\)|[\[\]`]|\*\*|^[ \t]*(?:[-*]|#+)(?= )"
_PIECES = re.compile(rf"(?m)(?P<markup>{_MARKUP})|(?P<space>\s)|.")


def find(quote: str, text: str) -> tuple[int, int] | None:
    """Where a quotation starts and ends in a text."""
    (wanted, _), (plain, places) = _plain(quote), _plain(text)
    pattern = re.escape(wanted.strip(" …"))
    # Whole words only, or "safe" would be found in "unsafe".
    whole = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])" if quote.isascii() else pattern
    if not (found := re.search(whole, plain) if re.search(r"\w", wanted) else None):
        return None
    exact = text.find(quote, max(0, places[found.start()] - len(quote)), places[found.end() - 1] + len(quote) + 1)
    return (exact, exact + len(quote)) if exact >= 0 else (places[found.start()], places[found.end() - 1] + 1)


def _plain(text: str) -> tuple[str, list[int]]:
    """The text without markup and with single spaces, and where each of its characters stands in the original."""
    letters, places = list[str](), list[int]()
    for piece in _PIECES.finditer(text.translate(_STRAIGHT)):
        if not piece["markup"] and not (piece["space"] and letters[-1:] == [" "]):
            letters.append(" " if piece["space"] else piece[0])
            places.append(piece.start())
    return "".join(letters), places
