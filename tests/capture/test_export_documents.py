"""Artifacts, canvases and research reports in the exports of Claude.ai and ChatGPT."""

import json

import pytest

from lorebook.capture.importers.vendors import canvas

from support.helpers import files_holding

UNAPPLIED = "change to a document that could not be applied"


def text(words):
    return {"type": "text", "text": words}


def call(name="artifacts", **given):
    return {"type": "tool_use", "name": name, "input": given}


def claude(*replies):
    messages = [
        {"uuid": f"m{at}", "sender": "assistant", "created_at": f"2026-02-02T10:{at:02}Z", "content": blocks}
        for at, blocks in enumerate(replies)
    ]
    return {"uuid": "chat", "chat_messages": messages}


def message(*parts, role="assistant", **fields):
    return {"author": {"role": role}, "content": {"content_type": "text", "parts": parts}, **fields}


def create(name, content):
    return message(json.dumps({"name": name, "content": content}), recipient="canmore.create_textdoc")


def update(pattern, replacement, multiple=False):
    given = json.dumps({"updates": [{"pattern": pattern, "replacement": replacement, "multiple": multiple}]})
    return message(recipient="canmore.update_textdoc", content={"content_type": "code", "text": given})


def result(id):
    return message("Done", role="tool", metadata={"canvas": {"textdoc_id": id}})


def chatgpt(*messages):
    mapping = {f"n{at}": {"parent": f"n{at - 1}", "message": message} for at, message in enumerate(messages)}
    return {"id": "chat", "create_time": 1770000000, "mapping": mapping}


@pytest.fixture
def bring(book, tmp_path):
    def bring(conversation):
        (tmp_path / "conversations.json").write_text(json.dumps([conversation]))
        return book.import_paths(tmp_path / "conversations.json")

    return bring


def replies(book):
    return [item.text for item in book.get("session:chat", all=True).messages if item.role == "assistant"]


POLICY = call(id="policy", command="create", title="Returns", content="Replaced within forty days.")
SIXTY = call(id="policy", command="update", old_str="forty", new_str="sixty")


def test_an_artifact_is_stored_with_its_updates_where_it_was_last_changed(book, bring):
    sign = call(id="sign", command="create", title="Sign", content="Open")
    rewrite = call(id="sign", command="rewrite", content="Closed")
    report = bring(claude([{"type": "thinking"}, POLICY, sign, text("Drafted.")], [rewrite], [SIXTY, text("Done.")]))
    policy = "[Document: Returns]\nReplaced within sixty days."
    assert replies(book) == ["Drafted.", "[Document: Sign]\nClosed", "Done.", policy]
    assert (report.left_out, report.skipped) == ({"earlier version of a document": 2, "model's reasoning": 1}, {})


@pytest.mark.parametrize(
    "blocks",
    [
        [SIXTY, {"type": "tool_result", "is_error": True}],
        [SIXTY | {"id": "a"}, call("search"), {"type": "tool_result", "tool_use_id": "a", "is_error": True}],
        [call(id="policy", command="update", old_str="ninety", new_str="sixty")],
        [call(id="policy", command="rewrite", content=7), {"type": "tool_use", "name": "artifacts", "input": None}],
    ],
)
def test_a_change_that_failed_or_does_not_fit_is_counted_and_changes_nothing(book, bring, blocks):
    report = bring(claude([POLICY], blocks))
    assert replies(book) == ["[Document: Returns]\nReplaced within forty days."]
    assert set(report.skipped) | set(report.left_out) <= {UNAPPLIED, "tool call or result"}
    assert report.skipped or report.left_out


def test_a_change_on_an_abandoned_branch_is_not_applied(book, bring):
    conversation = claude([POLICY], [SIXTY, text("Changed.")], [text("Left alone.")])
    for retry in conversation["chat_messages"][1:]:
        retry["parent_message_uuid"] = "m0"
    assert bring(conversation).left_out == {"message on a branch that was edited or retried away": 1}
    assert replies(book) == ["[Document: Returns]\nReplaced within forty days.", "Left alone."]


