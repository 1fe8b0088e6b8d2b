"""The lines that enclose all text Lorebook gives to a host, so that it is never captured back.

They hold no angle brackets, which Gemini CLI would escape.
"""

BRIEFING_START = "[lorebook:briefing]"
BRIEFING_END = "[/lorebook:briefing]"
RECALL_START = "[lorebook:recall]"
RECALL_END = "[/lorebook:recall]"

BRIEFING_LIMIT = 9_800
"""Bytes. Claude Code and Codex cut what a hook gives them at about 10,000."""
CONTEXT_BUDGET = 7_000
"""Bytes. With what a tool adds around it, a result stays under 8 KB."""


def without_spans(text: str, start: str, end: str) -> str:
    """Drop everything from each `start` through the next `end`. A `start` that is never closed stays."""
    kept = []
    position = 0
    while (opened := text.find(start, position)) >= 0 and (closed := text.find(end, opened)) >= 0:
        kept.append(text[position:opened])
        position = closed + len(end)
    return "".join(kept) + text[position:]
