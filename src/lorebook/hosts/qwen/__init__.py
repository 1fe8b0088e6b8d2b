"""Qwen Code."""

from lorebook.hosts.host import Host

HOST = Host(
    "qwen",
    "Qwen Code",
    resume="--resume",
    first_prompt="--prompt-interactive",
    history="transcript",
    hooks="hook",
    wiring="wiring",
    launch="wiring",
)
