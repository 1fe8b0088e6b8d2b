"""Domains, and the views that confine a caller to some of them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from lorebook.base.errors import InvalidInput

PERSONAL = "personal"

_DOMAIN = re.compile(r"personal|(project|cron|team):\S+|(dm|group):[^\s:]+:\S+|topic:[^\s:]+:\S+:[^\s:]+")
_PATTERN = re.compile(r"(project|cron|dm|group|topic):([^\s*]+:)?\*")


def is_pattern(name: str) -> bool:
    """A pattern, such as `topic:*` or `topic:telegram:-100123:*`, stands for all domains whose names begin so."""
    return bool(_PATTERN.fullmatch(name)) and name.isprintable()


def matches(pattern: str, domain: str) -> bool:
    return domain.startswith(pattern.removesuffix("*"))


def check_domain(domain: str) -> str:
    if not (_DOMAIN.fullmatch(domain) and domain.isprintable()):
        if re.fullmatch(r"[\w.-]+", domain):
            raise InvalidInput(f"{domain!r} is not a domain. Write project:{domain} for that project, or personal.")
        raise InvalidInput(
            f"{domain!r} is not a domain. Write personal, project:NAME, dm:CHANNEL:PEER, "
            "group:CHANNEL:ID, topic:CHANNEL:GROUP:N, cron:JOB or team:NAME."
        )
    return domain


@dataclass(frozen=True)
class View:
    """What one caller may read and write.

    `domain` is where it writes. `own` adds the other ids under which the same project is known, and
    `reads` is everything that it may see. Of that, it cannot change what is only `granted`. `checkout` is the top of
    the Git working tree that the caller is in, if any.
    """

    persona: str
    domain: str
    own: tuple[str, ...]
    reads: tuple[str, ...]
    checkout: str = ""
    granted: tuple[str, ...] = ()

    @classmethod
    def of(cls, persona: str, domain: str, *aliases: str) -> "View":
        own = (domain, *aliases)
        is_owner = domain.startswith(("project:", "cron:"))
        return cls(persona, domain, own, (*own, PERSONAL) if is_owner else own)

    @classmethod
    def only(cls, persona: str, domain: str) -> "View":
        """Return a view of a single domain, without `personal`."""
        return cls(persona, domain, (domain,), (domain,))

    def also_reading(self, domains: Iterable[str]) -> "View":
        """The same view, which may read some more domains but not change them."""
        new = tuple(dict.fromkeys(domain for domain in domains if domain not in self.reads))
        return replace(self, reads=(*self.reads, *new), granted=(*self.granted, *new))

    def renamed(self, present_name: Callable[[str], str]) -> "View":
        """The same view, after some of its domains were merged into others."""
        changeable = [domain for domain in self.reads if domain not in self.granted]
        own, reads = (tuple(dict.fromkeys(map(present_name, domains))) for domains in (self.own, changeable))
        view = replace(self, domain=own[0], own=own, reads=reads, granted=())
        return view.also_reading(map(present_name, self.granted))

    def may_write(self, domain: str) -> bool:
        return domain in self.own or (domain == PERSONAL and PERSONAL in self.reads)
