"""Subjects, the graph, the past, and where things belong."""

import pytest

from lorebook import InvalidInput, Lorebook, NotFound, Refused

from support.helpers import converse, distill, found, load, said, texts


def claims(book, *subject, **options):
    return [(one.subject, one.predicate, one.value) for one in book.graph(*subject, **options).assertions]


@pytest.fixture
def people(book):
    for name in ("ana", "bo", "cy"):
        book.add_subject(name, type="person")
    book.remember("Billing is a Django service", subject="Billing")


def test_a_subject_is_made_on_first_use_and_keeps_its_entries_through_a_rename(cli, book):
    first = book.remember("Releases ship on Tuesdays", subject="Releases")
    cli("subjects", "add", "releases", "--type", "system", "--alias", "deploys")
    renamed = cli.json("subjects", "rename", "deploys", "shipping")
    assert book.remember("Releases ship on Tuesdays", subject="releases").id == first.id
    book.remember("Never on Fridays", subject="deploys")
    (subject,) = book.subjects()
    assert (subject.name, subject.type, subject.aliases, subject.entries) == (
        "shipping",
        "system",
        ("deploys", "releases"),
        2,
    )
    assert found(book, "Tuesdays", subject="releases") == found(book, "shipping Tuesdays")[:1] == [first.text]
    assert [step["what"] for step in cli.json("trace", "--subject", "releases")["steps"]] == [
        *("new", "deploys became releases", "releases became shipping", "new")
    ]
    cli("undo", renamed["events"][0])
    assert book.get(first.id).subject == "releases"


def test_subjects_merge_only_on_purpose_and_only_in_view(book):
    other = Lorebook.open(domain="project:other")
    for where, subject in ((book, "db"), (book, "database"), (other, "db"), (other, "payroll")):
        where.remember(f"About {subject}", subject=subject)
    with pytest.raises(Refused, match="subjects merge"):
        book.rename_subject("db", "database")
    assert book.rename_subject("db", "database", merge=True).subject.entries == 2
    assert [one.name for one in other.subjects()] == ["db", "payroll"]
    with pytest.raises(NotFound) as refusal:
        book.save("payrol", "uses", "x")
    assert "payroll" not in str(refusal.value)


def test_an_unknown_subject_or_predicate_is_refused_with_the_nearest(book, people):
    with pytest.raises(NotFound, match="nearest: billing"):
        book.save("biling", "owner", "ana")
    with pytest.raises(NotFound, match="nearest: depends_on"):
        book.save("billing", "depend on", "ana")
    book.register_predicate("reviewed by")
    assert book.save("billing", "reviewed-by", "ana").predicate == "reviewed_by"


def test_a_new_value_supersedes_the_old_and_the_history_stays(cli, book, people):
    first = book.save("billing", "owner", "ana", since="2026-01-10")
    assert not book.save("billing", "owner", "Ana").created
    book.save("billing", "owner", "cy", since="2026-06-01")
    book.save("billing", "owner", "bo", since="2026-03-01")
    owners = {
        day: [value for *_, value in claims(book, as_of=day)]
        for day in ("2026-01-09", "2026-02-28", "2026-03-01", None)
    }
    assert list(owners.values()) == [[], ["ana"], ["bo"], ["cy"]]
    assert len(claims(book, history=True)) == 3
    assert book.get(first.id).state == "superseded"
    assert found(book, "owner") == ["billing owner: cy"]
    assert book.brief().text.count("billing owner") == 1
    assert [hit["value"] for hit in cli.json("search", "owner", "--as-of", "2026-04-01")["hits"]] == ["bo"]


def test_many_values_stand_together_until_they_are_retracted_or_run_out(book, people, clock):
    redis = book.save("billing", "uses", "Redis", since="2026-01-01")
    book.save("billing", "uses", "Stripe", since="2026-01-01", until="2099-01-01")
    assert book.retract(redis.id, at="2026-05-01").state == "retracted"
    assert [len(claims(book, as_of=day)) for day in ("2026-04-30", "2026-05-01")] == [2, 1]
    assert (found(book, "redis"), len(found(book, "redis", as_of="2026-02-01"))) == ([], 1)
    clock(30_000)
    assert (claims(book), found(book, "stripe"), "Stripe" in book.brief().text) == ([], [], False)
    book.undo(redis.id)
    assert claims(book) == [("billing", "uses", "Redis")]
    book.forget(redis.id)
    assert [value for *_, value in claims(book, history=True)] == ["Stripe"]


@pytest.mark.parametrize(
    "options",
    [{"value": " "}, {"since": "2999-01-01"}, {"since": "2026-02-01", "until": "2026-01-01"}, {"since": "soon"}],
)
def test_an_impossible_assertion_is_refused(book, people, options):
    with pytest.raises(InvalidInput):
        book.save("billing", "owner", **{"value": "ana"} | options)


def test_the_graph_follows_links_both_ways_and_through_renames(cli, book, people):
    for claim in (
        ("billing", "owner", "ana"),
        ("ana", "reports_to", "bo"),
        ("bo", "knows", "cy"),
        ("cy", "role", "CFO"),
    ):
        cli("graph", "save", *claim)
    assert [len(claims(book, "billing", depth=depth)) for depth in range(4)] == [1, 2, 3, 4]
    book.rename_subject("ana", "ruiz")
    assert "owner → ruiz" in cli("graph", "show", "ruiz", "--depth", "0").stdout


