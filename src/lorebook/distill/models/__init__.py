"""Language models, behind one interface: a host's own command run headless, or a service."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

from lorebook import hosts
from lorebook.base.errors import Declined
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.answers import Answer
from lorebook.base.values.formatting import listed

with lazy_imports():
    from lorebook.distill import evaluation
    from lorebook.distill.models import commands, services

MOST_OUTPUT = 4_000


class Model(Protocol):
    takes_bounds: bool
    """Whether its schema may limit lengths."""
    most_output: int
    """The tokens to reserve for an answer."""

    def ask(self, instructions: str, episode: str, schema: Mapping[str, object]) -> Answer:
        """One stateless request. Failures are raised as `Unavailable`."""

    def adapt(self, complaint: str) -> bool:
        """Change how requests are made, after one was declined. Returns False if nothing is left to try."""


def evaluate(model: Model, episode: str, messages: Sequence[str]) -> Answer:
    """Servers differ in what they take, and say so only by declining, which costs nothing."""
    while True:
        try:
            return model.ask(
                evaluation.INSTRUCTIONS, episode, evaluation.schema(messages if model.takes_bounds else ())
            )
        except Declined as error:
            if not model.adapt(str(error)):
                raise


def check_distiller(value: object) -> object:
    """The check for the `distiller` setting. A service needs a model's name, and a host has a default."""
    names = [host.name for host in hosts.every("headless")]
    if not re.fullmatch(rf"off|({'|'.join(names)})(:\w\S*)?|({'|'.join(services.SERVICES)}):\S+", str(value)):
        choices = listed(["off", *names], "or")
        raise ValueError(f"{choices}, or PROVIDER:MODEL with one of those or {', '.join(services.SERVICES)}")
    return value


def distiller(config: Config) -> str:
    """The `distiller` setting, checked against the hosts and the services."""
    return str(config.explain("distiller", check_distiller).value)


def open_model(home: Home, name: str, url: str | None, key: str | None, timeout: float) -> Model:
    provider, _, model = name.partition(":")
    if provider in services.SERVICES:
        return services.SERVICES[provider](model, url, key, timeout)
    return commands.HostCommand(home, hosts.get(provider), model, timeout)
