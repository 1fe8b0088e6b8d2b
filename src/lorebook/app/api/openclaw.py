"""OpenClaw: its plugin, the domains of its chats, and its workspaces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from lorebook.app.api.base import BaseApi, PathLike, operations, several
from lorebook.base.errors import NotFound, Refused
from lorebook.base.lazy import lazy_imports
from lorebook.base.values.chats import Chat
from lorebook.capture.chats import persona_of, view_of

with lazy_imports():
    from lorebook.hosts.openclaw import client, setup
    from lorebook.personas.workspaces import identity, pairs, syncing


@operations
class OpenClawApi(BaseApi):
    def install_openclaw(
        self,
        tools: Sequence[Mapping[str, Any]],
        agents: Sequence[str] = (),
        *,
        all_agents: bool = False,
        dry_run: bool = False,
    ) -> setup.Report:
        """Give some agents the plugin with these `tools`. If the book was opened with a persona, they all get that."""
        claw = self._claw()
        chosen = setup.chosen_agents(claw, several(agents) or setup.installed_agents(self._home), every=all_agents)
        personas = {agent: self._persona or persona_of(self.config, agent) for agent in chosen}
        report = setup.install(self._home, claw, personas, tools, dry_run=dry_run)
        if not dry_run:
            for agent, persona in personas.items():
                self.personas.ensure(persona)
                self._assign_persona(agent, persona)
        if not self.config.owners:
            report.notices.append(
                "Only OpenClaw's command line and web chat read your personal memory. For your own DMs too, "
                "run `lorebook config set owners telegram:YOUR_ID`."
            )
        return report

    def uninstall_openclaw(self, *, dry_run: bool = False) -> setup.Report:
        return setup.uninstall(self._home, self._claw(), dry_run=dry_run)

    def in_chat(self, chat: Chat) -> Self:
        """Fix this book's view to that of a chat. It has to come before any other call."""
        if (view := view_of(self._core().store, self.config, chat)) is None:
            raise Refused(
                "This run was given no domain, and so has no memory. The user can add one with `lorebook domains`."
            )
        self.personas.ensure(view.persona)
        self._first_view, self._is_final = view, True
        return self

    def inject(
        self,
        *,
        folder: PathLike | None = None,
        merge_identity: bool = False,
        sync: bool = True,
        may_replace: bool = False,
        dry_run: bool = False,
    ) -> pairs.Pair:
        """Write this persona's SOUL.md and IDENTITY.md into its agent's workspace, then sync."""
        claw, persona = self._claw(folder), self.view.persona
        agent = next((agent for agent in claw.workspaces() if persona_of(self.config, agent) == persona), persona)
        pair = self._pair(claw, agent, persona, dry_run)
        identity.inject(self._home, pair, merge_identity=merge_identity, may_replace=may_replace)
        return self._sync_pair(claw, pair) if sync else pair

    def extract(
        self,
        agent: str = "main",
        *,
        folder: PathLike | None = None,
        name: str | None = None,
        force: bool = False,
        sync: bool = True,
        may_replace: bool = False,
        dry_run: bool = False,
    ) -> pairs.Pair:
        """Make a persona from an agent's workspace, then sync. With `force`, replace who an existing one is."""
        claw = self._claw(folder)
        pair = self._pair(claw, agent, persona_of(self.config, agent), dry_run)
        if not pair.folder.exists():
            name = name or identity.display_name(pair.workspace)
            if not dry_run:
                self.personas.create_bare(pair.persona, name)
        elif not force:
            raise Refused(f"The persona {pair.persona} exists. To replace its SOUL.md and IDENTITY.md, add --force.")
        identity.extract(self._home, pair, may_replace=may_replace)
        if name and not dry_run:
            self.personas.rename(pair.persona, name)
        return self._sync_pair(claw, pair) if sync else pair

    def sync_workspaces(
        self,
        target: str | None = None,
        *,
        folder: PathLike | None = None,
        generated: bool = False,
        afresh: bool = False,
        may_delete: bool = False,
        dry_run: bool = False,
    ) -> list[pairs.Pair]:
        """Merge the memory files of every persona that has an agent, or of one, with that agent's.

        If one side has lost nearly all its files, `afresh` fills it again, and `may_delete` takes that for deletions.
        """
        claw, personas = self._claw(folder), self.personas.ids()
        if not any(map(Path.is_dir, claw.workspaces().values())):
            raise NotFound(
                f"OpenClaw has no workspace in {claw.folder}. Name the folder of its openclaw.json with --dir."
            )
        assigned = {agent: persona_of(self.config, agent) for agent in claw.workspaces()}
        matching = {agent: persona for agent, persona in assigned.items() if persona in personas}
        chosen = {agent: persona for agent, persona in matching.items() if target in (None, agent, persona)}
        if target and not chosen:
            advice = f"Choose from: {', '.join(matching)}" if matching else "Start with `lorebook claw extract`"
            raise NotFound(f"There is no persona {target!r} with a workspace in {claw.folder}. {advice}.")
        sync = partial(self._sync_pair, claw, generated=generated, afresh=afresh, may_delete=may_delete)
        return [sync(self._pair(claw, agent, persona, dry_run)) for agent, persona in chosen.items()]

    def _claw(self, folder: PathLike | None = None) -> client.OpenClaw:
        return client.OpenClaw(self.config, self._path(folder) if folder else None)

    def _assign_persona(self, agent: str, persona: str) -> None:
        if persona_of(self.config, agent) != persona:
            self._core().ingest_pending()
            others = [pair for pair in self.config.claw_agents if not pair.startswith(f"{agent}=")]
            self.config.set({"claw-agents": [*others, f"{agent}={persona}"]})

    def _pair(self, claw: client.OpenClaw, agent: str, persona: str, dry_run: bool) -> pairs.Pair:
        if (workspace := claw.workspaces().get(agent)) is None or not workspace.is_dir():
            raise NotFound(
                f"OpenClaw has no workspace for an agent {agent!r} in {workspace or claw.folder}. "
                f"Make one with `openclaw agents add {agent}`, or name OpenClaw's folder with --dir."
            )
        return pairs.Pair(persona, agent, self.personas.folder / persona, workspace, dry_run)

    def _sync_pair(
        self, claw: client.OpenClaw, pair: pairs.Pair, *, generated: bool = False, **if_emptied: bool
    ) -> pairs.Pair:
        core = self._core()
        if (generated or syncing.is_first(core.store, pair)) and claw.has_groups(pair.agent):
            pair.warnings.append(
                f"{pair.agent} is in group chats. OpenClaw shows them USER.md, and lets them search MEMORY.md and "
                "memory/. Keep private things out of those files, or out of the sync."
            )
        syncing.sync(core.store, pair, generated=generated, **if_emptied)
        if not pair.dry_run:
            core.ingest_pending(pair.persona)
        return pair
