"""No input gets past a parser as anything but a result or one of our own errors, and none leaves a home unusable.

For a longer run: `FUZZ_EXAMPLES=2000 pytest tests/product/test_fuzz*.py`.
"""

import json
import shutil
from contextlib import suppress
from datetime import datetime

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import InvalidInput, LorebookError, hosts
from lorebook.base import markers, times
from lorebook.base.home import Home
from lorebook.base.json_codec import to_json
from lorebook.base.redaction import clean
from lorebook.base.values.formatting import escape_markers, fence
from lorebook.base.values.references import Reference, references_in
from lorebook.capture import inbox
from lorebook.personas import generated_blocks
from lorebook.replication.sync import batches, server_side
from lorebook.search.passage_splitting import LENGTH, cut
from lorebook.search.query import Query
from lorebook.store.kinds.kind import KINDS
from lorebook.store.log.events import Event
from lorebook.store.log.validation import events_of
from lorebook.store.state.fold import fold

from support.environment import SAMPLES
from support.fuzzing import EXAMPLES, damaged, in_memory, made_of, new_book, samples, with_a_home
from support.helpers import claude_turn, commit, converse, distill, found, repository, said, write_lines
from support.mutating import ODD, dumps, mutated, torn

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "files",
    [
        samples("claude/*/*.jsonl", "codex/*/*.jsonl", "gemini/*/*.jsonl"),
        samples("openclaw/*/sessions/*.jsonl", "openclaw/**/*.zst", "openclaw/**/*.sqlite"),
        samples("exports/*/*.json", "exports/**/conversations.json", "exports/**/*.zip"),
        samples("reclaw/log.jsonl", "stores/*.db", "stores/*.sqlite3"),
    ],
    ids=["transcripts", "openclaw", "exports", "predecessors"],
)
@with_a_home
@given(data=st.data())
def test_a_damaged_file_is_imported_or_refused(home, files, data):
    sample = data.draw(st.sampled_from(files))
    with new_book(home) as book, suppress(InvalidInput):
        (file := book.home / sample.name).write_bytes(data.draw(damaged(sample.read_bytes(), sample.name)))
        assert to_json(book.import_paths(file)).encode()


@pytest.fixture
def lived_in(book, repo, tmp_path):
    """A home with most kinds of event."""
    converse(book, "The queue is Redis.", "Deploy on Friday?")
    book.add_messages("chat", said("Which queue?", "Redis."))
    distill(book, {"quote": "The queue is Redis."})
    first = book.remember("Retries back off", subject="queue", cite=["src/retry.py:6-9"])
    book.pin(second := book.correct(first.id, "Retries double their delay").id)
    book.access(second)
    book.done(book.remember("Mend the queue", type="task").id)
    book.move(book.remember("The queue is slow").id, "personal")
    book.forget(book.remember("The queue is fast").id)
    book.add_subject("broker")
    book.rename_subject("broker", "exchange")
    book.register_predicate("runs_on")
    book.save("queue", "runs_on", "Redis")
    book.add_domain("group:telegram:1", grant=[book.view.domain])
    book.add_messages("brief", said("Never mind."))
    book.forget("session:brief")
    (book.personas.path("default") / "USER.md").write_text("Likes queues.\n")
    book.add_source(".")
    book.configure_team("platform", repository(tmp_path / "team"), member="ann")
    book.activate(book.publish("The queue is Redis", citations=["api@3f2a9c1d5e7b:queue.py:1-4"]).id)
    book.sync_team()
    commit(tmp_path / "team", {})
    return book


def test_damaged_rows_of_our_own_formats_are_imported_or_refused(home, lived_in):
    @with_a_home
    @given(mutated(json.loads(to_json(lived_in.export(all=True))), most=6) | mutated(said(*"abcdef"), most=6))
    def check(rows):
        with new_book(home) as book, suppress(InvalidInput):
            (file := book.home / "rows.jsonl").write_text("\n".join(map(dumps, rows)))
            assert to_json(book.import_paths(file)).encode()

    check()


@with_a_home
@given(data=st.data())
def test_no_payload_that_a_hook_accepts_blocks_the_inbox(home, data):
    payloads = samples("*/hooks/Stop.json", "*/hooks/User*", "*/hooks/AfterAgent*", "*/hooks/agent_end*")
    with new_book(home) as book:
        for sample in data.draw(st.lists(st.sampled_from(payloads), min_size=8, max_size=8)):
            host, payload = sample.parts[-3], dumps(data.draw(mutated(json.loads(sample.read_bytes()), most=2)))
            # A hook turns any error of its own into a trace.
            with suppress(Exception):
                inbox.post(Home(book.home), host, hosts.get(host).hooks.read(json.loads(payload), {}), None)
        book.timeline()
        assert not inbox.waiting(Home(book.home))


