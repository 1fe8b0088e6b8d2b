"""A home's remotes. Each has a folder with its settings, its key and its ledger."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lorebook.base import paths, system
from lorebook.base.errors import InvalidInput, NotFound, Refused
from lorebook.base.files import read_bytes, write_atomically
from lorebook.base.home import Home
from lorebook.base.lazy import lazy_imports
from lorebook.replication.sync.connection import Announce, Connection, is_server
from lorebook.replication.sync.scope import Scope

with lazy_imports():
    from lorebook.replication.sync import keys, storage

_SETTINGS = "remote.json"


@dataclass(frozen=True)
class Remote:
    """A server that was only signed in to is asked, and never `syncs`. A mirror may be reset `daily`."""

    name: str
    url: str
    encrypted: bool
    scope: Scope
    syncs: bool = True
    is_mirror: bool = False
    daily: bool = False


@dataclass(frozen=True)
class Secrets:
    """`marker` is the content of the marker file when the remote was added. `options` may hold bucket credentials."""

    marker: str = ""
    key: str | None = field(default=None, repr=False)
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str | None = field(default=None, repr=False)


def check_is_new(home: Home, name: str) -> None:
    if not (re.fullmatch(r"\w[\w-]{0,63}", name) and paths.is_valid_here(name)):
        raise InvalidInput(f"{name!r} cannot be a remote's name. Use letters, digits and hyphens.")
    if paths.spelled_on_disk(home.path("remotes"), name) in names(home):
        raise Refused(f"There is a remote {name} already. Choose another name, or `lorebook remote remove` it first.")


def add(
    home: Home, name: str, url: str, ask: Callable[[bool], str | None], scope: Scope, options: Mapping[str, str]
) -> Remote:
    """Add a folder or a bucket. `ask` is told whether the remote is new, and returns the passphrase."""
    check_is_new(home, name)
    if paths.is_absolute(url):
        if Path(url).resolve().is_relative_to(Path(home.root).resolve()):
            raise InvalidInput(f"{url} is inside Lorebook's home. Choose a folder that other machines see.")
    elif url.partition("://")[0] not in storage.SCHEMES:
        raise InvalidInput(f"{url} is not a folder or a bucket. Give a path, or an s3://, gs:// or az:// address.")
    is_absent = paths.is_absolute(url) and not Path(url).exists()
    passphrase = ask(is_new := is_absent or storage.Storage(url, options).read(keys.MARKER) is None)
    if is_absent:
        Path(url).mkdir(exist_ok=True)
    files = storage.Storage(url, options)
    if is_new:
        files.create(keys.MARKER, keys.new_marker(passphrase))
    marker = files.read(keys.MARKER) or b""
    key = keys.unlock(marker, passphrase, url)
    return save(home, Remote(name, url, key is not None, scope), Secrets(marker.decode(), key, options))


def sign_in(home: Home, remote: Remote, token: str | Announce) -> Remote:
    """Save a server's token if its access suits the remote. Given a function instead, use the device flow."""
    if not isinstance(token, str):
        with closing(Connection(remote.name, remote.url, None)) as connection:
            token = connection.sign_in(token)
    with closing(Connection(remote.name, remote.url, token := token.strip())) as connection:
        access = connection.get("/v1/status")["access"]
    needed = "mirror" if remote.is_mirror else "owner" if remote.syncs else access
    if access == "mirror" and not remote.is_mirror and remote.syncs:
        raise Refused("That token is a mirror's. Use `lorebook mirror add`, which sends only the domains you choose.")
    if access != needed:
        otherwise = "" if remote.is_mirror else "; or to search and remember there, `lorebook login NAME URL`"
        advice = f"On the server, run `lorebook token create NAME --access {needed}`{otherwise}."
        raise Refused(f"That token has {access} access, and cannot sync. {advice}")
    return save(home, remote, Secrets(token=token))


def save(home: Home, remote: Remote, secrets: Secrets) -> Remote:
    settings = {"remote": asdict(remote), "secrets": asdict(secrets)}
    write_atomically(Path(home.folder("remotes", remote.name), _SETTINGS), json.dumps(settings, indent=2).encode())
    return remote


def connect(home: Home, name: str, **params: object) -> Connection:
    remote, secrets = load(home, name)
    if not is_server(remote.url):
        raise InvalidInput(f"{name} is a folder or a bucket, so it cannot be queried. Give the name of a server.")
    return Connection(name, remote.url, secrets.token, params)


def listed(home: Home) -> list[Remote]:
    return [load(home, name)[0] for name in names(home)]


def synced(home: Home) -> list[str]:
    return [remote.name for remote in listed(home) if remote.syncs]


def names(home: Home) -> list[str]:
    return sorted(file.parent.name for file in Path(home.path("remotes")).glob(f"*/{_SETTINGS}"))


def load(home: Home, name: str) -> tuple[Remote, Secrets]:
    try:
        settings = json.loads(read_bytes(file := folder_of(home, name) / _SETTINGS))
        remote = settings["remote"] | {"scope": Scope(**settings["remote"]["scope"])}
        return Remote(**remote), Secrets(**settings["secrets"])
    except (ValueError, LookupError, TypeError):
        raise InvalidInput(f"{file} is damaged. Run `lorebook remote remove {name}`, and add it again.") from None


def remove(home: Home, name: str) -> None:
    system.when_free(lambda: shutil.rmtree(folder_of(home, name)))


def folder_of(home: Home, name: str) -> Path:
    if name not in names(home):
        raise NotFound(f"There is no remote {name!r}. `lorebook remote list` lists them.")
    return Path(home.path("remotes", name))
