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
