"""Importing a workspace of Engram."""

import re
import shlex
import shutil

import pytest

from lorebook import Lorebook
from lorebook.base.values.chats import Chat

from support.engram_sample import SAMPLE, SESSIONS, assertion, graph_files, save, uuid
from support.helpers import found

OPS, GENERAL, OLD = (f"topic:telegram:-1001234567890:{number}" for number in (42, 1, 7))
FAMILY = "group:telegram:-1009876543210"


@pytest.fixture
def workspace(tmp_path):
    return save(tmp_path / "workspace", SAMPLE)


def notes(book):
    return {item.text: item.domain for item in book.export(all=True) if (item.kind, item.origin) == ("note", "import")}


def in_topic(domain):
    return Lorebook.open().in_chat(Chat("topic", "default", "telegram", domain.removeprefix("topic:telegram:")))


def values(book, **options):
    return {(edge.predicate, edge.value): edge.state for edge in book.graph("alice", **options).assertions}


def test_each_note_goes_to_its_own_domain_and_the_rest_is_counted(book, workspace):
    personas, planned = book.personas.ids(), book.import_paths(workspace, dry_run=True)
    assert notes(book) == {}
    report = book.import_paths(workspace)
    assert notes(book) == {
        "The boat is called Petrel.": "personal",
        "# 2026-03-01\n\nSaw the dentist.": "personal",
        "Atlas draws maps.": "personal",
        "Deploys wait for the canary.": OPS,
        "Откатили релиз.": OPS,
        "The regatta is over.": OLD,
        "All hands on Monday.": GENERAL,
        "Grandma visits.": FAMILY,
        "Bob wants a refund.": "dm:telegram:2002",
        "Atlas builds with Bazel.": "project:atlas",
        "The disk is full.": "cron:watch",
    }
    assert (report.files, report.skipped, set(book.personas.ids())) == ({"engram": 1}, {}, {*personas, "default"})
    assert (report.notes, report.entries) == (planned.notes, planned.entries) == (11, 9)
    assert report.left_out == {
        "Engram's templates, indexes and bookkeeping": 5,
        "note with only headings": 1,
        "learned rule that is not active, or is for one person": 1,
        "file or folder beside the memory": 2,
        "collection that is not one of the workspace's domains": 1,
    }
    assert (found(book, "Petrel"), found(book, "canary")) == (["The boat is called Petrel."], [])
    again = book.import_paths(workspace)
    assert (again.job, again.already_there) == (None, 20)
    book.undo_import(report.job)
    assert (notes(book), book.graph(history=True).assertions, book.rules(all=True)) == ({}, [], [])
    assert book.import_paths(workspace).entries == 9


@pytest.mark.parametrize(
    ("folder", "domain"),
    [
        ("telegram--1001234567890-topic-42", OPS),
        ("telegram-1001234567890-thread-42", OPS),
        ("telegram--1001234567890-42", OPS),
        ("telegram-group--1009876543210", FAMILY),
        ("telegram-9876543210", FAMILY),
        ("telegram-1009876543210", FAMILY),
        ("telegram-2002", "dm:telegram:2002"),
        ("telegram-direct--3003", "dm:telegram:3003"),
        ("telegram-direct-1001", "personal"),
        ("discord-channel-555", "group:discord:555"),
        ("cron-5e1f-77-run-abc", "cron:5e1f-77"),
        ("$(odd) name", "group:engram:odd-name"),
    ],
)
def test_a_sessions_folder_names_its_chat(book, tmp_path, folder, domain):
    book.configure("owners", "telegram:1001")
    files = {name: SAMPLE[name] for name in ("memory/domains/registry.json",)}
    book.import_paths(save(tmp_path / "w", files | {f"{SESSIONS}/{folder}/2026-03-01.md": "Hello"}))
    assert notes(book) == {"Hello": domain}


def test_the_workspace_goes_to_the_persona_that_its_agent_has(book, workspace):
    book.configure("claw-agents", "main=wren")
    assert "--persona wren" in " ".join(book.import_paths(workspace).warnings)
    assert (notes(book), len(notes(Lorebook.open(persona="wren")))) == ({}, 11)
    assert "wren has these assertions" in " ".join(Lorebook.open(persona="default").import_paths(workspace).warnings)


def test_the_graph_comes_with_its_history(book, workspace):
    book.import_paths(workspace)
    now = {("home_city", "Bergen"): "active", ("works_on", "atlas"): "active"}
    assert values(book) == now
    assert values(book, history=True) == now | {("home_city", "Oslo"): "superseded", ("vegan", "true"): "retracted"}
    assert list(values(book, as_of="2026-01-20")) == [("home_city", "Oslo")]
    assert ("vegan", "true") in values(book, as_of="2026-03-20")
    assert {subject.name: subject.type for subject in book.graph().subjects} == {"alice": "person", "atlas": "project"}
    assert (book.get(uuid(2)).value, found(book, "tiles")) == ("Bergen", ["Tiles are in Postgres"])
    book.save("alice", "home_city", "Tromsø")
    assert set(values(book)) == {("home_city", "Tromsø"), ("works_on", "atlas")}


