"""A corpus of coding sessions: hosts' transcripts, and questions whose answers are known by their turns."""

import lzma
import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from lorebook.app.api import Lorebook
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.json_codec import decode
from lorebook.base.jsonl import JsonLines
from lorebook.base.progress import Progress, silent
from lorebook.base.values.items import Item
from lorebook.doors.bench.run import empty_home, index_fully

PROJECT = "bench"
"""Every session is imported into this project, whichever folder it was held in."""

_ARCHIVE = ".tar.xz"
_CLOCK_SLACK = timedelta(seconds=1)
"""A host writes several rows when a turn begins, and a label may have the time of a later one than the prompt has."""
_QUESTION_FORMAT = '{"id": …, "kind": …, "question": …, "answer": …, "evidence": [{"file": …, "start": …, "end": …}]}'


@dataclass(frozen=True)
class LabelledTurn:
    """A turn, by its times and its transcript. The name of the `file` contains the session's id."""

    file: str
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Question:
    """`answers` are other wordings of the `answer`, and `also` other turns that give it.

    The `outdated` turns gave an answer that was later overturned. A question with no `evidence` has no answer.
    """

    id: str
    kind: str
    question: str
    evidence: tuple[LabelledTurn, ...]
    answer: str | None = None
    answers: tuple[str, ...] = ()
    also: tuple[LabelledTurn, ...] = ()
    outdated: tuple[LabelledTurn, ...] = ()

    @property
    def answering_turns(self) -> tuple[LabelledTurn, ...]:
        return self.evidence + self.also

    def is_answered_by(self, text: str) -> bool:
        """Whether the text has an answer word for word, wherever its lines break."""
        text = _on_one_line(text)
        return any(_on_one_line(answer) in text for answer in (self.answer, *self.answers) if answer)


@dataclass(frozen=True)
class Corpus:
    """`transcripts` is a folder or an archive."""

    name: str
    transcripts: Path
    questions: list[Question]


def lies_in(item: Item, turns: Iterable[LabelledTurn]) -> bool:
    """Whether a message or an action belongs to one of the turns."""
    return any(
        item.session and item.session in turn.file and turn.start - _CLOCK_SLACK < item.time <= turn.end
        for turn in turns
    )


def is_corpus(path: Path) -> bool:
    return _questions_file(path).is_file()


def load(path: Path) -> Corpus:
    """Read the questions of the folder NAME or the archive NAME.tar.xz, from NAME.questions.jsonl beside it."""
    file = _questions_file(path)
    if not (path.exists() and file.is_file()):
        raise NotFound(f"A corpus of sessions needs both {path} and {file}. Check the path.")
    questions, lines = [], JsonLines(file)
    try:
        for row in lines:
            questions.append(_checked(decode(Question, row)))
    except ValueError as error:
        raise InvalidInput(
            f"Line {lines.number} of {file} is not a question ({error}). Write {_QUESTION_FORMAT}."
        ) from None
    # Passing over a line would change every figure without a word.
    for line in lines.broken:
        raise InvalidInput(f"Line {line.number} of {file} {line.reason}. Write {_QUESTION_FORMAT}.")
    if not questions:
        raise InvalidInput(f"{file} has no questions. Write on each line {_QUESTION_FORMAT}.")
    if len({question.id for question in questions}) < len(questions):
        raise InvalidInput(f"Two questions in {file} have the same id. Give each its own.")
    return Corpus(_name(path), path.absolute(), questions)


@contextmanager
def home_of(corpus: Corpus, settings: Mapping[str, object], progress: Progress = silent) -> Iterator[Lorebook]:
    """A throw-away home that holds the corpus, fully indexed, and seen from its project."""
    with empty_home(settings, f"project:{PROJECT}") as book:
        # A hook takes its project from its folder, and not from the book's domain.
        book.configure("project", PROJECT, project=True)
        folder = corpus.transcripts
        if folder.is_file():
            _unpack(corpus.transcripts, folder := book.home.with_name("transcripts"))
        if not book.import_paths(folder, progress=progress).added:
            raise InvalidInput(f"{corpus.transcripts} holds no transcripts. `lorebook import --dry-run` says why.")
        index_fully(book, progress)
        yield book


def _name(path: Path) -> str:
    return os.path.basename(os.path.abspath(path)).removesuffix(_ARCHIVE)


def _questions_file(path: Path) -> Path:
    return Path(os.path.abspath(path)).parent / f"{_name(path)}.questions.jsonl"


def _checked(question: Question) -> Question:
    if question.evidence and not (question.answer or "").strip():
        raise ValueError("it has evidence, but no answer")
    turns = question.answering_turns + question.outdated
    if not all(turn.start.tzinfo and turn.end.tzinfo for turn in turns):
        raise ValueError("a time names no zone")
    return question


def _unpack(archive: Path, folder: Path) -> None:
    # `extractall` has no safe filter before Python 3.11.4.
    folder.mkdir()
    try:
        with tarfile.open(archive) as opened:
            for member in opened:
                target = Path(os.path.normpath(folder / member.name))
                if member.isfile() and folder in target.parents and (content := opened.extractfile(member)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(content.read())
    except (tarfile.TarError, lzma.LZMAError, EOFError):
        raise InvalidInput(
            f"{archive} is damaged, or is not an archive. Give a folder or a whole {_ARCHIVE}."
        ) from None


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
