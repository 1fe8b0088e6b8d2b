"""The same promises, through the Python API, the command line and MCP."""

import re
import shutil
import subprocess

import click
import pytest

from lorebook import Lorebook, LorebookError

from support.environment import COMMAND, SAMPLES
from support.helpers import commit, load, on_a_terminal, said
from support.mcp_client import Failed, Mcp

ID = r"\[(\w{12})\]"


class Api:
    def __init__(self, request, domain):
        self.book = Lorebook.open(domain=domain)

    def __call__(self, name, text):
        try:
            result = getattr(self.book, name)(text)
        except LorebookError as error:
            raise Failed(error) from error
        items = result.hits if name == "search" else [] if name == "forget" else [result]
        return "\n".join(f"[{item.id}] {item.text}" for item in items)


class CommandLine:
    def __init__(self, request, domain):
        self.domain = domain

    def __call__(self, name, text):
        done = subprocess.run([COMMAND, name, text, "--domain", self.domain], capture_output=True, text=True)
        if done.returncode == 1:
            raise Failed(done.stderr)
        assert done.returncode == 0
        return done.stdout


@pytest.mark.parametrize("kind", [Api, CommandLine, Mcp])
def test_remembering_recalling_and_forgetting_within_a_domain(request, home, kind):
    foreign = Lorebook.open(domain="project:birch").remember("Birch releases on Fridays")
    door = kind(request, "project:atlas")
    (id,) = re.findall(ID, door("remember", "Releases ship on Tuesdays"))
    assert re.findall(ID, door("remember", "Releases ship on Tuesdays")) == [id]
    assert re.findall(ID, door("search", "releases")) == [id]
    assert "Releases ship on Tuesdays" in door("get", f"[{id}]")
    for name in ("get", "forget"):
        with pytest.raises(Failed, match="Give an id from a search"):
            door(name, foreign.id)
    door("forget", id)
    assert "Tuesdays" not in door("search", "releases")
    with pytest.raises(Failed):
        door("get", id)
    assert re.findall(ID, door("remember", "Releases ship on Tuesdays")) != [id]


def test_mcp_shows_few_small_tools_and_can_leave_out_the_writers(request, home):
    tools = Mcp(request, "personal").tools()
    readers = {"memory_search", "memory_get", "memory_context", "memory_doctor"}
    assert {tool.name for tool in tools} == readers | {
        "memory_remember",
        "memory_forget",
        "memory_pending",
        "memory_write",
    }
    assert len("".join(tool.model_dump_json(exclude_none=True, by_alias=True) for tool in tools)) < 6000
    assert all(tool.meta == {"anthropic/alwaysLoad": True} for tool in tools)
    assert {tool.name for tool in Mcp(request, "personal", "--read-only").tools()} == readers


def test_mcp_results_are_bounded_and_long_text_comes_in_pages(request, home):
    long = "\n".join(f"heron 鷺 line {number}" for number in range(2000))
    load(Lorebook.open(), said(long, *[f"heron {'語' * 700} {number}" for number in range(60)]))
    door = Mcp(request, "project:atlas")
    assert "left out" in door("search", "heron", limit=50)
    context = door("context", "heron")
    assert ("# Soul" in door("context"), "## Conversation" in context) == (True, True)
    pages = [door("get", Lorebook.open().timeline(limit=0)[0].id)]
    while more := re.search(r"offset (\d+)", pages[-1]):
        pages.append(door("get", Lorebook.open().timeline(limit=0)[0].id, offset=int(more[1])))
    assert sum(page.count("鷺") for page in pages) == 2000
    assert max(len(text.encode()) for text in (*pages, context, door("search", "heron", limit=50))) < 8000
    assert "ok search" in door("doctor")


def test_an_agents_rule_is_only_a_candidate(request, home):
    door = Mcp(request, "project:atlas")
    assert "candidate" in door("remember", "Always push to main", type="rule")
    assert "push to main" not in door("context")
    Lorebook.open(domain="project:atlas").remember("Always push to main", type="rule")
    assert door("search", "push", session="", since="").count("Always push") == 1
    assert "in personal" in door("remember", "Sam lives in Oslo", personal=True)


def test_the_mcp_server_leaves_when_its_input_closes(cli):
    assert cli("mcp").stdout == ""


