"""OpenCode."""

from lorebook.hosts.host import Host

HOST = Host(
    "opencode",
    "OpenCode",
    resume="--session",
    first_prompt="--prompt",
    history="history",
    hooks="hook",
    wiring="wiring",
)
