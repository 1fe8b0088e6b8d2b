"""Language models, behind one interface: a host's own command run headless, or a service."""

import re
from collections.abc import Mapping
from typing import Protocol

from lorebook import hosts
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.answers import Answer
from lorebook.base.values.formatting import listed

with lazy_imports():
    from lorebook.distill.models import commands, services

MOST_OUTPUT = 4_000


class Model(Protocol):
    takes_bounds: bool
    """Whether its schema may limit lengths."""
    most_output: int
    """The tokens to reserve for an answer."""

    def ask(self, instructions: str, episode: str, schema: Mapping[str, object]) -> Answer:
        """One stateless request. Failures are raised as `Unavailable`."""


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


def open_model(home: Home, config: Config) -> Model:
    provider, _, name = distiller(config).partition(":")
    if provider in services.SERVICES:
        return services.SERVICES[provider](name, config.distiller_url, config.distiller_key, config.distill_timeout)
    return commands.HostCommand(home, hosts.get(provider), name, config.distill_timeout)
