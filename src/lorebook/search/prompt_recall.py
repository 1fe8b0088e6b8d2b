"""Automatic recall: the memories that are relevant enough to add to a prompt."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Literal

from lorebook.base import limits
from lorebook.base.errors import Unavailable
from lorebook.base.lazy import lazy_imports
from lorebook.base.settings import Config
from lorebook.base.values.search import Hit
from lorebook.base.values.views import View
from lorebook.search.analysis import STOP_TERMS, analyse, content_terms
from lorebook.search.corpus import Passage
from lorebook.search.english import ASKS_FOR_WORK, ASKS_WHAT_WE_DID, FOLLOWS_ON, OPENS_A_QUESTION
from lorebook.search.fields import REPLY, Field
from lorebook.search.found_turns import FoundTurn, by_keywords, with_answers
from lorebook.search.hits import recalled_hits
from lorebook.search.index import Index
from lorebook.search.overlap import Overlap
from lorebook.search.pasted_errors import failure_lines, without_files
from lorebook.search.query import Query, Scope
from lorebook.search.relevance import relevance
from lorebook.search.snippets import Piece
from lorebook.store.reader import Reader

with lazy_imports():
    from lorebook.search import ranking

MOST_HITS = 3

_Intent = Literal["answer", "work", "steering"]
"""A question or an error wants an answer. A prompt that steers the work at hand gets no other agent's turn."""

_CONSIDERED = 8
_FOR_A_REQUEST = 1.3
_FOR_AN_ERROR = 1.25
"""A program's errors are much alike, and only the same one helps."""
_SAME_ERROR, _SAME_ERROR_IN_A_SENTENCE = 0.8, 0.6
"""The share of a pasted error's words that one passage must have. On a single line, some words are the user's."""
_WANTED_COMMAND = 0.15
"""The share of a question's words that a command must have to be shown."""
_ONLY_IN_THE_PROMPT = 0.7
_FEWEST_QUOTED, _QUOTED_SHARE = 20, 0.6
_WORDS_OF_A_TASK, _WORDS_TO_STAND_ALONE = 3, 8
"""The words about its topic that a request needs. It needs more if it refers to what was just said."""
_OWN_LEAD = 1.5
"""Another session's turn has to score this much more than the best of the session's own."""
_SECOND_BEST = 0.75
"""Once one turn is relevant, another needs only this relevance."""
_COLD_THRESHOLD = 1.18
"""Turns that were selected by shared words are likelier to pass by chance, so their threshold is higher."""


def recall(
    index: Index,
    config: Config,
    view: View,
    prompt: str,
    session: str,
    shown: Container[str] = (),
    *,
    cold: bool = False,
    is_chat: bool = False,
) -> list[Hit]:
    """Return the few turns from other sessions that are relevant to a prompt and were not yet shown. Often none are.

    A `cold` process has no time to load the model, or even numpy, and uses keywords alone. In a chat, any remark
    may be helped by memory, as a question is.
    """
    scope = index.recall_scope(view, session)
    query = Query(prompt, index.passages.speakers(scope.shelves), is_known=index.keywords.has)
    if not _has_a_topic(query):
        return []
    intent = "answer" if is_chat else _intent(query, Reader(index.passages.database, view).has_reply(session))
    judge = _Judge(index, prompt[: limits.SCANNED_OUTPUT_CHARACTERS], query, intent, _COLD_THRESHOLD if cold else 1.0)
    # The session's own turns are ranked too, to see what the agent knows already.
    everywhere = replace(scope, without_session=None)
    if cold:
        found = by_keywords(index, query.terms, everywhere, _CONSIDERED)
        turns = sorted((replace(turn, score=4 * judge.relevance(turn)) for turn in found), key=lambda turn: -turn.score)
    else:
        turns = _ranked(index, config, query, everywhere)
    own = [turn for turn in turns if turn.best.session == session and turn.best.kind in ("message", "action")]
    # A turn that ranks below the first few is left out, however similar it is.
    best = [turn for turn in turns if turn not in own and judge.may_be_news(turn, own)][:MOST_HITS]
    if not any(judge.relevance(turn) >= 1 for turn in best):
        return []
    best = with_answers(index.passages, [turn for turn in best if judge.relevance(turn) >= _SECOND_BEST], scope)
    return recalled_hits(index, view, query, judge.overlap, best, shown, judge.may_show)


