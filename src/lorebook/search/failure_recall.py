"""After a command fails: what fixed the same error before. It uses keywords alone, so it needs no worker."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

from lorebook.base.values.search import Hit
from lorebook.base.values.views import View
from lorebook.hosts.activity.error_patterns import kind_of
from lorebook.search.analysis import analyse, content_terms
from lorebook.search.corpus import Passage
from lorebook.search.fields import REPLY, Field
from lorebook.search.fixes import Fix, fixes
from lorebook.search.found_turns import FoundTurn, whole_turn
from lorebook.search.hits import recalled_hits
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.pasted_errors import quoted_names, without_details, without_files
from lorebook.search.query import Query, Scope
from lorebook.search.snippets import Piece, pieces

_CANDIDATES = 20
_TURNS_READ = 4
_SAME_MESSAGE, _SAME_WITH_FILES = 0.8, 0.7
"""The shares of the error's words, by rarity, that an earlier one must have."""
_TELLING = 2.0
"""The summed rarity below which an error's words could be anything's, so that only the very same lines count."""
_UNMISTAKABLE = 4.0
"""The summed rarity from which a message is the same error in any file."""
_ON_THE_ERROR = 0.2
_SHORT_CONCLUSION = 400
_FEWEST_WORDS = 4


def recall(index: Index, view: View, errors: Sequence[str], session: str, shown: Container[str] = ()) -> list[Hit]:
    """Return a turn of another session that met these error lines and got past them. Usually there is none."""
    scope = index.recall_scope(view, session)
    failure = _Failure(index, errors)
    earlier = failure.occurrences(scope)
    # A solution was written for this very purpose, and need not repeat the error that it quotes.
    earlier = [*_solutions(index, earlier), *earlier][:_TURNS_READ]
    turns = [turn for error in earlier for turn in whole_turn(index.passages, error.id, scope)]
    # An error that has been answered in this session is not answered again from another turn.
    if any(passage.item in shown for turn in turns for passage in turn.passages):
        return []
    told = [(turn, found) for turn in turns if (found := failure.telling_pieces(turn))]
    if not told:
        return []
    # After a solution, commands that made it work are surer than anything that was said.
    turn, found = max(told, key=lambda it: (it[0].best.type == "solution", any(_is_command(piece) for piece in it[1])))
    if not failure.is_word_for_word(turn.best):
        # The agent can then see how the earlier error differed.
        found += [piece for piece in pieces(turn, failure.query, failure.words) if piece.passage == turn.best][:1]
    return recalled_hits(index, view, failure.query, failure.words, [turn], shown, _only(found))


def _solutions(index: Index, errors: Sequence[Passage]) -> list[Passage]:
    """The entries that quote one of these errors and give its fix, and those that have its words, the latest first."""
    quoting = index.passages.quoting([error.item for error in errors])
    found = {passage.item: passage for passage in (*quoting, *errors) if passage.type == "solution"}
    return sorted(found.values(), key=lambda passage: -passage.time)


def _is_command(piece: Piece) -> bool:
    return piece.passage.field == Field.ACTION


