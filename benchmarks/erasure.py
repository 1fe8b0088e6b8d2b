"""An erasure's preview over 100,000 messages and 10,000 entries, beside one that reads the whole log."""

import os
import time
from collections.abc import Collection, Iterator
from unittest.mock import patch

from common import lorebook, scratch_user
from simulated import live_a_year

from lorebook import Lorebook
from lorebook.replication.erasure import planning
from lorebook.replication.erasure.repeats import RepeatMatcher
from lorebook.store.kinds.kind import text_of
from lorebook.store.log.events import Event
from lorebook.store.store import Store


def reading_all(store: Store, matcher: RepeatMatcher, erased: Collection[str]) -> Iterator[Event]:
    events = (event for page in store.log.pages() for event in page)
    return (event for event in events if event.refs[0] not in erased and matcher.matches(text_of(event)))


def timed_preview(book: Lorebook, name: str) -> tuple[object, float]:
    started = time.process_time()
    return book.erase(name, dry_run=True), time.process_time() - started


with scratch_user():
    os.environ["LOREBOOK_WORKER"] = "off"
    lorebook("config", "set", "embedder", "off")
    with Lorebook.open(worker=False) as book:
        live_a_year(book.view.domain, 100_000)
        book.index()
        names = {
            "an entry": book.search(type="decision").hits[0].id,
            "a message": book.search(role="assistant").hits[0].id,
            "a session": "session:s600",
        }
        for label, name in names.items():
            preview, seconds = timed_preview(book, name)
            with patch.object(planning, "repeating_events", reading_all):
                expected, baseline = timed_preview(book, name)
            assert preview == expected
            print(f"{label:12}{seconds:5.2f} CPU-seconds, against {baseline:.2f} for reading the whole log")