class _Judge:
    """What would help with a prompt. A question wants its answer, but a request for work is helped by little."""

    def __init__(self, index: Index, prompt: str, query: Query, intent: _Intent, threshold: float) -> None:
        self._prompt_terms = content_terms(prompt)
        self._same_error = _SAME_ERROR if "\n" in prompt.strip() else _SAME_ERROR_IN_A_SENTENCE
        self._query, self._intent, self._wants_answer = query, intent, intent == "answer"
        self.overlap = Overlap(index, query.terms)
        self._threshold = threshold * (_FOR_AN_ERROR if query.is_error else 1)
        self._error = Overlap(index, list(content_terms(without_files(failure_lines(query.text)))))

    def relevance(self, turn: FoundTurn) -> float:
        if self._wants_answer or turn.best.field == Field.TEXT:
            return relevance(turn, self._query, self.overlap) / self._threshold
        # That a similar request was made before is no reason to bring it up, but what came of it may be.
        if not (told := [passage for passage in turn.passages if self._is_shown(turn, passage)]):
            return 0.0
        cosines = {passage.id: turn.cosines[passage.id] for passage in told if passage.id in turn.cosines}
        narrowed = replace(turn, passages=told, cosines=cosines)
        return relevance(narrowed, self._query, self.overlap) / self._threshold / _FOR_A_REQUEST

    def may_be_news(self, turn: FoundTurn, own: Sequence[FoundTurn]) -> bool:
        if not self._wants_answer and self._repeats_prompt(turn):
            return False
        if turn.best.field == Field.TEXT:
            return True
        if self._intent == "steering" or self._is_quoted(turn):
            return False
        if self._error.whole and max(map(self._error.share, turn.terms.values())) < self._same_error:
            return False
        if self._wants_answer and self._query.is_about_the_past:
            return True
        # The prompt itself may have been stored already, but it has no reply yet.
        return not any(other.within(*REPLY) and other.score > turn.score - _OWN_LEAD for other in own)

    def may_show(self, turn: FoundTurn, piece: Piece) -> bool:
        is_old_question = piece.passage.field == Field.PROMPT and ("?" in piece.text or self._query.is_error)
        is_other_command = piece.passage.field == Field.ACTION and piece.signals["words"] < _WANTED_COMMAND
        is_wanted = self._is_shown(turn, piece.passage) and not (is_old_question or is_other_command)
        return is_wanted or bool(piece.signals["remedy"])

    def _is_shown(self, turn: FoundTurn, passage: Passage) -> bool:
        """The user's old prompts are not recalled, except where they stated something and asked for no work."""
        if passage.id == turn.best.id and self._repeats_prompt(turn):
            return False
        match passage.field:
            case Field.TEXT | Field.CONCLUSION:
                return True
            case Field.PROMPT:
                is_statement = not turn.has_work or self._alone_answers(turn, passage)
                return is_statement and not ASKS_FOR_WORK.search(passage.text)
            case Field.ACTION:
                return self._wants_answer and self._query.asks_for_command and passage.status == "ok"
            case field:
                return self._wants_answer and field == Field.NARRATION

    def _alone_answers(self, turn: FoundTurn, prompt: Passage) -> bool:
        """Whether a question's words are in what the user said, and hardly in what the agent made of it."""
        in_reply = max((self.overlap.share(turn.terms[passage.id]) for passage in turn.within(*REPLY)), default=0)
        return self._wants_answer and self.overlap.share(turn.terms[prompt.id]) - in_reply >= _ONLY_IN_THE_PROMPT

    def _is_quoted(self, turn: FoundTurn) -> bool:
        """Whether the user has pasted this reply, as when one agent is given another's review."""
        pasted = self._prompt_terms
        replies = (turn.terms[passage.id] - STOP_TERMS for passage in turn.within(*REPLY))
        return any(len(terms & pasted) >= max(_FEWEST_QUOTED, _QUOTED_SHARE * len(terms)) for terms in replies)

    def _repeats_prompt(self, turn: FoundTurn) -> bool:
        is_prompt = turn.best.kind == "message" and turn.best.role == "user"
        return is_prompt and content_terms(turn.best.text) <= self._prompt_terms


def _intent(query: Query, is_under_way: bool) -> _Intent:
    text = query.text
    is_asked = bool(query.is_asked or "?" in text or OPENS_A_QUESTION.match(text)) and not ASKS_FOR_WORK.search(text)
    # "But would that work?" is about what was just said, and its words say little.
    follows_on = is_under_way and FOLLOWS_ON.search(text) and not ASKS_WHAT_WE_DID.search(text)
    if query.is_error or (is_asked and not follows_on):
        return "answer"
    topic_words = sum(not set(analyse(word)).isdisjoint(query.topic) for word in text.split())
    return "work" if topic_words >= (_WORDS_TO_STAND_ALONE if follows_on else _WORDS_OF_A_TASK) else "steering"


def _has_a_topic(query: Query) -> bool:
    """Reject prompts such as "yes" or "run the tests and commit", which match much and are about nothing."""
    # In Chinese and Japanese, each character is a term beside the pairs that it is in.
    topic_words = sum(len(term) > 1 for term in query.topic) + bool(query.speaker)
    other_signs = sum(len(term) > 1 for term in query.content) + bool(query.speaker) + ("?" in query.text)
    return bool(query.identifiers) or (topic_words >= 1 and topic_words + other_signs >= 5)


def _ranked(index: Index, config: Config, query: Query, scope: Scope) -> list[FoundTurn]:
    try:
        vectors = index.vectors(config)
        quick_vectors = vectors if vectors and vectors.embedder.is_quick else None
        signals = ranking.measure(index, quick_vectors, query, scope, _CONSIDERED)
    except Unavailable:
        signals = ranking.measure(index, None, query, scope, _CONSIDERED)
    return ranking.read_turns(index, signals, ranking.rank(signals, _CONSIDERED)) if signals else []
