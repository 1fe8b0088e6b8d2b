"""Making an extract of a message easy for a person to read, on a terminal or in the viewer."""

import re

# Markdown's fences, rules, heading marks and emphasis only get in the way of an extract.
_DECORATION = re.compile(r"(?m)^(?: *```\w*|[-|: ]{3,})$|^#{1,6} ")
_STRONG = re.compile(r"(?<![\w/*])\*\*(?=[\w`])([^\n*]{1,300})\*\*(?![\w/])")


def undecorated(markdown: str) -> str:
    text = _STRONG.sub(r"\1", _DECORATION.sub("", markdown))
    return "\n".join(line for line in text.splitlines() if line.strip()) or markdown