def test_a_damaged_team_file_or_bundle_is_taken_or_refused(home, lived_in, tmp_path):
    lived_in.export_team(tmp_path / "bundle.json")
    sources = [tmp_path / "bundle.json", tmp_path / "team", *samples("stores/team-*")]

    @with_a_home
    @given(st.sampled_from(sources), st.data())
    def check(source, data):
        with new_book(home) as book, suppress(LorebookError):
            book.configure_team("platform", member="bob")
            if (copy := book.home / source.name) and source.is_file():
                copy.write_bytes(data.draw(damaged(source.read_bytes(), source.name)))
            else:
                for file in sorted(shutil.copytree(source, copy).rglob("*/*/*/*.md")):
                    lines = file.read_text().split("\n")
                    at, value = data.draw(st.integers(0, len(lines) - 1)), data.draw(st.sampled_from(ODD))
                    lines[at] = f"{lines[at].partition(':')[0]}: {dumps(value)}"
                    file.write_text("\n".join(lines))
            assert to_json([book.import_team(copy), book.team_records()]).encode()

    check()


def logged(book):
    return json.loads(json.dumps(server_side.events_between(book._core(), 0, book._core().store.log.head())))


@st.composite
def strange_events(draw, rows):
    """The events of a real log, and copies of them with other kinds, targets and fields, if their shapes pass."""
    chance, strange = draw(st.randoms(use_true_random=True)), []
    models = chance.choice([rows, chance.sample(rows, 3)])
    for number in range(40):
        (time, _, kind, version, replica, refs, body, sources), other = chance.choice(models), chance.choice(models)
        body = chance.choice([body, other[6] | body, body | other[6]])
        row = [
            chance.choice([time, other[0], 0, 2 * time, 2**62 - 1]),
            f"{number:012}",
            chance.choice([kind, kind, other[2], chance.choice(list(filter(None, KINDS)))]),
            chance.choice([version] * 9 + [2]),
            replica,
            chance.choice([refs, refs, other[5], refs + other[5], [*refs, f"{chance.randrange(40):012}"]]),
            chance.choice([None, body, *[draw(mutated(body, most=2))] * 4]),
            chance.choice([sources, other[5]]),
        ]
        with suppress(InvalidInput, ValueError, RecursionError):
            strange += events_of([json.loads(dumps(row))])
    return events_of(rows) + strange


def test_any_event_of_a_valid_shape_can_be_folded_searched_and_sent_on(home, lived_in):
    @with_a_home
    @given(strange_events(logged(lived_in)))
    def check(events):
        for target in {target for event in events for target in event.refs}:
            assert all(row[0] == target for row in fold(target, [event for event in events if target in event.refs]))
        name = batches.name_of(events[0].replica, events)
        assert batches.decode(name, batches.encode(events, None), None) == events
        with new_book(home) as book:
            with suppress(LorebookError):
                server_side.receive(book._core(), events)
            for item in book.export(all=True):
                assert book.get(item.id, all=True).id == item.id
                assert item.kind != "entry" or to_json([book.why(item.id, all=True), book.trace(item.id, all=True)])
            assert to_json([book.domains(), book.graph(all=True), book.sources(all=True), book.teams(), book.index()])
            for team in book.teams():
                with suppress(LorebookError):
                    assert to_json(book.team_records(team.name))
            book.remember("This comes after them all")
            assert events_of(logged(book))

    check()


def test_a_damaged_batch_is_refused_or_is_what_its_name_says(lived_in):
    events = events_of(rows := logged(lived_in)[:6])
    name = batches.name_of(events[0].replica, events)
    rewritten = mutated({"format": 1, "events": rows}).map(lambda batch: zstandard.compress(dumps(batch).encode()))

    @in_memory
    @given(torn(batches.encode(events, None)) | rewritten)
    def check(data):
        with suppress(InvalidInput):
            assert [event.id for event in batches.decode(name, data, None)] == [event.id for event in events]

    check()


QUERIES = made_of(
    *'" “ ” ? ( ) * : ^ ~ - / \\ _ . AND queue I you 日本語 ß İ ſ ² ٣ \u0301 \ud83d \0 a_b fooBarBaz'.split(),
    *(" ", " ", "in ", "last ", "on ", "May", "feb", "auguſt", " 31", " 0", " 2024", "2026-13-45", "2024-02-00"),
    *("999 years ago", "a week ago", "eight days ago", "friday", "yesterday", "past year"),
)


