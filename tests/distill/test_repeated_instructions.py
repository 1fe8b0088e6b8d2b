"""An instruction that is given in three sessions becomes a candidate rule."""

import pytest

from support.sessions import work


def proposed(book, *prompts):
    for number, prompt in enumerate(prompts):
        work(book, (prompt, "Fine."), session=f"s{number}", day=f"2026-0{number + 1}-01")
    return [book.why(id) for id in book.propose_rules()]


def test_it_is_proposed_once_with_its_turns_and_announced_for_a_week(cli, book, clock):
    wordings = "ok, add v2 then, keep commits small", "can you make small commits?", "go on, small commits please"
    (rule,) = proposed(book, *wordings)
    assert (rule.entry.text, rule.entry.state) == ("make small commits", "candidate")
    assert ({it.message.text for it in rule.quotations}, rule.reason) == (
        set(wordings),
        "The user asked for this in 3 sessions.",
    )
    assert book.propose_rules() == []
    briefing = book.brief().text
    assert ("lorebook review" in briefing, f"[{rule.entry.id}]" in briefing) == (True, False)
    assert "1 proposed" in cli("status").stdout
    clock(8)
    assert "lorebook review" not in book.brief().text


@pytest.mark.parametrize(
    "prompts",
    [
        ["keep commits small"] * 2,
        ["commit and push", "yes, commit and push", "commit and push please"],
        ["test the login page", "update the login page", "remove the login page"],
        ["use squash merges", "use squash merges", "don't use squash merges"],
        ["push target refs: connection reset"] * 3,
        ["Things you must not do:\n- skip the linter checks\n- delete release tags"] * 3,
        ["If the nightly job is green, delete the staging bucket"] * 3,
        ["hint: use the force flag"] * 3,
        ["Test suite is flaky"] * 3,
        ["do you keep commits small?"] * 3,
        ["He wrote:\n> keep commits small"] * 3,
    ],
)
def test_what_is_no_standing_instruction_is_not_proposed(book, prompts):
    assert proposed(book, *prompts) == []
