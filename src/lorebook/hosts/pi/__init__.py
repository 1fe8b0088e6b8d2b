"""Pi."""

from lorebook.hosts.host import Host

HOST = Host("pi", "Pi", resume="--session", history="transcript", launch="wiring", hooks="hook", wiring="wiring")
