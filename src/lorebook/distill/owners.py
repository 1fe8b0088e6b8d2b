"""Who distills a domain's new turns: an agent when the user asks (foreground), or a model by itself (background).

The background owns only what is said from the recorded moment on. Everything else that is undistilled stays
with the foreground, so a change of owner loses nothing. If the user agrees, the background works through that
history too, and each batch goes to whichever comes to it first.
"""

from dataclasses import dataclass
from datetime import datetime

from lorebook.base import times
from lorebook.base.errors import InvalidInput, Refused
from lorebook.base.ids import derived_id
from lorebook.base.settings import Config
from lorebook.distill.models import distiller
from lorebook.store.kinds.distilling import OWNER_CHANGED
from lorebook.store.state.rows import Ownership
from lorebook.store.store import Store

_WHOLE_HOME, _HISTORY = derived_id("owner"), derived_id("owner of history")


@dataclass(frozen=True)
class Owner:
    domain: str
    owner: str
    since: datetime | None
    history: bool = False


def owner_of(store: Store, persona: str, domain: str) -> Owner:
    if (since := background_since(store, persona, domain)) is None:
        return Owner(domain, "foreground", None)
    return Owner(domain, "background", times.to_datetime(since), takes_history(store))


def background_since(store: Store, persona: str, domain: str) -> int | None:
    owners = store.table(Ownership)
    home, own = owners.first(target=_WHOLE_HOME), owners.first(target=derived_id("owner", persona, domain))
    if home is None or home.owner == "foreground" or (own and own.owner == "foreground"):
        return None
    return max(home.since, own.since if own else 0)


def follow_settings(store: Store, config: Config) -> None:
    """Record the moment at which a model was chosen or given up, however the setting was changed."""
    wanted = "foreground" if distiller(config) == "off" else "background"
    _set_owner(store, _WHOLE_HOME, wanted, default="foreground")
    if wanted == "foreground":
        take_history(store, takes=False)


def takes_history(store: Store) -> bool:
    return store.table(Ownership).count(target=_HISTORY, owner="background") > 0


def take_history(store: Store, *, takes: bool) -> None:
    _set_owner(store, _HISTORY, "background" if takes else "foreground", default="foreground")


def hand_over(store: Store, config: Config, persona: str, domain: str, owner: str) -> None:
    if owner not in ("foreground", "background"):
        raise InvalidInput(f"No owner {owner!r}. Choose from: foreground, background.")
    if owner == "background" and distiller(config) == "off":
        raise Refused(
            "No model is configured for distilling in the background. Choose one with `lorebook distill configure`."
        )
    _set_owner(store, derived_id("owner", persona, domain), owner, default="background")


def _set_owner(store: Store, target: str, owner: str, *, default: str) -> None:
    recorded = store.table(Ownership).first(target=target)
    if (recorded.owner if recorded else default) != owner:
        with store.write() as drafts:
            drafts.append(OWNER_CHANGED.draft([target], {"owner": owner, "time": times.now()}))
