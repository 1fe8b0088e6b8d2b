"""Grants that cover later domains, and the archiving of idle chats."""

import pytest

from lorebook import Lorebook
from lorebook.base.errors import InvalidInput, Refused

from support.helpers import found

READER, FIRST, SECOND = (f"topic:telegram:-1:{number}" for number in (1, 2, 3))


def say(domain, text):
    Lorebook.open(domain=domain).remember(text)


def seen(domain=READER):
    return sorted(found(Lorebook.open(domain=domain), "otter"))


def test_a_pattern_covers_later_domains_and_no_others(book):
    book.add_domain(READER, grant=["topic:telegram:-1:*"])
    for domain in (FIRST, "topic:telegram:-12:2", "group:telegram:-1", "personal"):
        say(domain, f"otter in {domain}")
    assert (seen(), book.domain(READER).patterns) == ([f"otter in {FIRST}"], ("topic:telegram:-1:*",))
    with pytest.raises(Refused, match="may only read"):
        (reader := Lorebook.open(domain=READER)).forget(reader.search("otter").hits[0].id)
    with pytest.raises(Refused, match="Revoke that pattern"):
        book.revoke(READER, FIRST)
    say(SECOND, "otter by name")
    book.add_domain(READER, grant=[SECOND])
    book.revoke(READER, "topic:telegram:-1:*")
    assert seen() == ["otter by name"]


@pytest.mark.parametrize("pattern", ["*", "p*", "personal*"])
def test_no_pattern_reaches_personal(book, pattern):
    with pytest.raises(InvalidInput):
        book.add_domain(READER, grant=[pattern])


def test_a_pattern_is_no_reader(book):
    with pytest.raises(InvalidInput, match="Name one domain"):
        book.add_domain("topic:telegram:-1:*", grant=["group:*"])


def test_an_idle_chat_leaves_its_grants_and_returns_when_it_is_used(book, clock):
    say(FIRST, "otter one")
    say(SECOND, "otter two")
    book.add_domain(READER, grant=["topic:*"])
    assert book.archive_idle("topic:*", 60) == []
    book.archive_idle(SECOND, None)
    clock(59)
    assert seen() == ["otter one", "otter two"]
    clock(2)
    assert (seen(), seen(FIRST), book.domain(READER).archived) == (["otter two"], ["otter one"], (FIRST,))
    assert len(found(book, "otter", all=True)) == 2
    say(FIRST, "We are back")
    assert seen() == ["otter one", "otter two"]


@pytest.mark.parametrize(("name", "days"), [("personal", 5), ("project:*", 5), ("topic:*", 0)])
def test_only_chats_are_archived_and_not_at_once(book, name, days):
    with pytest.raises((Refused, InvalidInput)):
        book.archive_idle(name, days)