def test_an_agent_changes_the_graph_once_a_turn_and_the_turn_is_kept(cli, book, people):
    cli.hook("claude", "UserPromptSubmit", prompt="Ana owns billing now", prompt_id="t1")
    cli.hook("claude", "UserPromptSubmit", prompt="Something else", prompt_id="elsewhere", session="s2")
    saved = book.save("billing", "owner", "ana", origin="agent")
    assert texts(book.why(saved.id).sources) == ["Ana owns billing now"]
    with pytest.raises(Refused, match="one change a turn"):
        book.save("billing", "uses", "Redis", origin="agent")
    with pytest.raises(Refused, match="one change a turn"):
        book.retract(saved.id, origin="agent")
    book.save("billing", "uses", "Redis")
    cli.hook("claude", "Stop", last_assistant_message="Noted", prompt_id="t1")
    cli.hook("claude", "UserPromptSubmit", prompt="No, billing has no owner", prompt_id="t2")
    assert book.retract(saved.id, origin="agent").state == "retracted"


def test_log_and_search_show_what_was_held_true_then(cli, home):
    book = Lorebook.open(domain="project:atlas")
    load(book, said("We use NATS. Add the relay.", "Fine.", session="one", day="2026-03-01"))
    task = {"quote": "Add the relay", "type": "task", "subject": "relay"}
    nats, relay = distill(book, {"quote": "We use NATS"}, task).receipt.entries
    load(book, said("We use Kafka. The relay works.", "Fine.", session="two", day="2026-05-01"))
    distill(
        book,
        {"quote": "We use Kafka", "replaces": [nats]},
        {"quote": "The relay works", "type": "event", "closes": [relay]},
    )

    def log(*options):
        return [entry["text"] for entry in cli.json("log", "--domain", "project:atlas", *options)["entries"]]

    assert log("--as-of", "2026-02-28") == log("--status", "open") == []
    assert (
        log("--as-of", "2026-04-30", "--subject", "queue") == log("we use", "--as-of", "2026-03-01") == ["We use NATS"]
    )
    assert log("--as-of", "2026-04-30", "--status", "open") == ["Add the relay"]
    assert log("relay", "--as-of", "2026-04-30", "--status", "open") == ["Add the relay"]
    assert log("we use", "--as-of", "2026-05-01") == ["We use Kafka"]
    assert found(book, "kafka", as_of="2026-04-30") == []
    assert [step.what for step in book.trace(nats)] == ["new", f"replaces [{nats}]"]


def test_a_merged_domain_shares_its_past_and_its_future_until_that_is_undone(cli, book):
    converse(book, "The heron nests here")
    other = Lorebook.open(domain="project:other")
    other.remember("The heron fishes there")
    here = book.view.domain
    merge = cli.json("domains", "merge", here, "project:other")["id"]
    cli.turn("The heron flies", "Yes", turn="later")
    assert book.view.domain == "project:other"
    assert len(found(book, "heron")) == len(found(other, "heron")) == 3
    assert [one.name for one in book.domains()] == ["personal", "project:other"]
    cli("undo", merge)
    assert (book.view.domain, len(found(book, "heron")), len(found(other, "heron"))) == (here, 2, 1)


@pytest.mark.parametrize(
    "pair", [("group:chat:1", "personal"), ("project:a", "group:chat:1"), ("personal", "project:a")]
)
def test_no_merge_lets_a_group_read_the_owners_memory(book, pair):
    for domain in pair:
        Lorebook.open(domain=domain).remember("Something")
    with pytest.raises(Refused, match="lorebook move"):
        book.merge_domains(*pair)


def test_a_moved_session_takes_its_entries_along_and_a_back_fill_leaves_it_there(cli, book):
    transcript = converse(book, "We use NATS")
    (entry,) = distill(book, {"quote": "We use NATS"}).receipt.entries
    assert len(cli.json("move", "session:s1", "project:other")["moved"]) == 3
    book.import_paths(transcript)
    assert found(book, "nats") == []
    assert Lorebook.open(domain="project:other").why(entry).quotations[0].text == "We use NATS"


def test_a_move_takes_no_other_items_words_along_and_brings_no_early_end(book):
    book.remember("The contract is worth a million")
    standup = book.remember("Standup is at ten")
    book.review(book.reflect().id, "accept")
    assert book.move(standup.id, "group:chat:1") == [standup.id]
    converse(book, "Keep this")
    other = Lorebook.open(domain="project:other")
    other.remember("Something")
    other.set_retention(30)
    for change in (
        lambda: book.move("session:s1", "project:other"),
        lambda: book.merge_domains(book.view.domain, "project:other"),
    ):
        with pytest.raises(Refused, match="after 30 days"):
            change()


def test_a_change_dated_today_is_the_latest_and_undoing_one_uncovers_the_one_before(book, people):
    book.save("billing", "version", "14", since="2026-01-01")
    sixteen = book.save("billing", "version", "16")
    fifteen = book.save("billing", "version", "15", since="2026-03-01")
    seventeen = book.save("billing", "version", "17", since="today")
    assert claims(book) == [("billing", "version", "17")]
    assert (book.undo(seventeen.id), book.undo(sixteen.id)) == ([sixteen.id], [fifteen.id])
    book.retract(book.save("billing", "uses", "Redis").id, at="today")
    assert claims(book) == [("billing", "version", "15")]