def test_a_file_for_the_user_is_a_document_and_a_working_script_is_not(book, bring):
    path = "/mnt/user-data/outputs/menu.html"
    script = call("create_file", path="/home/claude/build.py", file_text="import docx")
    menu = call("create_file", path=path, file_text="Soup and bread")
    report = bring(claude([script, menu], [call("str_replace", path=path, old_str=" and bread")]))
    assert (replies(book), report.left_out["tool call or result"]) == (["[Document: menu.html]\nSoup"], 1)


def test_importing_again_adds_the_documents_and_leaves_the_replies_as_they_are(book, bring):
    bring(claude([text("Drafted.")]))
    report = bring(whole := claude([POLICY, text("Drafted.")]))
    assert (report.added, report.updated, report.already_there) == (1, 0, 1)
    assert (bring(whole).job, len(replies(book))) == (None, 2)


def test_private_text_in_a_document_is_not_stored(bring, home):
    bring(claude([call(id="a", title="Rota", content="Monday <private>dentist</private>")]))
    assert files_holding(home, "Monday")
    assert not files_holding(home, "dentist")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (update(".*", r"C:\data", multiple=True), r"C:\data"),
        (update(r"(\d) cups", r"\1 mugs"), "2 mugs\n3 cups"),
        (update("cups", "mugs", multiple=True), "2 mugs\n3 mugs"),
        (update("cups.*3", "or 4"), "2 or 4 cups"),
    ],
)
def test_a_canvas_is_stored_with_its_updates(book, bring, change, expected):
    bring(chatgpt(create("Old", "Plates"), create("Order", "2 cups\n3 cups"), change, message("Done.")))
    assert replies(book) == ["[Document: Old]\nPlates", f"[Document: Order]\n{expected}", "Done."]


def test_an_update_goes_to_the_canvas_that_its_result_names(book, bring):
    bring(chatgpt(create("A", "one"), result("a"), create("B", "two"), result("b"), update(".*", "six"), result("a")))
    assert replies(book) == ["[Document: B]\ntwo", "[Document: A]\nsix"]


@pytest.mark.parametrize(
    "change",
    [
        update("absent", "x"),
        update("(", "x"),
        update("(a+)+b", "x"),
        update(".*", None),
        message('{"updates": [{"patt', recipient="canmore.update_textdoc"),
    ],
)
def test_an_update_that_is_wrong_or_endless_is_counted(book, bring, change, monkeypatch):
    monkeypatch.setattr(canvas, "_SECONDS", 1)
    report = bring(chatgpt(create("Note", "a" * 60), change))
    assert (replies(book), report.skipped) == (["[Document: Note]\n" + "a" * 60], {UNAPPLIED: 1})


STATE = {"report_message": message("Gas kilns cost less.\ue200cite\ue202turn1\ue201", id="report")}
WIDGETS = [
    message("", role="tool", metadata={"chatgpt_sdk": {"widget_state": json.dumps(STATE)}}),
    message("", metadata={"chatgpt_sdk": {"widget_state": STATE}}),
    message(f"The latest state of the widget is: {json.dumps(STATE)}", role="tool"),
]


@pytest.mark.parametrize("widgets", [*([widget] for widget in WIDGETS), WIDGETS])
def test_a_research_report_is_stored_once(book, bring, widgets):
    bring(chatgpt(*widgets))
    assert replies(book) == ["[Research report]\nGas kilns cost less."]


def test_all_else_in_a_chatgpt_conversation_is_counted(bring):
    prompt = message({"content_type": "image_asset_pointer"}, "What is this?", role="user")
    hidden = [message("Be kind", role="system"), message("Hm", channel="analysis"), message("1", recipient="python")]
    report = bring(chatgpt(None, prompt, *hidden, message("1", role="tool")))
    assert (report.added, report.skipped) == (1, {})
    assert report.left_out == {
        "image, audio or uploaded file": 1,
        "hidden context or instructions": 1,
        "model's reasoning": 1,
        "tool call or result": 2,
    }
