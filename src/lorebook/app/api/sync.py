"""The API for syncing one memory between several machines."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from lorebook.app.api.base import BaseApi, PathLike, operations, several
from lorebook.app.api.search_filters import check_choice
from lorebook.base import paths
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.lazy import lazy_imports
from lorebook.base.locks import Lock
from lorebook.base.progress import Progress, silent
from lorebook.base.redaction import storable
from lorebook.base.values.views import PERSONAL
from lorebook.personas import missing_files
from lorebook.store import file_cache

with lazy_imports():
    from lorebook.replication.sync import connection, exchange, mirrors, persona_files, remotes, scope
    from lorebook.store.memory import conflicts


@operations
class SyncApi(BaseApi):
    def add_remote(
        self,
        name: str,
        url: PathLike,
        *,
        passphrase: str | Callable[[bool], str | None] | None,
        personas: Sequence[str] = (),
        domains: Sequence[str] = (),
        entries_only: bool = False,
        options: Mapping[str, str] | None = None,
    ) -> remotes.Remote:
        """Set up a folder or a bucket, or join one that is set up. With no `passphrase` nothing is encrypted.

        In its place you can give a function, which is told whether the remote is a new one.
        """

        def get_passphrase(is_new: bool) -> str | None:
            secret = passphrase(is_new) if callable(passphrase) else passphrase
            if secret is not None and not secret.strip():
                raise InvalidInput("The passphrase is empty. Choose a long one: it is all that protects the remote.")
            return secret and storable(secret)

        if re.match(r"[^/\\]+@[^/\\]+:", str(url)):
            raise InvalidInput(f"Lorebook cannot reach {url} over SSH. Mount that folder, and give its path.")
        url, scope = paths.of_url(str(url)), self._scope(personas, domains, entries_only)
        url = url.rstrip("/") if "://" in url else str(self._path(url).resolve())
        return remotes.add(self._home, name, url, get_passphrase, scope, options or {})

    def add_server(
        self,
        name: str,
        url: str,
        *,
        token: str | connection.Announce,
        use: Literal["sync", "mirror", "ask"] = "sync",
        personas: Sequence[str] = (),
        domains: Sequence[str] = (),
        entries_only: bool = False,
        unencrypted: bool = False,
    ) -> remotes.Remote:
        """Add a server: to sync with, as a mirror of some domains, or only to ask.

        In place of a `token`, give a function that shows the user the page and the code with which to approve.
        """
        remotes.check_is_new(self._home, name)
        if use == "mirror" and not domains:
            raise InvalidInput("A mirror holds only the domains that you choose. Name each with --domain.")
        url = connection.checked_url(url, may_be_plain=unencrypted)
        scope = self._scope(personas or [self.view.persona] * (use == "mirror"), domains, entries_only)
        remote = remotes.Remote(name, url, False, scope, syncs=use != "ask", is_mirror=use == "mirror")
        return remotes.sign_in(self._home, remote, token)

    def sign_in(self, name: str, *, token: str | connection.Announce) -> remotes.Remote:
        """Replace a server's token."""
        remotes.connect(self._home, name).close()
        return remotes.sign_in(self._home, remotes.load(self._home, name)[0], token)

    def reset_mirror(
        self, name: str, *, discard: bool = False, daily: bool | None = None, progress: Progress = silent
    ) -> exchange.Synced:
        """Collect what agents wrote to a mirror, wipe it and fill it again. `daily` has `maintain` do so too."""
        report = mirrors.reset(self._core(), name, discard=discard, progress=progress)
        if daily is not None:
            remote, secrets = remotes.load(self._home, name)
            remotes.save(self._home, replace(remote, daily=daily), secrets)
        self._wake()
        return report

    def destroy_mirror(self, name: str, *, discard: bool = False, progress: Progress = silent) -> exchange.Synced:
        """Collect what agents wrote, unless told to `discard` it; wipe the mirror, revoke its tokens and forget it."""
        return mirrors.destroy(self._core(), name, discard=discard, progress=progress)

    def remotes(self) -> list[remotes.Remote]:
        return remotes.listed(self._home)

    def remove_remote(self, name: str) -> None:
        """Forget a remote and its key. What lies there stays."""
        with Lock(self._home, "sync"):
            remotes.remove(self._home, name)

    def sync(
        self,
        remote: str | None = None,
        *,
        pull: bool = True,
        push: bool = True,
        missing: str | None = None,
        progress: Progress = silent,
    ) -> list[exchange.Synced]:
        """Exchange events with one remote, or with each. What went wrong is among each one's `failures`.

        Files that vanished with their folder stay on the other machines. `missing` can `restore` or `remove` them.
        """
        check_choice("missing", missing or "", ("restore", "remove"))
        if not (names := [remote] if remote else remotes.synced(self._home)):
            raise NotFound("There is no remote to sync with. Add one with `lorebook remote add NAME URL`.")
        core = self._core()
        for persona in core.personas.ids() if missing else ():
            core.ingest_pending(persona)
            if missing == "remove":
                missing_files.remove(core.store, persona)
            else:
                missing_files.write_again(core.store, persona, core.personas.path(persona))
            file_cache.reset_stamps(core.store)
        reports = [exchange.exchange(core, name, pull=pull, push=push, progress=progress) for name in names]
        if any(report.received for report in reports):
            self._wake()
            core.index.finish_keywords(progress)
        return reports

    def conflicts(self, *, all: bool = False) -> conflicts.Conflicts:
        core, view, _ = self._settled(all)
        files = persona_files.conflicts(core, view.persona) if PERSONAL in view.reads else []
        return conflicts.Conflicts(conflicts.conflicts(core.store, view), files)

    def resolve_conflict(self, keep: str, *, all: bool = False) -> list[str]:
        """Keep one of some rival entries, and retract the others. Returns their ids."""
        with self._changing(all) as (core, view):
            return conflicts.resolve(core.store, view, storable(keep))

    def _scope(self, personas: Sequence[str], domains: Sequence[str], entries_only: bool) -> scope.Scope:
        if domains:
            self._site()  # Register the working folder first, since it may be the named project and still unknown.
        return scope.Scope(list(several(personas)), list(several(domains)), entries_only).resolved(self._core().store)
