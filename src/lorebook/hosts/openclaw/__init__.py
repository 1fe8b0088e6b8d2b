"""OpenClaw. It has no `wiring`, because only its own command may change its settings: `setup.py` runs that."""

from lorebook.hosts.host import Host

HOST = Host("openclaw", "OpenClaw", hooks="hook", history="history", chats="setup")
