"""A domain's `agents.md` and the rules that Engram learned, as candidates that wait for the owner's review."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from lorebook.base import times
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.redaction import clean, clean_note
from lorebook.base.values.formatting import counted
from lorebook.capture.importers import markdown
from lorebook.capture.importers.engram.workspace import Workspace
from lorebook.capture.importers.folders import json_object
from lorebook.capture.importers.job import Job
from lorebook.capture.routing import Place
from lorebook.store.kinds.entries import EntryBody
from lorebook.store.memory.entries import entry_body


def read(workspace: Workspace, job: Job) -> list[Path]:
    """Returns the files that it dealt with."""
    if workspace.is_registry_damaged:
        return []
    domains = workspace.root / "memory/domains"
    instructions = sorted([*domains.glob("*/agents.md"), *domains.glob("archives/*/agents.md")])
    learned = sorted(workspace.root.glob("memory-state/oll/rules/*.json"))
    found = []
    for file in instructions:
        # A private span may cross a heading, so it goes before the text is split.
        texts = _sections(clean_note(markdown.text_of(file, job) or ""))
        found += [(file, text, workspace.place_of_domain(file.parent.name)) for text in texts]
    for file in learned:
        try:
            if place := _place_of_learned(rule := json_object(file), workspace):
                found.append((file, rule["rule"].strip(), place))
            else:
                job.tally.left_out["learned rule that is not active, or is for one person"] += 1
        except WRONG_SHAPE:
            job.tally.skip("invalid rule", f"{file} is not one of Engram's rules.")
    if new := job.add_entries(list(_candidates(found, workspace, job))):
        job.tally.warn(
            f"{counted(len(new), 'rule')} from Engram will hold only once you accept each: "
            f"`lorebook review --all --persona {workspace.persona}`."
        )
    return [*instructions, *learned]


def _sections(text: str) -> Iterator[str]:
    """Each section with its heading. A smaller piece could lose the "never" under which it stands."""
    from markdown_it import MarkdownIt

    lines, tokens = text.split("\n"), MarkdownIt().parse(text)
    spans = (token.map for token in tokens if token.map and token.tag in ("h1", "h2") and not token.level)
    headings = {span[0]: span[1] for span in spans}
    for start, end in pairwise(sorted({0, *headings, len(lines)})):
        if "".join(lines[headings.get(start, start) : end]).strip():
            yield "\n".join(lines[start:end]).lstrip("# ").strip()


def _place_of_learned(rule: Row, workspace: Workspace) -> Place | None:
    level, subject = rule["scope"]["level"], rule["scope"]["subject"]
    has_expired = rule.get("expiresAt") and times.parse_time(rule["expiresAt"]) <= times.now()
    if rule["status"] != "active" or has_expired or level == "person":
        return None
    return workspace.place_of_domain(subject) if level == "domain" else workspace.personal


def _candidates(
    found: list[tuple[Path, str, Place]], workspace: Workspace, job: Job
) -> Iterator[tuple[str, EntryBody]]:
    """A reworded rule is a new candidate that replaces nothing, or editing a file would end an accepted rule."""
    for file, text, place in found:
        try:
            body = entry_body(place.persona, place.domain, text, "rule", None, "import", times.modified(file))
        except InvalidInput as error:
            job.tally.skip("invalid rule", f"A rule in {file} is left out. {error}")
            continue
        body["ref"] = clean(file.relative_to(workspace.root).as_posix())
        yield derived_id("engram rule", place.persona, workspace.agent, file.parent.name, body["text"]), body
