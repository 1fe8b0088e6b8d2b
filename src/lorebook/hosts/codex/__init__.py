"""Codex."""

from lorebook.hosts.host import Host

HOST = Host(
    "codex",
    "Codex",
    resume="resume",
    hooks="hook",
    history="transcript",
    wiring="wiring",
    launch="wiring",
    headless="headless",
)
