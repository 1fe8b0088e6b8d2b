"""Cursor."""

from lorebook.hosts.host import Host

HOST = Host(
    "cursor", "Cursor", program="cursor-agent", resume="--resume", history="transcript", hooks="hook", wiring="wiring"
)
