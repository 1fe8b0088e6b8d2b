"""Gemini CLI."""

from lorebook.hosts.host import Host

HOST = Host(
    "gemini",
    "Gemini CLI",
    resume="--resume",
    hooks="hook",
    history="transcript",
    wiring="wiring",
    launch="wiring",
    headless="headless",
)
