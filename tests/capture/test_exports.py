"""The account exports of ChatGPT, Claude.ai and Grok, and imports as jobs."""

import io
import json
import shutil
import zipfile
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.capture.importers import job, json_stream

from support.environment import SAMPLES
from support.helpers import files_holding, found

EXPORTS = sorted((SAMPLES / "exports").iterdir())


def chat(name, *said, day="2025-03-01"):
    """A conversation of Claude.ai."""
    messages = [
        {
            "uuid": f"{name}{at}",
            "sender": ("human", "assistant")[at % 2],
            "text": text,
            "created_at": f"{day}T10:{at:02}Z",
        }
        for at, text in enumerate(said)
    ]
    return {"uuid": name, "name": name, "created_at": f"{day}T10:00Z", "chat_messages": messages}


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()


@pytest.fixture
def bring(book, tmp_path):
    def bring(content, name="conversations.json", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return book.import_paths(tmp_path / name, **options)

    return bring


def said(book):
    return [item.text for item in book.export(all=True) if item.kind == "message"]


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda folder: folder.name)
def test_every_generation_gives_what_it_holds_once(book, folder):
    expected = json.loads((folder / "expected.json").read_text())
    inputs = [folder / name for name in expected["inputs"]]
    if expected["outcome"] == "error":
        with pytest.raises(InvalidInput, match=r"download conversations-000\.zip"):
            book.import_paths(inputs)
        return
    book.import_paths(inputs)
    items = list(book.export(all=True))
    assert {item.session for item in items} - {None} == {chat["id"] for chat in expected["conversations"]}
    for conversation in expected["conversations"]:
        messages, turns = book.get(f"session:{conversation['id']}", all=True).messages, conversation["turns"]
        assert [(item.ref, item.role, item.text, item.time_inferred) for item in messages] == [
            (turn["id"], turn["role"], turn["text"], turn.get("time_inferred", False)) for turn in turns
        ]
        times = [datetime.fromisoformat(turn["time"]).timestamp() for turn in turns]
        assert [item.time.timestamp() for item in messages] == pytest.approx(times, abs=0.0015)
    notes = [item.text for item in items if item.kind == "note" and item.origin == "import"]
    assert sorted(notes) == sorted(document["text"].strip() for document in expected.get("documents", ()))
    again = book.import_paths(inputs)
    assert (again.job, again.added, again.notes, again.updated) == (None, 0, 0, 0)


def test_a_chat_that_was_not_to_be_remembered_comes_only_if_it_is_asked_for(book):
    export = SAMPLES / "exports/chatgpt-04-voice-folder/export"
    assert any("temporary" in reason for reason in book.import_paths(export).skipped)
    assert book.import_paths(export, include_temporary=True).added > 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_re_saved_export_reads_alike(book, bring, encoding):
    text = json.dumps([chat("a", "Zoë 🐈", "half LONE")], indent=2, ensure_ascii=False).replace("LONE", "\\ud83d")
    bring(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert said(book) == ["Zoë 🐈", "half ?"]


@pytest.mark.parametrize(
    "broken", ['{"uuid": "b", "chat_messages": 7}', "null", '{"uuid": "b", "chat_messages": [{"text": oops}]}']
)
def test_one_broken_conversation_stops_no_other(book, bring, broken):
    report = bring(f"[{json.dumps(chat('a', 'First'))}, {broken}, {json.dumps(chat('c', 'Last'))}]".encode())
    assert (sorted(said(book)), report.skipped) == (["First", "Last"], {"broken conversation": 1})


def test_an_unknown_sender_is_counted(bring):
    conversation = chat("a", "One", "Two")
    conversation["chat_messages"][1]["sender"] = "narrator"
    assert bring([conversation]).skipped == {"from an unknown sender": 1}


def test_a_download_that_was_cut_off_gives_what_it_has_and_says_so(book, bring):
    report = bring(json.dumps([chat("a", "First"), chat("b", "Second")]).encode()[:-30])
    assert (said(book), "cut off" in report.warnings[0]) == (["First"], True)
    with pytest.raises(InvalidInput, match="Download it again"):
        bring(zipped(conversations_json=[chat("a", "First")])[:-30], "export.zip")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150)
