"""Changing the embedder: only with consent if text would leave the machine, and only if the new one works."""

from lorebook.base import http_client
from lorebook.base.errors import NeedsConsent
from lorebook.base.settings import Config, checked
from lorebook.search.embedders import Choice, open_embedder


def choose(config: Config, choice: Choice, *, may_send: bool) -> None:
    settings = {key: checked(key, value) for key, value in choice.settings.items()}
    if embedder := open_embedder(Choice(*settings.values()), download=True):
        if embedder.url and not (may_send or http_client.is_on_this_machine(embedder.url)):
            raise NeedsConsent(
                f"Every message, entry, note and search query in this home would be sent to {embedder.url}."
            )
        embedder.embed(["Does this embedder work?"], query=True)
    # In one write, or the worker might send text to one service's address with the other's settings.
    config.set(settings)