class _Failure:
    """The error at hand. `message` has its words without the names of files."""

    def __init__(self, index: Index, errors: Sequence[str]) -> None:
        # That something failed is the same for every failure.
        lines, kinds = [line for line in errors if kind_of(line) != "summary"], set(map(kind_of, errors))
        self._index, self._given, self._lines = index, lines, _normalised(lines)
        # Where a run counts its failures and names none, the lines may have been logged by a test that passed.
        self._is_the_failure = "summary" not in kinds or not kinds.isdisjoint(("test", "diagnostic"))
        self.query = Query("\n".join(lines), is_error=True)
        self._names = [names for line in self.query.text.splitlines() if (names := quoted_names(line))]
        self.words = Overlap(index, self.query.content)
        self._message = Overlap(index, list(content_terms(without_files(self.query.text)) & set(self.query.content)))

    def occurrences(self, scope: Scope) -> list[Passage]:
        """The most alike first, and then the latest."""
        keywords, terms = self._index.keywords, self.query.content
        # An error is met in a command's output, or pasted by the user. An entry may quote one.
        scope = replace(scope, fields=(Field.ERROR, Field.PROMPT, Field.TEXT))
        ids = [*keywords.search(terms, scope, _CANDIDATES), *keywords.search_tail(terms, scope, _CANDIDATES)]
        same = filter(self._is_in, self._index.passages.read(ids).values())
        return sorted(same, key=lambda passage: (-round(self.words.share(passage.terms.split()), 1), -passage.time))

    def telling_pieces(self, turn: FoundTurn) -> list[Piece]:
        """What tells of the cause or the fix. Nothing if the turn never got past the error."""
        every = pieces(turn, self.query, self.words)
        if turn.best.field == Field.TEXT:
            return every if turn.best.kind != "message" else []
        said = [piece for piece in every if piece.passage.field in REPLY]
        if turn.best.field == Field.PROMPT:
            # The user pasted the error. A reply with neither work nor a reason has only asked back.
            told = [piece for piece in said if piece.passage.field == Field.CONCLUSION or piece.signals["explains"]]
            return told if turn.has_work or any(piece.signals["explains"] for piece in told) else []
        own = [fix for fix in fixes(turn, self.words) if self._is_in(fix.error)]
        if not (own and (last := own[-1]).went_on):
            return []
        commands = [piece for piece in every if last.remedies and piece.passage in (last.failed, *last.remedies)]
        about = [piece for piece in said if self._is_about(piece, own, has_remedy=bool(commands))]
        if commands or any(map(self._names_it, about)):
            return [*commands, *about]
        return (about or _report_of_the_fix(last, said)) if self._is_the_failure else []

    def is_word_for_word(self, passage: Passage) -> bool:
        return passage.field != Field.ERROR or all(line in passage.text for line in self._given)

    def _is_in(self, passage: Passage) -> bool:
        terms = passage.terms.split()
        # "No module named 'yaml'" is not "No module named 'redis'", however many words they share.
        theirs = quoted_names(without_details(passage.text))
        if self._names and not any(2 * len(names & theirs) > len(names) for names in self._names):
            return False
        if self.words.whole < _TELLING:
            return self._lines <= _normalised(passage.text.splitlines())
        is_same_place = self.words.share(terms) >= _SAME_WITH_FILES
        return self._message.share(terms) >= _SAME_MESSAGE and (is_same_place or self._message.whole >= _UNMISTAKABLE)

    def _names_it(self, piece: Piece) -> bool:
        return self._message.shared(analyse(piece.text)) >= max(0.7, _ON_THE_ERROR * self._message.whole)

    def _is_about(self, piece: Piece, own: Sequence[Fix], *, has_remedy: bool) -> bool:
        """A long turn is mostly about other things than the error that it met."""
        if piece.signals["substance"] < math.log1p(_FEWEST_WORDS):
            return False  # Such as "Let me fix it".
        if any(fix.is_meanwhile(piece.start) for fix in own):
            return True
        is_later = any(piece.start >= (fix.error.reply_offset or 0) for fix in own)
        if is_later and self._names_it(piece):
            return True
        # Once another command has worked, the agent goes on with its task.
        return not has_remedy and bool(piece.signals["explains"] and piece.signals["after_error"])


def _report_of_the_fix(fix: Fix, said: Sequence[Piece]) -> list[Piece]:
    """Where an edit was made without a word, a short conclusion straight after it is all that tells of the fix."""
    conclusion = [piece for piece in said if piece.passage.field == Field.CONCLUSION]
    is_short = sum(len(piece.text) for piece in conclusion) <= _SHORT_CONCLUSION
    has_passed = fix.past is not None and fix.past.status == "ok"
    return conclusion if is_short and has_passed and any(piece.signals["after_error"] for piece in conclusion) else []


def _only(found: Sequence[Piece]) -> Callable[[FoundTurn, Piece], bool]:
    return lambda _, piece: piece in found


def _normalised(lines: Iterable[str]) -> set[str]:
    return {" ".join(without_details(line).split()) for line in lines}
