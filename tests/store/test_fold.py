"""State, the log's bodies and the projections depend on the set of events, and on nothing else."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook.base.home import Home
from lorebook.personas.projections.folder import refresh
from lorebook.store.kinds.capture import CAPTURE_PAUSED, CAPTURE_RESUMED, PROJECT_SEEN
from lorebook.store.kinds.declarations import DOMAIN_MERGED, SUBJECT_RENAMED
from lorebook.store.kinds.distilling import BATCH_APPLIED, BATCH_REFUSED, BATCH_SET_ASIDE, OWNER_CHANGED
from lorebook.store.kinds.entries import ENTRY_JUDGED, ENTRY_PINNED, ENTRY_UNDONE, ENTRY_USED, ENTRY_WRITTEN
from lorebook.store.kinds.items import ITEM_FORGOTTEN, ITEM_MOVED, ITEMS_ERASED, ITEMS_EXPIRED
from lorebook.store.kinds.messages import MESSAGE_OBSERVED
from lorebook.store.kinds.notes import NOTE_REMOVED, NOTE_REVISED
from lorebook.store.log.events import Event
from lorebook.store.state.rows import TABLES
from lorebook.store.store import Store

from support.helpers import pages

TIME = st.sampled_from([1, 5, 10**8, 10**9])
DOMAIN = st.sampled_from(["personal", "project:a", "project:b"])
PLACE = {"persona": st.just("p"), "domain": DOMAIN, "time": TIME}
TEXT = st.text("abc", min_size=1, max_size=3)
SUBJECT = st.sampled_from("xyz")


def event_of(kind, refs, sources=((),), **body):
    return st.tuples(st.just(kind), st.sampled_from(refs), st.fixed_dictionaries(body), st.sampled_from(sources))


def declaration(kind, names):
    return event_of(kind, [("d1",), ("d2",), ("d3",)], **PLACE, name=names, value=names, detail=st.just(""))


MESSAGES = event_of(
    MESSAGE_OBSERVED,
    [("m1",), ("m2",), ("m1", "m2")],
    **PLACE,
    text=TEXT,
    origin=st.sampled_from(["hook", "transcript"]),
    role=st.just("user"),
    session=st.sampled_from(["s1", "s2"]),
    live=st.booleans(),
)
ENTRIES = event_of(
    ENTRY_WRITTEN,
    [("e1",), ("e2", "e1"), ("e3",)],
    sources=[(), ("m1",), ("e1",), ("m2", "e2")],
    **PLACE,
    replaces=st.sampled_from([[], ["e1"]]),
    closes=st.sampled_from([[], ["e1"]]),
    text=TEXT,
    subject=SUBJECT,
    type=st.sampled_from(["decision", "task"]),
    status=st.sampled_from([None, "open"]),
    origin=st.just("user"),
    state=st.sampled_from(["active", "candidate"]),
)
ANY_ENTRY = [("e1",), ("e2",), ("e3",)]
OTHERS = st.one_of(
    event_of(NOTE_REVISED, [("n1",)], **PLACE, text=TEXT, origin=st.just("file")),
    event_of(ENTRY_UNDONE, [("e2", "e1")]),
    event_of(ENTRY_JUDGED, ANY_ENTRY, state=st.sampled_from(["active", "retracted"]), time=TIME),
    event_of(ENTRY_USED, ANY_ENTRY, time=TIME),
    event_of(ENTRY_PINNED, ANY_ENTRY, pinned=st.booleans()),
    event_of(ITEM_MOVED, [("m1",), ("e1",)], domain=DOMAIN),
    event_of(BATCH_APPLIED, [("b1",)], dispositions=st.fixed_dictionaries({"m1": TEXT})),
    event_of(BATCH_REFUSED, [("b1",)], sources=[("m1", "m2")], rejected=st.lists(TEXT)),
    event_of(BATCH_SET_ASIDE, [("b1",)], messages=st.just(["m1", "m2"])),
    event_of(OWNER_CHANGED, [("o1",)], owner=TEXT, time=TIME),
    event_of(NOTE_REMOVED, [("n1",)]),
    event_of(ITEM_FORGOTTEN, [("m1",), ("e1",), ("n1",), ("d1",), ("never-seen",)]),
    event_of(PROJECT_SEEN, [("p1",)], domain=st.just("project:a"), keys=st.lists(TEXT, min_size=1)),
    event_of(CAPTURE_PAUSED, [("c1",)], scope=st.just("/"), time=TIME),
    event_of(CAPTURE_RESUMED, [("c1",)], scope=st.just("/"), time=TIME),
    event_of("from.the.future", [("m1",)]),
)
REWRITINGS = st.one_of(
    declaration(SUBJECT_RENAMED, SUBJECT),
    declaration(DOMAIN_MERGED, DOMAIN),
    event_of(ITEMS_ERASED, [("m1",), ("e1",), ("e2", "d1"), ("event-0", "event-5")]),
    event_of(ITEMS_EXPIRED, [("m1", "m2")]),
)
DRAFTS = st.tuples(*(st.lists(kind, min_size=2, max_size=5) for kind in (MESSAGES, ENTRIES, OTHERS, REWRITINGS)))


def derived(store):
    refresh(store)
    items = sorted((row[1:] for row in store.database.rows("SELECT * FROM items")), key=repr)
    others = [
        sorted(store.database.rows(f"SELECT * FROM {table}"), key=repr) for table in (*TABLES.values(), "domains")
    ]
    return items, others, sorted(store.log.between(0, store.log.head())), pages(Path(store.home.root))


def after(deliveries):
    """What the deliveries come to when followed one by one, which a rebuild must equal."""
    with tempfile.TemporaryDirectory() as folder:
        with closing(Store(Home(folder))) as store:
            store.log.database.run("PRAGMA synchronous = OFF")
            for events in deliveries:
                with store.log.transaction():
                    store.log.receive(events)
                store.state.catch_up()
                refresh(store)
            incremental = derived(store)
        with closing(Store(Home(folder), rebuild=True)) as store:
            store.state.catch_up()
            assert derived(store) == incremental
        return incremental


@settings(max_examples=100)
@given(DRAFTS, st.randoms(use_true_random=False))
@pytest.mark.slow
def test_any_order_and_repetition_of_events_gives_one_state_and_a_rebuild_gives_it_too(drafts, random):
    events = [
        Event(random.randrange(6), f"event-{number}", kind, 1, "replica", refs, body, sources)
        for number, (kind, refs, body, sources) in enumerate(draft for kind in drafts for draft in kind)
    ]
    jumbled = events + random.sample(events, 3)
    random.shuffle(jumbled)
    assert after([[event] for event in jumbled]) == after([sorted(events)])