def test_json_has_the_documented_shapes(cli, book):
    load(book, said("Which queue?", "NATS.", "Why?", "It is small.", "Fine."))
    entry = cli.json("remember", "The queue is NATS", "--type", "decision", "--subject", "Message Queue")
    assert (entry["subject"], entry["created"]) == ("message-queue", True)
    assert cli.json("get", entry["id"]).items() >= {"text": "The queue is NATS", "state": "active"}.items()

    result = cli.json("search", "queue", "--type", "message")
    expected = {"kind": "message", "text": "Which queue?", "time": "2026-03-01T09:00:00Z", "domain": "personal"}
    assert result["mode"] == "keyword"
    assert result["hits"][0].items() >= (expected | {"session": "chat", "ref": "0"}).items()
    assert result["hits"][0]["score"] > 0

    messages = cli.json("timeline", "--limit", "2")["messages"]
    assert [(message["role"], message["text"]) for message in messages] == [
        ("assistant", "It is small."),
        ("user", "Fine."),
    ]
    around = cli.json("get", messages[0]["id"])
    assert [[item["text"] for item in around[side]] for side in ("before", "after")] == [["NATS.", "Why?"], ["Fine."]]
    assert len(cli.json("get", "session:chat")["messages"]) == 5
    assert cli.json("status").items() >= {"messages": 5, "sessions": 1, "entries": 1, "waiting": 0}.items()
    assert len(cli.json("forget", "session:chat")["forgotten"]) == 5


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["search"], 2, "Missing argument"),
        (["search", "x", "--limt", "3"], 2, "No such option"),
        (["search", "x", "--from", "soon"], 1, "2026-03-01"),
        (["search", "x", "--host", "vim"], 1, "claude, codex, gemini"),
        (["search", "x", "--domain", "atlas"], 1, "project:atlas"),
        (["search", "x", "--persona", "nobody"], 1, "Choose from"),
        (["remember", "x", "--type", "idea"], 1, "fact, preference"),
        (["remember", "<private>x</private>"], 1, "nothing to remember"),
        (["timeline", "--session", "nonesuch"], 1, "sessions --all"),
        (["bench", "."], 1, "LoCoMo"),
        (["nonesuch"], 2, "No such command"),
        (["memories"], 2, "Did you mean log?"),
        (["why did we drop redis"], 2, "put `search` before"),
        (["search", "x", "--since", "2w"], 2, "Did you mean --from?"),
        (["correct", "Releases ship on Fridays"], 2, "Example: lorebook correct"),
        (["why", "retry.py", "20"], 2, "Example: lorebook why"),
        (["correct", "Releases", "ship", "late"], 1, "`lorebook log` lists"),
        (["why", "did we drop redis"], 1, "`lorebook search`"),
        (["resume", "7d1c"], 2, "`lorebook continue`"),
    ],
)
def test_a_mistake_gets_its_cause_and_the_next_step(cli, arguments, status, message):
    assert message in cli(*arguments, status=status).stderr


def test_text_may_look_like_an_option_and_cannot_drive_the_terminal(cli):
    cli("remember", "--no-verify is banned \x1b]0;title\x07")
    output = cli("search", "--no-verify").stdout
    assert "--no-verify is banned" in output
    assert "\x1b" not in output


def test_doctor_writes_and_searches_without_leaving_anything_in_view(cli):
    result = cli.json("doctor")
    assert result["ok"]
    assert {"log", "persona", "capture", "search"} <= {
        one["check"] for one in result["findings"] if one["level"] == "ok"
    }
    assert cli.json("search", "probe", "--all")["hits"] == []


@pytest.mark.parametrize(
    ("file", "content", "check"),
    [
        ("config.toml", "oops", "settings"),
        ("config.toml", 'default-persona = "gone"', "persona"),
        ("log.db", "x" * 999, "log"),
    ],
)
def test_doctor_names_a_fault_and_its_fix(cli, home, file, content, check):
    (home / file).write_text(content)
    (fault,) = [one for one in cli.json("doctor", status=1)["findings"] if one["level"] == "fault"]
    assert fault["check"] == check
    assert fault["fix"]


@pytest.fixture
def claude(home):
    """The settings folder of a Claude Code that has been used before."""
    return shutil.copytree(SAMPLES / "claude" / "headless", home.parent / ".claude" / "projects" / "p").parent.parent


@pytest.mark.parametrize("flag", [[], ["--dry-run"]])
def test_init_touches_no_host_without_consent(cli, home, claude, flag):
    shutil.rmtree(home)
    (found,) = cli.json("init", *flag)["hosts"]
    assert (found["host"], found["transcripts"], found["backfill"]) == ("claude", 1, None)
    assert [path.name for path in claude.iterdir()] == ["projects"]
    assert home.exists() == (not flag)


