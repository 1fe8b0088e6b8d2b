"""Declarations: what the user has said about a name, such as a subject's or a domain's. Each can be undone."""

import json
from collections.abc import Iterator
from typing import TypedDict

from lorebook.base import paths
from lorebook.store.kinds.items import is_forgotten
from lorebook.store.kinds.kind import EventKind, Moment, kind_of
from lorebook.store.log.events import Event
from lorebook.store.state.rows import Declaration, Row


class DeclarationBody(TypedDict):
    """docs/internals/formats.md says what `name`, `value` and `detail` are for each kind."""

    persona: str
    domain: str
    name: str
    value: str
    detail: str
    time: Moment


def _fold(target: str, history: list[Event]) -> Iterator[Row]:
    event = next(event for event in history if event.body and event.refs[0] == target and kind_of(event).fold is _fold)
    if not is_forgotten(history):
        yield Declaration(target, event.kind, sequence=event.time, **kind_of(event).declared_fields(event.body))


def _check_days(body: DeclarationBody) -> str | None:
    return None if len(days := body["value"] or "0") < 10 and days.isdecimal() else "its value is not a number of days"


def _check_source(body: DeclarationBody) -> str | None:
    try:
        detail = json.loads(body["detail"])
        " ".join([detail["branch"] or "", *detail["identity"]])
    except (ValueError, LookupError, TypeError, RecursionError):
        return "its detail names no branch and identity"
    return None


def _is_url(body: DeclarationBody) -> bool:
    """A source that is a folder means nothing on another machine."""
    return not paths.is_absolute(body.get("value", ""))


SUBJECT_DESCRIBED = EventKind("subject.described", DeclarationBody, fold=_fold)
SUBJECT_RENAMED = EventKind("subject.renamed", DeclarationBody, fold=_fold)
PREDICATE_REGISTERED = EventKind("predicate.registered", DeclarationBody, fold=_fold)
DOMAIN_ADDED = EventKind("domain.added", DeclarationBody, fold=_fold)
DOMAIN_GRANTED = EventKind("domain.granted", DeclarationBody, fold=_fold)
DOMAIN_BOUND = EventKind("domain.bound", DeclarationBody, fold=_fold)
DOMAIN_MERGED = EventKind("domain.merged", DeclarationBody, fold=_fold)
RETENTION_SET = EventKind("retention.set", DeclarationBody, fold=_fold, check=_check_days)
ARCHIVING_SET = EventKind("archiving.set", DeclarationBody, fold=_fold, check=_check_days)
SOURCE_ADDED = EventKind("source.added", DeclarationBody, fold=_fold, check=_check_source, syncs=_is_url)
PERSONA_NAMED = EventKind("persona.named", DeclarationBody, fold=_fold)
FOLDER_ADDED = EventKind("folder.added", DeclarationBody, fold=_fold, check=_check_source, syncs=False)
TEAM_JOINED = EventKind("team.joined", DeclarationBody, fold=_fold)
