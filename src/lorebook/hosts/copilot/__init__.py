"""Copilot CLI."""

from lorebook.hosts.host import Host

HOST = Host(
    "copilot",
    "Copilot CLI",
    resume="--resume",
    first_prompt="--interactive",
    history="transcript",
    hooks="hook",
    wiring="wiring",
    launch="wiring",
)
