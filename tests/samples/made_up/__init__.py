"""A made-up host, which a test copies into `lorebook/hosts/`. Nothing in it resembles Claude Code."""

from lorebook.hosts.host import Host

HOST = Host("made-up", "Made Up", program="madeup", hooks="events", history="journal", wiring="wiring")
