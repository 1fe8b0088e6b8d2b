"""The remotes of a home: each a folder with its settings and key, and a ledger of what is known to lie there."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lorebook.files import write_atomically
from lorebook.home import Home
from lorebook.model.errors import InvalidInput, NotFound, Refused
from lorebook.sync import keys
from lorebook.sync.scope import Scope
from lorebook.sync.storage import SCHEMES, Storage

_SETTINGS = "remote.json"


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    encrypted: bool
    scope: Scope


@dataclass(frozen=True)
class Secrets:
    """`marker` is the remote's own file as it was when it was added. `options` may hold a bucket's credentials."""

    marker: str
    key: str | None = field(repr=False)
    options: Mapping[str, str] = field(repr=False)


def add(home: Home, name: str, url: str, passphrase: str | None, scope: Scope, options: Mapping[str, str]) -> Remote:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise InvalidInput(f"{name!r} cannot be a remote's name. Use letters, digits and hyphens.")
    if name in names(home):
        raise Refused(f"There is a remote {name} already. Choose another name, or `lorebook remote remove` it first.")
    if url.startswith("/"):
        if Path(url).resolve().is_relative_to(Path(home.root).resolve()):
            raise InvalidInput(f"{url} is inside Lorebook's home. Choose a folder that other machines see.")
        Path(url).mkdir(exist_ok=True)
    elif url.partition("://")[0] not in SCHEMES:
        raise InvalidInput(f"{url} is no folder or bucket. Give a path, or an s3://, gs:// or az:// address.")
    storage = Storage(url, options)
    if storage.read(keys.MARKER) is None:
        storage.create(keys.MARKER, keys.new_marker(passphrase))
    marker = storage.read(keys.MARKER) or b""
    key = keys.unlock(marker, passphrase, url)
    remote, secrets = Remote(name, url, key is not None, scope), Secrets(marker.decode(), key, options)
    settings = {"remote": asdict(remote), "secrets": asdict(secrets)}
    write_atomically(Path(home.folder("remotes", name), _SETTINGS), json.dumps(settings, indent=2).encode())
    return remote


def names(home: Home) -> list[str]:
    return sorted(file.parent.name for file in Path(home.path("remotes")).glob(f"*/{_SETTINGS}"))


def load(home: Home, name: str) -> tuple[Remote, Secrets]:
    try:
        settings = json.loads((file := folder_of(home, name) / _SETTINGS).read_bytes())
        remote = settings["remote"] | {"scope": Scope(**settings["remote"]["scope"])}
        return Remote(**remote), Secrets(**settings["secrets"])
    except (ValueError, LookupError, TypeError):
        raise InvalidInput(f"{file} is damaged. Run `lorebook remote remove {name}`, and add it again.") from None


def remove(home: Home, name: str) -> None:
    shutil.rmtree(folder_of(home, name))


def folder_of(home: Home, name: str) -> Path:
    if name not in names(home):
        raise NotFound(f"There is no remote {name!r}. `lorebook remote list` shows those that there are.")
    return Path(home.path("remotes", name))
