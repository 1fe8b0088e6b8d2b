"""Who is calling a route, and what they chose to see."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request

from lorebook.core import Core
from lorebook.doors.server.guest import Guest, ViewChoice
from lorebook.doors.server.service import Service
from lorebook.doors.server.tokens import Access, Token

Name = Annotated[str | None, Query(max_length=300)]


@dataclass(frozen=True)
class Bearer:
    service: Service
    token: Token
    choice: ViewChoice

    def guest(self, access: Access = "read", tenant: str | None = None) -> AbstractContextManager[Guest]:
        self.token.require(access)
        return self.service.guest(self.token, self.choice, tenant)

    def whole_tenant(self) -> AbstractContextManager[Core]:
        """An event can change any item by its id, so only an owner's token may exchange events."""
        self.token.require("owner")
        return self.service.use(self.token)


async def _bearer(request: Request) -> Bearer:
    return Bearer(request.app.state.service, request.state.token, ViewChoice())


async def _bearer_with_view(
    request: Request,
    persona: Annotated[Name, Query(description="One of the token's personas. Usually left out.")] = None,
    domain: Annotated[Name, Query(description="One of the token's domains, to write in and to read from.")] = None,
    all: Annotated[bool, Query(description="With a domain, read the token's others too.")] = False,
) -> Bearer:
    return Bearer(request.app.state.service, request.state.token, ViewChoice(persona, domain, all))


Caller = Annotated[Bearer, Depends(_bearer)]
CallerWithView = Annotated[Bearer, Depends(_bearer_with_view)]
