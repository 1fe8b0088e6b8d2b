"""Three homes and a workspace that do anything in any order, beside a model of what each must then hold.

Every text has words of its own, which begin with its tag. So a tag that shows anywhere names its origin.
"""

import os
import re
from collections import defaultdict
from contextlib import ExitStack, suppress
from random import Random

import zstandard

from lorebook import Lorebook, LorebookError, NotFound, Refused

from support.helpers import distill, files_matching, load, said

_TAG = r"tag\d+x"
_STEPS = {
    "remember": 3, "say": 1, "distill": 1, "reflect": 2, "promote": 3, "undo": 1, "correct": 2, "forget": 2,
    "erase": 2, "add_line": 3, "delete_line": 1, "add_note": 1, "back_up": 1, "restore": 1, "sync": 7,
    "sync_workspace": 2,
}  # fmt: skip


def text_of(tag):
    return f"{tag}one {tag}two {tag}three"


class World:
    def __init__(self, root, seed):
        self.root, self.chance, self.history = root, Random(seed), []
        self.workspace = root / "claw" / "workspace"
        self.tags = {}
        """The tag of each entry, message and note, by its id."""
        self.lines, self.promoted, self.edits = set(), set(), defaultdict(list)
        self.hidden, self.erased, self.undone, self.replaced = set(), set(), set(), {}
        self.optional = set()
        """Lines that the user deleted or restored an older file over. They may be there or not."""

    def run(self, steps):
        with ExitStack() as stack:
            self.books = [stack.enter_context(self._open(name)) for name in "abc"]
            self.workspace.mkdir(parents=True)
            self.workspace.with_name("openclaw.json").write_text("{}")
            self.books[0].configure("claw-agents", "main=default")
            if self.chance.random() < 0.5:
                # Only a large file has its additions logged alone.
                self._file(self.books[0]).write_text("".join(f"- Filler {n} {'.' * 90}\n" for n in range(30)))
                self._settle()
            for name in self.chance.choices(list(_STEPS), list(_STEPS.values()), k=steps):
                book = self.chance.choice(self.books)
                self.history.append(f"{book.home.name} {name} {getattr(self, name)(book) or ''}")
            self._settle()
            self._check()

    def remember(self, book):
        tag = self._new_tag()
        self.tags[book.remember(text_of(tag)).id] = tag
        return tag

    def say(self, book):
        load(book, said(text_of(tag := self._new_tag()), session=tag))
        self.tags[book.timeline(session=tag)[0].id] = tag
        return tag

    def distill(self, book):
        if (pending := book.pending()).batch:
            distill(
                book, {"quote": text_of(tag := re.findall(rf"({_TAG})one", pending.episode)[-1]), "subject": "work"}
            )
            return tag
        return None

    def reflect(self, book):
        with suppress(NotFound):
            if (digest := book.reflect(since="2020-01-01")).state == "candidate":
                book.review(digest.id, "accept")

    def promote(self, book):
        if entry := self._pick(book, "entry", distilled=True):
            if edit := book.promote(entry.id).edit:
                self.edits[book].append((edit, tag := re.search(_TAG, entry.text)[0]))
                self.promoted.update([tag] * (entry.id in self.tags))
            return entry.text
        return None

    def undo(self, book):
        if self.edits[book] and self.chance.random() < 0.5:
            edit, tag = self.edits[book].pop()
            self.optional.add(tag)
            with suppress(NotFound, Refused):  # The line has been erased or reworded since.
                book.undo(edit)
            return f"promotion {tag}"
        if entry := self._pick(book, "entry"):
            book.undo(entry.id)
            self.undone.add(self.tags[entry.id])
            return self.tags[entry.id]
        return None

    def correct(self, book):
        if entry := self._pick(book, "entry"):
            tag = self._new_tag()
            self.tags[book.correct(entry.id, text_of(tag)).id] = tag
            self.replaced[tag] = self.tags[entry.id]
            return f"{self.tags[entry.id]} to {tag}"
        return None

    def forget(self, book):
        if item := self._pick(book, "entry", "message", "note"):
            book.forget(item.id)
            self.hidden.add(self.tags[item.id])
            return self.tags[item.id]
        return None

    def erase(self, book):
        if (line := self._pick_line(book)) and self.chance.random() < 0.4:
            tag, id = line, book.remember(text_of(line)).id
        elif item := self._pick(book, "entry", "message", "note"):
            tag, id = self.tags[item.id], item.id
        else:
            return None
        book.erase(id, repeats=True)
        self.erased.add(tag)
        return tag

    def add_line(self, book):
        file = self.chance.choice([self._file(book)] * 3 + [self.workspace / "MEMORY.md"])
        lines = file.read_text().splitlines() if file.exists() else []
        lines.insert(
            self.chance.choice([len(lines), self.chance.randint(0, len(lines))]), f"- {text_of(tag := self._new_tag())}"
        )
        file.write_text("".join(f"{line}\n" for line in lines))
        self.lines.add(tag)
        book.brief()
        return f"{tag} in {file.parent.name}"

    def delete_line(self, book):
        if tag := self._pick_line(book):
            self._file(book).write_text(self._file(book).read_text().replace(f"- {text_of(tag)}\n", ""))
            self.optional.add(tag)
        return tag

    def add_note(self, book):
        self._file(book, f"memory/note{len(self.history)}.md").write_text(f"{text_of(tag := self._new_tag())}\n")
        self.tags[book.get(f"memory/note{len(self.history)}.md").id] = tag
        return tag

    def back_up(self, book):
        book.backup()

    def restore(self, book):
        if any(book.home.glob("backups/*-manual.db")):
            before = self._tags_in(self._file(book))
            book.restore(replace_files=self.chance.random() < 0.5)
            self.optional |= before ^ self._tags_in(self._file(book))
            return sorted(before ^ self._tags_in(self._file(book)))
        return None

    def sync(self, book):
        (report,) = book.sync()
        assert (report.failures, report.warnings) == ([], [])
        return report.received + report.sent + report.cleaned + report.waiting

    def sync_workspace(self, _):
        (pair,) = self.books[0].sync_workspaces(folder=self.workspace.parent, may_delete=True)
        assert pair.warnings == []
        return len(pair.changed) + len(pair.deleted)

    def _settle(self):
        for _ in range(8):
            if not self.sync_workspace(None) + sum(map(self.sync, self.books)):
                return
        raise AssertionError("The homes do not settle.")

    def _check(self):
        corrected = {old for new, old in self.replaced.items() if new not in self.undone}
        gone = self.hidden | self.erased | self.undone | corrected
        wanted = ({*self.tags.values()} | self.lines - self.optional) - gone
        # A line goes with its entry, and does not come back if the entry does.
        in_profile = (self.promoted - {*self.replaced.values()} | self.lines) - gone - self.optional
        for book in self.books:
            found = (hit for tag in gone for hit in book.search(text_of(tag)).hits)
            held = [item for item in (*book.export(), *found) if item.state in ("active", "candidate")]
            shown = set(re.findall(_TAG, str([book.brief().text, held])))
            assert not shown & gone, f"{book.home.name} shows {shown & gone}"
            assert not wanted - shown, f"{book.home.name} has lost {wanted - shown}"
            assert not in_profile - self._tags_in(self._file(book)), f"{book.home.name}'s profile has lost a line"
            assert book.persona_files() == self.books[0].persona_files()
        batches = b"".join(zstandard.decompress(file.read_bytes()) for file in self.root.glob("remote/batches/*"))
        assert not self.erased & set(re.findall(_TAG, batches.decode())), "The remote has erased text."
        if self.erased:
            places = [self.workspace, *(book.home for book in self.books)]
            assert not files_matching(f"({'|'.join(self.erased)})(one|two|three)", *places)

    def _open(self, name):
        (home := self.root / name).mkdir()
        (home / "config.toml").write_text('embedder = "off"\n')
        book = Lorebook.open(home, domain="personal")
        book.add_remote("origin", self.root / "remote", passphrase=None)
        return book

    def _new_tag(self):
        return f"tag{len(self.history)}x"

    def _file(self, book, name="MEMORY.md"):
        return book.personas.path("default") / name

    def _tags_in(self, file):
        return set(re.findall(_TAG, file.read_text())) if os.path.exists(file) else set()

    def _pick(self, book, *kinds, distilled=False):
        items = (item for item in book.export() if item.kind in kinds and item.state == "active")
        known = [item for item in items if item.id in self.tags or (distilled and item.origin == "distilled")]
        return self.chance.choice(sorted(known, key=lambda item: (item.text, item.kind))) if known else None

    def _pick_line(self, book):
        tags = sorted(self._tags_in(self._file(book)) & self.lines)
        return self.chance.choice(tags) if tags else None


def play(root, seed, steps=30):
    world = World(root, seed)
    try:
        world.run(steps)
    except (AssertionError, LorebookError) as error:
        error.add_note("\n".join([f"Seed {seed}:", *world.history]))
        raise
