"""The persona and the domains that a chat may use."""

from dataclasses import replace

from lorebook.base.errors import InvalidInput
from lorebook.base.settings import Config
from lorebook.base.values.chats import Chat
from lorebook.base.values.views import PERSONAL, View
from lorebook.store.memory import access
from lorebook.store.memory.projects import resolve_domain
from lorebook.store.store import Store


def persona_of(config: Config, agent: str) -> str:
    return str(dict(pair.split("=", 1) for pair in config.claw_agents).get(agent, agent))


def view_of(store: Store, config: Config, chat: Chat, persona: str | None = None) -> View | None:
    """None for a cron job or a subagent that was given no domain: it is told nothing, and nothing of it is kept."""
    persona = persona or persona_of(config, chat.agent)
    if chat.parent:
        parent = view_of(store, config, chat.parent, persona)
        return parent and _subagent_view(store, parent, chat.id)
    is_owner = chat.kind == "local" or (chat.kind == "dm" and f"{chat.channel}:{chat.id}" in config.owners)
    if chat.kind == "cron" and not access.is_registered(store.database, persona, chat.domain):
        return None
    return access.current(store.database, View.of(persona, PERSONAL if is_owner else chat.domain))


def _subagent_view(store: Store, parent: View, name: str) -> View | None:
    """A model writes a subagent's task, so the domain that it names has to be one that its chat has already."""
    try:
        domain = parent.domain if name == "here" else resolve_domain(store, name)[0]
    except InvalidInput:
        return None
    is_allowed = parent.may_write(domain) or (PERSONAL in parent.reads and domain in parent.reads)
    return replace(parent, domain=domain, own=(domain,), reads=(domain,), granted=()) if is_allowed else None
