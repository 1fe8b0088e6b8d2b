"""Claude Code."""

from lorebook.hosts.host import Host

HOST = Host(
    "claude",
    "Claude Code",
    resume="--resume",
    hooks="hook",
    history="transcript",
    wiring="wiring",
    launch="wiring",
    headless="headless",
)
