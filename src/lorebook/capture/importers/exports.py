"""The account exports of ChatGPT, Claude.ai and Grok, told apart by their structure."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from lorebook.base import times
from lorebook.base.errors import InvalidInput
from lorebook.base.ids import derived_id
from lorebook.base.jsonl import WRONG_SHAPE, Row
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import clip
from lorebook.base.values.turns import Observation, Tally
from lorebook.capture.importers import archives
from lorebook.capture.importers.archives import Member
from lorebook.capture.importers.job import HEAD, FileSample, Job, text_of_head
from lorebook.capture.importers.json_stream import Stream
from lorebook.capture.importers.vendors import chatgpt, claude, grok
from lorebook.capture.importers.vendors.trees import Conversation, Document

BROKEN, EMPTY = "broken conversation", "conversation with no text"

# For each kind of file: the keys that identify it, and its vendor.
_KINDS = {
    "chatgpt": (("mapping",), "chatgpt"),
    "claude": (("chat_messages",), "claude.ai"),
    "grok": (("responses",), "grok"),
    "documents": (("prompt_template", "conversations_memory", "project_memories", "memory_files"), "claude.ai"),
    "shards": (("logical_files",), "chatgpt"),
    "links": (("export_url",), "claude.ai"),
}
_IMPORTED_PARTS = ("conversations", "projects", "memories")
_KEY = re.compile(rf'(?<!\\)"({"|".join(key for keys, _ in _KINDS.values() for key in keys)})"\s*:')


class Export:
    """The importer for one vendor. It checks every file first, so an archive past a limit changes nothing."""

    def __init__(self, vendor: str) -> None:
        self.name = vendor

    def recognises(self, file: FileSample) -> bool:
        if not file.head or (file.path.suffix.lower() != ".json" and text_of_head(file.head[:64]).startswith("{")):
            return False  # Lines of a transcript can have any key in them.
        return self.name in [_KINDS[kind][1] for _, kind in _contents(file.path) if kind not in ("shards", "links")][:1]

    def read(self, path: Path, job: Job) -> Iterator[int]:
        size, done = path.stat().st_size, 0
        for member, kind in _contents(path, partial(job.tally.skip, "unreadable file")):
            if _KINDS[kind][1] != self.name:
                continue  # Something that the user uploaded.
            if kind != "documents":
                job.newest = 0
            with member.open() as file:
                stream = Stream(file)
                try:
                    for row, take in _rows(stream, kind):
                        _take(job, self.name, row, take, member.name, path)
                        # How much a zip holds is not known here, and text shrinks to about a fifth.
                        yield min(size, (done + stream.consumed) // (1 if member.name == path.name else 5))
                except archives.DAMAGE:
                    stream.broken += 1
            done += stream.consumed
            if stream.broken:
                fault = stream.excess or "is cut off or damaged"
                job.tally.skip(BROKEN, f"{member.name} in {path.name} {fault}. The rest was read.", stream.broken)


def check_parts(paths: Iterable[Path], tally: Tally) -> str | None:
    """Warn of the parts that a manifest lists and that are not among some files. Returns what to download, if any."""
    present, listed, links = set[str](), list[str](), list[str]()
    for path in paths:
        present.add(path.name)
        for member, kind in _contents(path):
            present.add(PurePosixPath(member.name).name)
            with suppress(*WRONG_SHAPE, *archives.DAMAGE), member.open() as file:
                if kind == "shards":
                    listed += Stream(file).value()["logical_files"]["conversations.json"]["files"]
                elif kind == "links":
                    files = Stream(file).value()["data_files"]
                    links += (part["filename"] for part in files if part["category"] in _IMPORTED_PARTS)
    for name in dict.fromkeys(map(str, (*listed, *links))):
        if PurePosixPath(name).name not in present:
            tally.warn(f"The export lists {clip(name, 80)}, which is missing. Download it again, and import that too.")
    wanted = ", ".join(clip(str(name), 80) for name in links)
    return (
        f"That is only the manifest. Open its links in your browser to download {wanted}, then import their folder."
        if links
        else None
    )


def _contents(path: Path, on_damage: Callable[[str], object] = lambda _: None) -> Iterator[tuple[Member, str]]:
    for member in archives.members(path, on_damage):
        try:
            with member.open() as file:
                head = text_of_head(file.read(HEAD))
        except (OSError, *archives.DAMAGE) as error:
            raise InvalidInput(f"{member.name} in {path} is damaged ({error}). Download it again.") from None
        if head.startswith(("[", "{")) and (found := _KEY.search(head)):
            yield member, next(kind for kind, (keys, _) in _KINDS.items() if found[1] in keys)


def _rows(stream: Stream, kind: str) -> Iterator[tuple[Any, Callable[[Row], Conversation | Iterable[Document]]]]:
    if kind == "grok" and stream.next_character() == "{":
        for key in stream.fields():
            if key in ("conversations", "projects") and stream.next_character() == "[":
                take = grok.conversation if key == "conversations" else grok.documents
                yield from ((row, take) for row in stream.elements("responses"))
            else:
                stream.value()
    elif kind in _READERS:
        # Tools that join or split exports leave several arrays in one file, or a conversation on each line.
        while opening := stream.next_character():
            rows = stream.elements(*_KINDS[kind][0]) if opening == "[" else [stream.value()]
            yield from ((row, _READERS[kind]) for row in rows)


_READERS: dict[str, Callable[[Row], Conversation | Iterable[Document]]] = {
    "chatgpt": chatgpt.conversation,
    "claude": claude.conversation,
    "grok": grok.conversation,
    "documents": claude.documents,
}


def _take(job: Job, vendor: str, row: Any, read: Callable[[Row], Any], name: str, path: Path) -> None:
    try:
        found = read(row)
        documents = list(found.documents if isinstance(found, Conversation) else found)
        observations = list(_observations(vendor, found)) if isinstance(found, Conversation) else []
        if not all(isinstance(document.text, str) for document in documents):
            raise TypeError("a document is not text")
    except WRONG_SHAPE as error:
        return job.tally.skip(
            BROKEN, f"A conversation in {name} has an unknown shape ({clean(repr(error))[:80]}). The rest was read."
        )
    if isinstance(found, Conversation):
        if found.is_temporary and not job.request.include_temporary:
            return job.tally.skip("conversation marked temporary, or not to be remembered")
        if not job.is_long_enough(len(observations)):
            return None
        job.tally.skipped += found.tally.skipped
        job.tally.left_out += found.tally.left_out
        if not (observations or documents):
            job.tally.skip(EMPTY)
    for observation in observations:
        job.newest = max(job.newest, observation.time)
        job.add(observation, job.place())
    for key, title, text, time in documents:
        # The vendor's memory has no date. The export's last message gives one that copying the file does not change.
        time = time or job.newest or times.modified(path)
        job.add_note(f"{vendor} {key}", f"{vendor}/{title}", text, time, job.place())
    return None


def _observations(vendor: str, conversation: Conversation) -> Iterator[Observation]:
    turns = [node for node in conversation.path if node.role and node.text]
    stated = conversation.created or next((node.time for node in turns if node.time), None)
    latest, title = 0, str(conversation.title or "") or None
    for node in turns:
        if (stated := node.time or stated) is None:
            raise ValueError("it has no time at all")
        # The path says what came first, whatever the clock does.
        latest = max(latest, stated)
        yield Observation(
            id=derived_id(vendor, conversation.id, node.id),
            origin="import",
            role=node.role or "user",
            text=node.text.replace("\r\n", "\n"),
            time=latest,
            session=clean(conversation.id),
            ref=clean(node.id),
            host=vendor,
            may_grow=True,
            stated_time=stated if stated < latest else None,
            time_inferred=node.time is None,
            title=title,
        )
        title = None
