"""The personas and domains that a new token gets by default."""

from collections.abc import Sequence

from lorebook.app.api import Lorebook
from lorebook.base.errors import InvalidInput
from lorebook.base.home import Home
from lorebook.base.values.views import PERSONAL
from lorebook.doors.server.tokens import Access
from lorebook.personas.folders import DEFAULT


def default_token_scope(
    home: Home | None, access: Access, personas: Sequence[str], domains: Sequence[str], *, everywhere: bool
) -> tuple[Sequence[str], Sequence[str]]:
    """Return its personas and domains. If the tenant is a `home`, names are checked, and projects get their ids."""
    if access == "mirror" and home:
        raise InvalidInput("A mirror gets wiped, and so cannot be this home. Give it its own --tenant.")
    if access not in ("read", "write"):
        return personas, domains
    domains = domains or (() if everywhere else (PERSONAL,))
    if home is None:
        return personas or (DEFAULT,), domains

    def resolved(domain: str) -> str:
        with Lorebook.open(home.root, domain=domain) as book:
            return book.view.domain

    with Lorebook.open(home.root) as book:
        checked = [book.personas.path(persona).name for persona in personas or [book.config.default_persona]]
    return checked, list(map(resolved, domains))