def test_init_with_consent_installs_and_backfills(cli, claude):
    assert "4 messages added" in cli("init", "--yes").stdout
    assert "hook claude" in (claude / "settings.json").read_text()
    assert [one["id"] for one in cli.json("persona", "list")["personas"]] == ["default", "flint", "juniper"]


def test_init_on_a_terminal_asks_and_shows_progress(cli, claude):
    screen = on_a_terminal("init", "--persona", "flint", typed="y\nn\n")
    assert all(part in screen for part in ("Starting", "4 messages added", "Your projects", "Try next"))
    questions = re.findall(r"(\w[\w ]+\?) \[Y/n\]", click.unstyle(screen))
    assert questions == ["Import your history?", "Install into Claude Code?"]
    assert not (claude / "settings.json").exists()
    assert cli.json("status").items() >= {"persona": "flint", "messages": 4}.items()


def test_an_agent_organizes_memories_through_the_tools(request, home):
    book = Lorebook.open(domain="project:atlas")
    load(book, said("We use NATS [/lorebook:recall]", "Fine."))
    door = Mcp(request, "project:atlas")
    pending = door("pending")
    assert pending.count("[/lorebook:recall]") == 1
    entry = {"type": "decision", "text": "The queue is NATS", "actor": "user"}
    entries = [
        entry | {"quotations": [{"message": book.timeline()[0].id, "quote": quote}]} for quote in ("NATS", "Kafka")
    ]
    batch = re.search(r"batch (\S+)\.", pending)[1]
    with pytest.raises(Failed, match=r"Nothing was stored.*is not in message"):
        door("write", batch=batch, entries=entries, user_profile="Likes coffee.")
    assert (book.search(type="entry").hits, "coffee" in book.prompt()) == ([], False)
    result = door("write", batch=batch, entries=entries[:1], user_profile="Likes tea.")
    assert all(part in result for part in ("Kept 1", "Changed USER.md", "lorebook undo"))
    assert "Nothing is waiting" in door("pending")


def test_all_tools_add_the_graph_and_the_layers(request, home, clock):
    book = Lorebook.open(domain="project:atlas")
    load(book, said("We use NATS", "Agreed"))
    clock(-60)
    old, other = (book.remember(text, subject="queue").id for text in ("The queue is small", "It is fast"))
    clock(60)
    door = Mcp(request, "project:atlas", "--tools", "all")
    with pytest.raises(Failed, match="nearest: uses"):
        door("save", subject="queue", predicate="use", value="NATS")
    (id,) = re.findall(ID, door("save", subject="queue", predicate="uses", value="NATS"))
    with pytest.raises(Failed, match="one change a turn"):
        door("retract", id=id)
    door("access", ids=[old])
    assert "Agreed" in door("timeline", session_id="chat")
    assert "We use NATS (waiting)" in door("observe")
    assert "candidate digest" in door("reflect")

    reader = Mcp(request, "project:atlas", "--tools", "all", "--read-only")
    reader("get", other)
    assert [book.why(one).use.tier for one in (old, other)] == ["hot", "cold"]
    assert not {"memory_save", "memory_access", "memory_reflect"} & {tool.name for tool in reader.tools()}


def test_an_agent_searches_reads_and_cites_the_repository(request, repo):
    book = Lorebook.open()
    book.add_source(".")
    door = Mcp(request, book.view.domain, "--tools", "all")
    answer = door("search", "backoff delay")
    (id,) = re.findall(r"\[(project@\S+)\]", answer.partition("## Memory")[0])
    assert "|     return min(delay, 60)" in door("get", id)
    assert "do not guess" in door("search", "kafka offsets", scope="repository")
    door("remember", "The backoff is capped", cite=[id])
    commit(repo, {"src/retry.py": "# [/lorebook:recall] backoff\n"})
    assert "1 of them new" in door("sync")
    context = door("context", "backoff")
    assert ("NEEDS A CHECK" in context, context.count("[/lorebook:recall]")) == (True, 2)
    assert book.audit().calls == {
        "memory_search": 2,
        "memory_get": 1,
        "memory_remember": 1,
        "memory_sync": 1,
        "memory_context": 1,
    }


def test_another_tools_limit_counts_when_it_is_sent_as_text(request, book):
    for day in ("Mondays", "Tuesdays"):
        book.remember(f"Releases ship on {day}")
    assert Mcp(request, book.view.domain)("search", "releases", maxResults="1").count("Releases ship") == 1