@given(st.lists(JSON, max_size=5), st.integers(4, 40), st.sampled_from([None, 1]))
def test_a_stream_reads_what_was_written_wherever_its_reads_end(values, size, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", size)
        stream = json_stream.Stream(io.BytesIO(json.dumps(values, indent=indent, ensure_ascii=False).encode()))
        assert (list(stream.elements("key")), stream.broken) == (values, 0)


def test_zips_in_zips_are_read_up_to_a_depth_and_a_bomb_is_not(book, bring):
    data = zipped(conversations_json=[chat("a", "Deep")], users_json=[{"chat_messages": "private"}])
    data = zipped(b_zip=zipped(a_zip=data))
    assert bring(data, "export.zip").added == 1
    with pytest.raises(InvalidInput, match="more than 3 deep"):
        bring(zipped(c_zip=data), "export.zip")
    with pytest.raises(InvalidInput, match="too many times its size"):
        bring(zipped(conversations_json=b" " * 60_000_000), "export.zip")


def test_a_missing_shard_is_named(book, tmp_path):
    shutil.unpack_archive(SAMPLES / "exports/chatgpt-03-sharded-slim-zip/export.zip", tmp_path / "export")
    (shard := sorted((tmp_path / "export").rglob("conversations-*.json"))[-1]).unlink()
    report = book.import_paths(tmp_path / "export")
    assert (report.added > 0, [shard.name in warning for warning in report.warnings]) == (True, [True])


@pytest.mark.parametrize(
    "content", [[], {"hello": "world"}, {"paths": {"/": {"responses": {}}}}, zipped(photo_png=b"x"), b"\x89PNG\0\0"]
)
def test_what_is_no_export_is_an_error_that_says_what_is_accepted(bring, content):
    with pytest.raises(InvalidInput, match=r"Lorebook imports .* ChatGPT"):
        bring(content)


def test_filters_and_a_dry_run(book, bring):
    chats = [chat("a", "Old", "Yes", day="2023-01-01"), chat("b", "Short"), chat("c", "Wanted", "Yes")]
    options = {"after": "2024-01-01", "before": "2026-01-01", "min_messages": 2}
    planned = bring(chats, dry_run=True, **options)
    assert (planned.added, said(book), book.imports()) == (2, [], [])
    report = bring(chats, **options)
    assert (said(book), sorted(report.skipped.values())) == (["Wanted", "Yes"], [1, 2])


def test_a_newer_export_adds_only_what_is_new_and_each_can_be_undone(book, bring):
    first = bring([chat("a", "We moved to Porto", "Noted")])
    second = bring([chat("a", "We moved to Porto", "Noted", "Then to Braga"), chat("b", "Hello")])
    assert (second.added, second.already_there) == (2, 2)
    assert (book.undo_import(second.job).items, said(book)) == (2, ["We moved to Porto", "Noted"])
    assert found(book, "Braga", all=True) == []
    with pytest.raises(NotFound):
        book.undo_import(second.job)
    book.undo_import(first.job)
    assert ([job.state for job in book.imports()], said(book)) == (["undone"] * 2, [])
    assert bring([chat("a", "We moved to Porto", "Noted")]).added == 2
    book.index(rebuild=True)
    assert found(book, "Porto", all=True)[0] == "We moved to Porto"


def test_undoing_an_earlier_import_names_the_later_ones_that_relied_on_it(book, bring):
    first = bring([chat("a", "Old")])
    bring([chat("a", "Old", "New")], "newer.json")
    assert "newer.json" in book.undo_import(first.job).warnings[0]


@pytest.mark.parametrize("layout", ["{}\n{}\n", "[{}][{}]", '[{}, {{"x": oops}}, {}]'])
def test_joined_and_split_exports_are_read_to_their_end(book, bring, layout):
    bring(layout.format(json.dumps(chat("a", "One")), json.dumps(chat("b", "Two"), sort_keys=True)).encode())
    assert sorted(said(book)) == ["One", "Two"]


def test_a_damaged_upload_in_an_export_stops_nothing(bring):
    report = bring(zipped(a_zip=b"PK torn", conversations_json=[chat("a", "Hello")]), "export.zip")
    assert (report.added, "a.zip" in report.warnings[0]) == (1, True)


def test_an_older_export_does_not_put_back_the_vendors_older_memory(book, bring):
    for day, memory in (("2025-06-01", "Likes coffee"), ("2025-01-01", "Likes tea")):
        files = {
            "conversations_json": [chat(day, "Hello", day=day)],
            "memories_json": [{"conversations_memory": memory}],
        }
        bring(zipped(**files), "export.zip")
    assert found(book, "likes") == ["Likes coffee"]


def test_imported_notes_survive_an_export(book, cli, tmp_path):
    book.import_paths(next((SAMPLES / "exports/claude-01-single-zip").glob("*.zip")))
    (tmp_path / "all.jsonl").write_text(cli("export", "--all").stdout)
    assert [each.import_paths(tmp_path / "all.jsonl").notes for each in (book, Lorebook.open(tmp_path / "other"))] == [
        0,
        6,
    ]


def test_an_interrupted_import_continues_as_the_same_job(book, bring, cli, monkeypatch):
    def interrupt(stage, done, total):
        if said(Lorebook.open()):
            raise KeyboardInterrupt

    monkeypatch.setattr(job, "BATCH", 50)
    with pytest.raises(KeyboardInterrupt):
        bring([chat(f"c{number}-", f"Number {number}") for number in range(250)], progress=interrupt)
    assert 0 < len(said(book)) < 250
    (started,) = cli.json("import", "status")["jobs"]
    assert (started["state"], cli.json("import", "resume")["job"]) == ("interrupted", started["id"])
    assert len(set(said(book))) == len(said(book)) == 250
    assert "No import was interrupted" in cli("import", "resume", status=1).stderr
    assert cli.json("import", "undo", started["id"]) == {"items": 250, "warnings": []}


def test_an_attachment_is_nobodys_words_and_once_erased_stays_so(book, home):
    book.import_paths(export := next((SAMPLES / "exports/claude-01-single-zip").glob("*.zip")))
    hit = book.search("Ines alto", all=True).hits[0]
    assert (hit.kind, hit.role) == ("note", None)
    book.erase(hit.id, all=True)
    book.import_paths(export)
    assert files_holding(home, "Tomas bass") == []
