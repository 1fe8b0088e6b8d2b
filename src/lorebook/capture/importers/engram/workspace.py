"""Recognising a workspace, and telling the persona and the domain to which each part of it belongs."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lorebook.base.errors import InvalidInput
from lorebook.base.ids import slug
from lorebook.base.jsonl import Row
from lorebook.base.settings import Config
from lorebook.base.values.chats import Chat
from lorebook.base.values.views import PERSONAL
from lorebook.capture.chats import persona_of
from lorebook.capture.importers.folders import json_object
from lorebook.capture.importers.job import Job
from lorebook.capture.routing import Place
from lorebook.personas.folders import Personas
from lorebook.store.memory.projects import resolve_domain

REGISTRY = "memory/domains/registry.json"

_SETTINGS = {"agent": str, "qmd": dict, "workspace": dict, "kg": dict, "oll": dict}
_CHAT_TYPES = ("topic-thread", "peer-direct", "group-direct", "meta-domain")
# Engram has named the folders of sessions in all of these ways.
_TOPIC = re.compile(r"telegram(?:-group)?--?([0-9]+)-(?:topic-|thread-)?([0-9]+)")
_TELEGRAM = re.compile(r"telegram-(group-|direct-|dm-)?(-?)([0-9]+)")
_OTHER_CHAT = re.compile(r"([a-z]+)-(?:(?:group|channel)-(.+)|(?:direct|dm)-(.+)|([0-9]+))")
_CRON = re.compile(r"cron-([\w-]+?)(?:-run-.+)?")
_SUPERGROUP = re.compile(r"100[0-9]{10}")


def is_workspace(folder: Path) -> bool:
    """Relic has an `engram.json` too, and Engram works without one, so that name decides nothing."""
    if not ((folder / "memory").is_dir() or (folder / "life").is_dir()):
        return False
    settings = json_object(folder / "engram.json")
    return (
        any(isinstance(settings.get(key), type) for key, type in _SETTINGS.items())
        or isinstance(json_object(folder / REGISTRY).get("domains"), dict)
        or any(folder.glob("memory/agent-*/main/????-??-??.md"))
    )


@dataclass(frozen=True)
class Domain:
    """One of Engram's domains, with its entry in the registry and the chat to which that binds it."""

    name: str
    entry: Row
    chat: Chat | None


class Workspace:
    def __init__(self, root: Path, job: Job) -> None:
        self.root, self._job, self._config = root, job, Config(job.store.home)
        self.agent = str(json_object(root / "engram.json").get("agent") or "main").removeprefix("agent-")
        self.persona = job.persona or self._agents_persona()
        self.personal = self._place(PERSONAL)
        entries = json_object(root / REGISTRY).get("domains")
        self.is_registry_damaged = (root / REGISTRY).exists() and not isinstance(entries, dict)
        self.domains = {
            name: Domain(name, entry, self._bound_chat(entry))
            for name, entry in (entries.items() if isinstance(entries, dict) else ())
            if isinstance(entry, dict)
        }
        self._places: dict[str, Place] = {}

    def place_of_domain(self, name: str) -> Place:
        domain = self.domains.get(name, Domain(name, {}, None))
        if domain.chat:
            return self._place_of_chat(domain.chat)
        if domain.entry.get("type") in _CHAT_TYPES:
            return self._place_of_unknown_chat(name)
        if domain.entry.get("type") == "cron-task":
            return self._place(f"cron:{slug(name) or 'engram'}")
        project = f"project:{slug(name) or 'engram'}"
        with suppress(InvalidInput):  # Several projects have the name, and it joins none of them.
            project = resolve_domain(self._job.store, project)[0]
        return self._place(project)

    def place_of_session(self, folder: str) -> Place:
        if folder == "main":
            return self.personal
        if cron := _CRON.fullmatch(folder):
            return self._place(f"cron:{cron[1]}")
        chat = self._session_chat(folder)
        return self._place_of_chat(chat) if chat else self._place_of_unknown_chat(folder)

    def persona_advice(self) -> str | None:
        """What to do if the user's searches, or the agent's chats, use another persona than this one."""
        told = f"{self.root} goes to the persona {self.persona}."
        if self.persona != persona_of(self._config, self.agent):
            return f"{told} For its agent to use that, install OpenClaw's plugin with `--persona {self.persona}`."
        if self.persona != self._config.default_persona:
            return f"{told} Search it with `--persona {self.persona}`."
        return None

    def _agents_persona(self) -> str:
        """The agent's persona if it has one here. A new one would hide its memory from the user's searches."""
        own, personas = (
            persona_of(self._config, self.agent),
            Personas(self._job.store.home, self._config.personas_folder),
        )
        return own if own != self.agent or own in personas.ids() else self._config.default_persona

    def _bound_chat(self, entry: Row) -> Chat | None:
        """Engram binds only Telegram's chats, and ignores the sign of their ids."""

        def number(binding: str, key: str) -> str:
            text = str(entry[binding].get(key)).removeprefix("-") if isinstance(entry.get(binding), dict) else ""
            return text if text.isascii() and text.isdecimal() else ""

        if (group := number("topic", "chatId")) and (topic := number("topic", "topicId")):
            return Chat("topic", self.agent, "telegram", f"-{group}:{topic}")
        if group := number("group", "chatId"):
            return Chat("group", self.agent, "telegram", f"-{group}")
        return Chat("dm", self.agent, "telegram", peer) if (peer := number("peer", "chatId")) else None

    def _session_chat(self, folder: str) -> Chat | None:
        if found := _TOPIC.fullmatch(folder):
            return Chat("topic", self.agent, "telegram", f"-{found[1]}:{found[2]}")
        if found := _TELEGRAM.fullmatch(folder):
            kind, sign, number = found.groups()
            if not (kind or sign):
                return self._chat_of_number(number)
            if kind in (None, "group-"):
                return Chat("group", self.agent, "telegram", f"-{number}")
            return Chat("dm", self.agent, "telegram", number)
        if found := _OTHER_CHAT.fullmatch(folder):
            channel, group, peer, number = found.groups()
            return Chat("dm" if peer else "group", self.agent, channel, peer or group or number)
        return None

    def _chat_of_number(self, number: str) -> Chat:
        """`telegram-N` is a supergroup without its -100, unless the number is known as another chat."""
        chats = [domain.chat for domain in self.domains.values() if domain.chat]
        known = {chat.id.partition(":")[0] for chat in chats}
        if number in known or f"telegram:{number}" in self._config.owners:
            return Chat("dm", self.agent, "telegram", number)
        is_whole = f"-{number}" in known or _SUPERGROUP.fullmatch(number)
        return Chat("group", self.agent, "telegram", f"-{number}" if is_whole else f"-100{number}")

    def _place_of_chat(self, chat: Chat) -> Place:
        """Where the chat's turns would go, by the owners and the bindings."""
        if chat.domain not in self._places:
            place = self._job.router.place_chat(chat, self.persona)
            self._places[chat.domain] = self._place(place.domain if place else chat.domain)
        return self._places[chat.domain]

    def _place_of_unknown_chat(self, name: str) -> Place:
        """Strangers may have written there, so it is kept out of `personal`, in a domain that no chat has."""
        place = self._place_of_chat(Chat("group", self.agent, "engram", slug(name) or "unnamed"))
        if place.domain.startswith("group:engram:"):
            self._job.tally.warn(
                f"Engram's {name!r} names no known chat, and goes to {place.domain}. "
                "`lorebook domains merge` joins that to a chat."
            )
        return place

    def _place(self, domain: str) -> Place:
        return Place(self.persona, self._job.domain or domain)