def test_no_query_is_an_error(lived_in):
    @settings(max_examples=4 * EXAMPLES)
    @given(QUERIES, st.booleans(), st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1)))
    def check(text, typing, now):
        assert all(start < end for start, end in Query(text, now=now).periods)
        assert to_json(lived_in.search(f"Redis {text}", typing=typing)).encode()

    check()


@in_memory
@given(made_of(*"0001-01-01 9999-12-31 2026-03-01 T 00:00 23:59:59 +23:59 -23:59 Z 99999 w d ٣ . 1e9 0".split()))
def test_a_time_is_one_that_can_be_shown_or_is_refused(text):
    with suppress(ValueError):
        assert times.to_datetime(times.parse_time(text)).astimezone().year >= 1969
    with suppress(InvalidInput):
        assert all(times.to_datetime(moment).astimezone() for moment in times.parse_period(text))


@in_memory
@given(made_of(*"api @ 3f2a9c1d5e7b : src/a.py ./ 1 0 9999999999 - [ ] ٣".split(), " ", "\n"))
def test_a_reference_comes_from_the_text_that_it_was_read_in(text):
    for reference in (Reference.parse(text), *references_in(text)):
        assert reference.path in text
        assert (reference.start is None) == (reference.end is None)


MARKED = made_of(
    *(markers.RECALL_START, markers.RECALL_END, markers.BRIEFING_START, markers.BRIEFING_END, "[lorebook:", "recall]"),
    *("<private>", "</private>", "<pri", "vate>", "`", "```", "\0", " ", "\n", "\r\n", "\ufeff", "word. " * 60),
    *(f"<!-- {edge} LOREBOOK {name} -->\n" for edge in ("BEGIN", "END") for name in generated_blocks.NAMES),
)


@in_memory
@given(MARKED)
def test_no_text_escapes_its_markers(text):
    assert "heron" not in clean(fence([escape_markers(text), "heron"]))
    with suppress(InvalidInput):
        assert "heron" not in generated_blocks.user_text(
            generated_blocks.filled(text, dict.fromkeys(generated_blocks.NAMES, "heron\n"), add=True)
        )


@in_memory
@given(MARKED, MARKED, st.integers(0, 40))
def test_no_marker_or_stray_byte_brings_a_secret_through(before, after, at):
    token = "ghp_" + "Zq7Rt2Lm9" * 4
    assert token not in clean(f"{before} {token[:at]}\0{token[at:]} {after}")


@in_memory
@given(MARKED)
def test_passages_cover_a_text(text):
    passages = [text[start:end] for start, end in cut(text)]
    assert "".join(passages) == text
    assert max(map(len, passages)) <= LENGTH


@pytest.mark.parametrize(
    "field", [{"cwd": "/a\0b"}, {"cwd": "/\ud83d"}, {"sessionId": "\ud83d"}, {"promptId": "\ud83d"}], ids=ascii
)
def test_a_label_that_cannot_be_stored_costs_no_other_turn(book, tmp_path, field):
    rows = [row | field for row in claude_turn("t1", "Odd", "Yes", cwd=tmp_path)]
    book.import_paths(write_lines(tmp_path / "t.jsonl", rows + claude_turn("t2", "Heron", "Yes", cwd=tmp_path)))
    assert found(book, "heron", all=True) == ["Heron"]


@pytest.mark.parametrize(
    ("sample", "old", "new"),
    [
        ("reclaw/log.jsonl", b'"session":"', b'"session":5,"x":"'),
        ("exports/chatgpt-01-classic-zip/export.zip", b"PK\3\4", b"PK\0\0"),
        ("openclaw/state/agents/main/agent/openclaw-agent.sqlite", b'"role"', b'"rol\xff"'),
    ],
)
def test_damage_throughout_a_file_is_refused_in_words(book, tmp_path, sample, old, new):
    (file := tmp_path / (SAMPLES / sample).name).write_bytes((SAMPLES / sample).read_bytes().replace(old, new))
    with pytest.raises(InvalidInput, match=r"damaged|not one of"):
        book.import_paths(file)


@pytest.mark.parametrize(
    "change",
    [
        *({"body": {"x": odd}} for odd in ("\ud83d", float("nan"), json.loads("[" * 300 + "]" * 300))),
        *({"kind": kind} for kind in ("owner.changed", "call.started", "edit.asked", "import.started")),
        {"kind": "note.removed", "body": {"persona": "default"}},
        {"time": 2**62 - 1},
        {"refs": ("b" * 12, "a" * 12)},
    ],
)
def test_an_event_that_would_stop_a_replica_is_refused(change):
    event = Event(1, "a" * 12, "item.forgotten", 1, "c" * 12, ("b" * 12,), {})
    assert events_of([event]) == [event]
    with pytest.raises(InvalidInput):
        events_of([event._replace(**change)])
