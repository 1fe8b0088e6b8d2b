"""Language models, behind one seam: a host's own command run headless, or a service."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from lorebook.base.home import Home
from lorebook.base.settings import Config
from lorebook.hosts import HOSTS

MOST_OUTPUT = 4_000


class Answer(NamedTuple):
    """`tokens` are those that went in and came out, or 0 if the model does not say."""

    text: str
    tokens: tuple[int, int] = (0, 0)


class Model(Protocol):
    takes_bounds: bool
    """Whether its schema may limit lengths."""
    most_output: int
    """The tokens to reserve for an answer."""

    def ask(self, instructions: str, episode: str, schema: Mapping[str, object]) -> Answer:
        """One stateless request. Failures are raised as `Unavailable`."""


def with_schema(instructions: str, schema: str) -> str:
    """For a model that nothing else holds to the schema."""
    return f"{instructions}\n\nAnswer with JSON alone, of this schema: {schema}"


def open_model(home: Home, config: Config) -> Model:
    from lorebook.distill.models import commands, services

    provider, _, name = config.distiller.partition(":")
    if provider in HOSTS:
        return commands.COMMANDS[provider](home, name, config.distill_timeout)
    return services.SERVICES[provider](name, config.distiller_url, config.distiller_key, config.distill_timeout)
