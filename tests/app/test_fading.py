"""Use, tiers, and the place that they give an entry in the briefing."""

import re

from support.helpers import found


def sections(book):
    text = book.brief().text
    return {
        part.partition("\n")[0]: re.findall(r"^- \[\w+\] (?:.*: )?(.*)$", part, re.M) for part in text.split("\n## ")
    }


def test_only_a_get_an_access_or_a_citation_is_use(cli, book, clock):
    clock(-60)
    shown, got, accessed, cited = (book.remember(f"The heron {word}").id for word in ("one", "two", "three", "four"))
    clock(60)
    assert len(found(book, "heron")) == 4
    book.brief()
    cli("get", got)
    book.access(accessed)
    cli.turn(f"Is [{shown}] right?", f"As [{cited}] says.")
    assert [book.why(id).use.tier for id in (shown, got, accessed, cited)] == ["cold", "hot", "hot", "hot"]
    clock(8)
    assert book.why(cited).use.tier == "warm"
    clock(23)
    assert (book.why(cited).use.tier, book.why(cited).use.uses, len(found(book, "heron", type="entry"))) == (
        "cold",
        1,
        4,
    )


def test_use_adds_one_event_a_day_and_no_indexing(book, clock):
    entry = book.remember("The heron stands still").id
    book.index()
    store = book._core().store
    head, items = store.log.head(), store.database.rows("SELECT number FROM items")
    for _ in range(2):
        for _ in range(20):
            book.get(entry)
        clock(1)
    assert (store.log.head(), store.database.rows("SELECT number FROM items")) == (head + 2, items)


def test_the_briefing_sorts_entries_into_sections_and_says_why(cli, book, clock):
    clock(-100)
    book.remember("Write the migration", type="task")
    book.pin(book.remember("The VPN is needed").id)
    used = book.remember("Staging is on Fly").id
    for step in ("began", "went on", "stalled"):
        book.remember(f"The rewrite {step}", subject="rewrite")
    book.remember("Never force-push", type="rule")
    book.remember("Short answers", type="preference")
    clock(90)
    book.remember("Ten days old", type="decision")
    clock(10)
    book.remember("We use NATS", type="decision")
    book.remember("It rained")
    book.get(used)
    assert {name: lines for name, lines in sections(book).items() if lines} == {
        "Rules": ["Never force-push"],
        "Pinned": ["The VPN is needed"],
        "Preferences": ["Short answers"],
        "Open tasks and questions": ["Write the migration"],
        "Recent decisions": ["We use NATS", "Ten days old"],
        "Much used": ["Staging is on Fly"],
        "Recently remembered": ["It rained"],
        "Stale threads": ["The rewrite stalled"],
        "Older": ["The rewrite went on", "The rewrite began"],
    }
    assert len(book.brief().reasons) == 11
    assert "Staging is on Fly\n    (Much used; hot: said 100 days ago, used 1 time" in cli("brief", "--explain").stdout
    before = book.brief().text
    book.index(rebuild=True)
    assert book.brief().text == before


def test_one_busy_subject_does_not_crowd_out_the_others_and_cold_entries_come_last(book, clock):
    book.remember("A cold one", subject="past")
    book.pin(book.remember("A pinned one", subject="past").id)
    clock(40)
    book.remember("A quiet one", subject="quiet")
    for number in range(200):
        book.remember(f"Busy {number}", subject="busy")
    text = book.brief(limit=3000).text
    assert [word in text for word in ("A quiet one", "A pinned one", "Busy 199", "A cold one")] == [
        True,
        True,
        True,
        False,
    ]
    assert found(book, "cold") == ["A cold one"]
