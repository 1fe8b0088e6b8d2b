"""What a new token reaches where its maker does not say."""

from collections.abc import Sequence

from lorebook.app.api import Lorebook
from lorebook.base.errors import InvalidInput
from lorebook.base.home import Home
from lorebook.base.values.views import PERSONAL
from lorebook.doors.server.tokens import Access
from lorebook.personas.folders import DEFAULT


def reach(
    home: Home | None, access: Access, personas: Sequence[str], domains: Sequence[str], *, everywhere: bool
) -> tuple[Sequence[str], Sequence[str]]:
    """Its personas and domains. With a `home` as the tenant, names are checked now, and projects get their ids."""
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
        return [book.personas.path(one).name for one in personas or [book.config.default_persona]], list(
            map(resolved, domains)
        )
