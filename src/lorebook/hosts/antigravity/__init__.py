"""Antigravity CLI."""

from lorebook.hosts.host import Host

HOST = Host(
    "antigravity",
    "Antigravity CLI",
    program="agy",
    resume="--conversation",
    first_prompt="--prompt-interactive",
    history="transcript",
    hooks="hook",
    wiring="wiring",
)
