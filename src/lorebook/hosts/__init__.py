"""One package per host, each with three modules.

`hook` turns a payload into a `HookEvent`, `transcript` reads the host's own record of a session, and
`wiring` launches, installs and checks. They load separately, because a hook can afford only the first.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from lorebook.hosts.contracts import HookReader, TranscriptReader, Wiring

# A host's name is also its command and its package.
HOSTS = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
}
OPENCLAW = "openclaw"
"""It serves chats and not folders, is never launched, and is wired through its own command. It has only `hook`
in common with the others."""
VENDORS = ("chatgpt", "claude.ai", "grok")
"""Chat services, which are known only through their exports."""
EVERY_HOST = HOSTS | {OPENCLAW: "OpenClaw"}


def hook_reader(host: str) -> "HookReader":
    return _load(host, "hook")  # type: ignore[return-value]


def transcript_reader(host: str) -> "TranscriptReader":
    return _load(host, "transcript")  # type: ignore[return-value]


def wiring(host: str) -> "Wiring":
    return _load(host, "wiring")  # type: ignore[return-value]


def transcript_folder(host: str) -> "Path":
    return wiring(host).folder() / transcript_reader(host).Transcript.subfolder


def _load(host: str, part: str) -> object:
    if host not in (choices := EVERY_HOST if part == "hook" else HOSTS):
        from lorebook.base.errors import NotFound

        raise NotFound(f"No host {host!r}. Choose from: {', '.join(choices)}.")
    name = f"{__name__}.{host}.{part}"
    __import__(name)
    return sys.modules[name]