def test_a_later_import_follows_what_changed_in_engram(book, workspace):
    book.import_paths(workspace)
    moved = assertion(2, "homeCity", "Bergen", status="superseded", successor=5)
    interrupted = {"status": "prepared", "assertionAfter": assertion(5, "homeCity", "Bodø"), "previousAfter": moved}
    save(workspace, {"memory-state/kg-v3/operations/ab.json": interrupted})
    save(workspace, graph_files(assertion(4, "works_on", "projects/atlas", type="entity-ref", status="retracted")))
    shutil.move(workspace / "memory/domains/ops", workspace / "memory/domains/archives/ops")
    report = book.import_paths(workspace)
    assert (report.notes, report.entries, report.updated, list(values(book))) == (0, 1, 1, [("home_city", "Bodø")])
    book.undo(book.graph("atlas", history=True).assertions[-1].id)
    assert (book.import_paths(workspace).job, ("works_on", "atlas") in values(book)) == (None, True)


def test_damage_is_counted_and_a_broken_registry_misplaces_nothing(book, workspace):
    damaged = {
        "memory/domains/registry.json": '{"domains": {"ops"',
        "life/v3/assertions/torn.json": '{"schema"',
        "life/people/bob/items.json": {"facts": [None, {"id": "bob-1"}, {"fact": "Bob sails", "timestamp": 7}]},
        "life/people/eve/items.json": "[",
        f"{SESSIONS}/main/scan.pdf": "%PDF",
    }
    report = book.import_paths(save(workspace, damaged | graph_files(assertion(6, "bio", "long " * 200))))
    assert report.skipped == {
        "file of an unknown domain": 8,
        "invalid fact or assertion": 3,
        "unreadable file": 1,
        "file that is not Markdown": 1,
    }
    assert (set(notes(book).values()), found(book, "sails")) == ({"personal", OPS}, ["Bob sails"])
    assert book.get(uuid(6)).text.count("long") == 200
    book.import_paths(save(workspace, SAMPLE))
    assert notes(book)["Grandma visits."] == FAMILY


def test_instructions_hold_only_once_accepted_and_only_in_their_domain(book, workspace):
    book.import_paths(workspace)
    waiting = {rule.text: rule for rule in book.candidates(all=True)}
    assert {text: rule.domain for text, rule in waiting.items()} == {
        "Tone\n\nAnswer in haiku.": OPS,
        "Never\n\n- Restart on Fridays": OPS,
        "Use first names.": FAMILY,
    }
    assert "haiku" not in in_topic(OPS).brief().text
    book.review(waiting["Tone\n\nAnswer in haiku."].id, "accept", all=True)
    book.review(waiting["Use first names."].id, "reject", all=True)
    book.add_domain(GENERAL, grant=[OPS])
    assert book.import_paths(save(workspace, {"memory/domains/ops/agents.md": "## Tone\n\nShout."})).entries == 1
    told = in_topic(OPS).brief().text
    assert ("haiku" in told, "Shout" in told, "haiku" in in_topic(GENERAL).brief().text) == (True, False, False)


def test_grants_and_archiving_wait_for_the_commands_that_the_import_prints(book, workspace, cli):
    commands = re.findall(r"run `lorebook (domains [^`]+)`", cli("import", workspace).stderr)
    assert (book.domain(GENERAL).reads, [domain for domain in book.domains() if domain.archived]) == ((GENERAL,), [])
    assert f"domains archive {OPS} 3650 --persona default" in commands
    for command in commands:
        cli(*shlex.split(command))
    assert set(book.domain(GENERAL).reads) == {GENERAL, OPS, FAMILY}
    assert [domain.name for domain in book.domains() if domain.archived] == [OLD]
    assert "lorebook domains" not in " ".join(book.import_paths(workspace).warnings)


@pytest.mark.parametrize(
    "decoy",
    [
        {"engram.json": {"name": "Some package"}},
        {"engram.json": "not JSON"},
        {"SOUL.md": "An album"},
        {"agents/sales/sessions/calls.jsonl": {"calls": 3}},
        {"subjects.json": {"maths": 1}},
        {"memory/domains/registry.json": ["example.org"]},
    ],
    ids=lambda decoy: next(iter(decoy)),
)
def test_no_file_name_makes_a_folder_another_tools(book, tmp_path, decoy):
    folder = save(tmp_path / "notes", decoy | {"ideas.md": "One", "memory/cache.md": "Two"})
    assert book.import_paths(folder).files.keys() == {"markdown"}
    assert {"One", "Two"} <= notes(book).keys()


def test_an_archive_is_relics_only_by_its_contents(book, tmp_path):
    save(tmp_path / "engrams", {"mine/archive.md": "Old things", "wren/archive.md": "2026-03-01 | Hi\nHello\n"})
    assert book.import_paths(tmp_path / "engrams").files == {"markdown": 1, "relic": 1}


def test_a_part_of_a_workspace_points_to_the_whole(book, workspace):
    assert f"import {workspace}`" in " ".join(book.import_paths(workspace / "memory/domains", dry_run=True).warnings)


@pytest.mark.parametrize(
    ("name", "archive"),
    [
        (f"{SESSIONS}/main/2026-03-01.md", f"{SESSIONS}/main/archives/2026-03/2026-03-01.md"),
        ("memory/domains/watch/changelog.md", "memory/domains/watch/archives/changelog-2026-03-09.md"),
    ],
)
def test_an_erased_note_does_not_come_back_when_engram_rotates_it(book, cli, workspace, name, archive):
    book.import_paths(workspace)
    cli("forget", f"imports/engram/{name}", "--erase", "--yes", "--all")
    save(workspace, {archive: SAMPLE[name], name: "# Rotated", f"{SESSIONS}/main/archives/2026-02/2026-02-01.md": "Hi"})
    report = book.import_paths(workspace)
    assert (report.notes, report.skipped) == (1, {"forgotten": 1})
