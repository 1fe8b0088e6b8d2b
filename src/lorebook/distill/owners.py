"""Who distills a domain's new turns: an agent when the user asks (foreground), or a model by itself (background).

The background owns only what is said from the recorded moment on. Everything else that is undistilled stays
with the foreground, so a change of owner loses nothing.
"""

from dataclasses import dataclass
from datetime import datetime

from lorebook.base import times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.ids import derived_id
from lorebook.base.settings import Config
from lorebook.store.kinds.distilling import OWNER_CHANGED
from lorebook.store.state.rows import Ownership
from lorebook.store.store import Store

_WHOLE_HOME = derived_id("owner")


@dataclass(frozen=True)
class Owner:
    domain: str
    owner: str
    since: datetime | None


def owner_of(store: Store, persona: str, domain: str) -> Owner:
    since = background_since(store, persona, domain)
    return Owner(
        domain, "foreground" if since is None else "background", None if since is None else times.to_datetime(since)
    )


def background_since(store: Store, persona: str, domain: str) -> int | None:
    home, own = _recorded(store, _WHOLE_HOME), _recorded(store, derived_id("owner", persona, domain))
    if home is None or home.owner == "foreground" or (own and own.owner == "foreground"):
        return None
    return max(home.since, own.since if own else 0)


def follow_settings(store: Store, config: Config) -> None:
    """Record the moment at which a model was chosen or given up, however the setting was changed."""
    wanted = "foreground" if config.distiller == "off" else "background"
    if (home.owner if (home := _recorded(store, _WHOLE_HOME)) else "foreground") != wanted:
        _record(store, _WHOLE_HOME, wanted)


def hand_over(store: Store, config: Config, persona: str, domain: str, owner: str) -> None:
    if owner not in ("foreground", "background"):
        raise InvalidInput(f"No owner {owner!r}. Choose from: foreground, background.")
    if owner == "background" and config.distiller == "off":
        raise Refused("The background has no model. Choose one with `lorebook distill configure`.")
    target = derived_id("owner", persona, domain)
    if (own.owner if (own := _recorded(store, target)) else "background") != owner:
        _record(store, target, owner)


def _recorded(store: Store, target: str) -> Ownership | None:
    return store.table(Ownership).first(target=target)


def _record(store: Store, target: str, owner: str) -> None:
    with store.write() as drafts:
        drafts.append(OWNER_CHANGED.draft([target], {"owner": owner, "time": times.now()}))
