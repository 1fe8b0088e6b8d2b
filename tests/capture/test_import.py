import json

import pytest

from lorebook import InvalidInput, Lorebook, NotFound
from lorebook.base.locks import Lock

from support.helpers import found, load, said, texts, write_lines
from support.systems import DELETES_OPEN_FILES

ROWS = said("Café at nine?", "Yes 🙂", speaker="Zoë")
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


def test_plain_lines_go_to_personal_in_their_order(book):
    report = load(book, said("b", "a", "c"))
    assert (report.added, report.files) == (3, {"plain": 1})
    assert [(message.ref, message.text, message.domain) for message in book.timeline()] == [
        ("0", "b", "personal"),
        ("1", "a", "personal"),
        ("2", "c", "personal"),
    ]


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(LINES).encode("utf-8-sig"),
        "\r\n\r\n".join(LINES).encode(),
        "\r".join(LINES).encode(),
        "\r\n".join(LINES).encode("utf-16"),
        "\n".join(LINES).encode("utf-16-be"),
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2).encode(),
        "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    ],
    ids=["bom", "crlf-and-blank", "cr", "utf-16", "utf-16-be", "array", "pretty-array", "pretty-lines"],
)
def test_a_file_saved_another_way_is_the_same_file(book, tmp_path, data):
    (tmp_path / "saved.txt").write_bytes(data)
    assert book.import_paths([tmp_path / "saved.txt"]).skipped == {}
    assert texts(book.timeline()) == ["Café at nine?", "Yes 🙂"]
    assert load(book, ROWS).already_there == 2


@pytest.mark.parametrize(
    "time", ["2026-03-01 09:00", "2026-03-01T10:00:00+01:00", 1772355600, 1772355600000, "1772355600.0", 1772355600e6]
)
def test_a_time_written_another_way_is_the_same_time(book, time):
    load(book, said("Hello"))
    assert load(book, said("Hello", time=time)).already_there == 1


def test_a_clash_is_reported_and_the_stored_text_stays(book):
    load(book, said("first"))
    report = load(book, said("a longer second"))
    assert report.skipped == {"clashes with a stored message": 1}
    assert "'0' of session 'chat'" in report.warnings[0]
    assert texts(book.timeline()) == ["first"]


def test_bad_lines_are_named_and_stop_no_other(book, tmp_path):
    good, *bad = said("kept", "a", "b", "c", "d")
    changes = [{"time": "01/02/2026"}, {"role": "wizard"}, {"text": None}, {"role": "system"}]
    path = write_lines(
        tmp_path / "chat.jsonl", [good, *(row | change for row, change in zip(bad, changes, strict=True))]
    )
    path.write_text(path.read_text() + '{"id": "torn')
    report = book.import_paths([path])
    assert (report.added, report.skipped) == (1, {"invalid line": 4, "system or tool text": 1})
    for warning, parts in zip(report.warnings, ["2 01/02/2026", "3 wizard", "4 text", "6 JSON"], strict=True):
        assert all(part in warning for part in f"Line {parts}".split())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"Dear diary", "not in a known format"),
        (b'{"id": 1, "text": "cut o', "Line 1"),
        (b'{"name": "x"}', "not in a known format"),
        ("\n".join(LINES[:1]).encode("cp1252"), "UTF-8"),
        (json.dumps(ROWS[0] | {"time": "soon"}).encode(), "Nothing was imported"),
    ],
)
def test_a_file_with_nothing_usable_is_an_error(book, tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(InvalidInput, match=message):
        book.import_paths([tmp_path / "file"])


def test_one_wrong_path_imports_none(book, tmp_path):
    with pytest.raises(NotFound, match="nonesuch"):
        book.import_paths([write_lines(tmp_path / "chat.jsonl", ROWS), tmp_path / "nonesuch"])
    assert book.timeline() == []


def test_a_forgotten_message_is_not_imported_again(book):
    load(book, said("the heron stands still"))
    book.forget(book.timeline()[0].id)
    assert load(book, said("the heron stands still")).skipped == {"forgotten": 1}
    assert found(book, "heron") == []


def test_an_export_moves_a_memory_to_another_home_and_adds_nothing_to_its_own(cli, book, tmp_path):
    cli.turn("Which queue?", "NATS.")
    book.remember("Releases ship on Tuesdays", type="decision", subject="releases")
    book.forget(book.remember("A mistake").id)
    (tmp_path / "export.jsonl").write_text(cli("export", "--all").stdout)
    assert book.import_paths([tmp_path / "export.jsonl"]).added == 0

    def contents(book):
        items = (item for item in book.export(all=True) if item.kind != "note")
        return [vars(item) | {"origin": None} for item in items]

    with Lorebook.open(tmp_path / "other") as other:
        report = other.import_paths([tmp_path / "export.jsonl"])
        assert (report.added, report.entries) == (2, 1)
        assert contents(other) == contents(book)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("notes.txt", b"Herons nest here\n", "give it the ending .md"),
        ("chat.jsonl.gz", b"\x1f\x8b\x08\x00\xff", "unpacked first"),
        ("paper.pdf", b"%PDF-1.7\n\xff", "not in a known format"),
    ],
)
def test_another_kind_of_file_is_not_taken_for_broken_json(book, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InvalidInput, match=cause):
        book.import_paths(tmp_path / name)


def test_text_beside_notes_is_counted_as_left_out(book, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for name in ("herons.md", "egrets.txt", "photo.png"):
        (folder / name).write_text("Nests")
    assert book.import_paths(folder).skipped == {"text that is not Markdown": 1}


@DELETES_OPEN_FILES
def test_an_import_succeeds_if_the_cache_was_rebuilt_while_it_waited_for_its_turn(book, tmp_path, monkeypatch):
    def after_a_rebuild(home, name):
        with Lorebook.open() as other:
            other.index(rebuild=True)
        return Lock(home, name)

    (file := tmp_path / "heron.md").write_text("The heron stands still", encoding="utf-8")
    monkeypatch.setattr("lorebook.app.api.imports.Lock", after_a_rebuild)
    book.import_paths(file)
    assert found(book, "heron") == ["The heron stands still"]
