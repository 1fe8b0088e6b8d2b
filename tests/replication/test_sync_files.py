"""Two machines change one persona file, which has secrets in it, or has a line erased."""

import pytest
import zstandard

from lorebook import Lorebook
from lorebook.personas.edits import replace_text
from lorebook.personas.secret_lines import without_lines

from support.machines import file_of, sync

TOKEN = "ghp_" + "a1B2" * 9
KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "zanzibar" * 8 + "\n-----END OPENSSH PRIVATE KEY-----\n"
ERASED = "The safe opens with zanzibar marmalade quartz"
ERASE = None


def password(name):
    return f"password: {name}lupus9\n"


# The file; each machine's changes, as replacements or an erasure; and what the first one has afterwards.
CASES = {
    "a key is deleted": (f"- Tea\n{KEY}- Cats\n", [], [("[redacted private key]\n", "")], "- Tea\n- Cats\n"),
    "private text loses its line": (
        "- Doctor:<private>\nzanzibar\n</private>\n- Tea\n",
        [],
        [("Doctor", "Wu")],
        "- Wu:\n- Tea\n",
    ),
    "private text stays": (
        "- Tea\n<private>\nlupus\n</private>\n- Cats\n",
        [],
        [("Cats", "Bees")],
        "- Tea\n<private>\nlupus\n</private>\n- Bees\n",
    ),
    "a block with a token is edited": (
        f"```\nT={TOKEN}\nPORT=1\n```\n",
        [],
        [("=1", "=2")],
        f"```\nT={TOKEN}\nPORT=2\n```\n",
    ),
    "a line beside a token is erased": (f"```\nT={TOKEN}\n{ERASED}\n```\n", [], [ERASE], f"```\nT={TOKEN}\n```\n"),
    "an indented line with a token is erased": (
        f"- Tea\n  - {ERASED} {TOKEN}\n- Cats\n",
        [],
        [ERASE],
        "- Tea\n- Cats\n",
    ),
    "an indented twin stays": (
        f"- {TOKEN}\n- Call\n- Trip\n  - Call\n",
        [],
        [("- Call\n", "")],
        f"- {TOKEN}\n- Trip\n  - Call\n",
    ),
    "a line moves beside an erasure": (
        f"- Tea\n- Cats\n- Bees\n- {ERASED}\n",
        [ERASE],
        [("- Bees\n", ""), ("- Tea", "- Bees\n- Tea")],
        "- Bees\n- Tea\n- Cats\n",
    ),
    "a block is edited beside an erasure": (
        f"```\n{ERASED}\none\n```\n",
        [ERASE],
        [("one", "one\ntwo")],
        "one\ntwo\n```\n",
    ),
    "a line is written again beside an erasure": (
        f"# Mon\n- gym\n- {ERASED}\n# Tue\n",
        [("- gym\n", ""), ERASE],
        [("# Tue\n", "# Tue\n- gym\n")],
        "# Tue\n- gym\n",
    ),
    "a brace is deleted beside an erasure": (
        f"}}\n- Tea\n- {ERASED}\n",
        [("}\n", ""), ERASE],
        [("- Tea\n", "- Tea\n```\nf() {\n}\n```\n")],
        "- Tea\n```\nf() {\n}\n```\n",
    ),
    "private text that is never closed swallows no line": (
        "- Tea\n<private>\nlupus\n",
        [],
        [("- Tea\n", "- Tea\n- Bees\n")],
        "- Tea\n- Bees\n<private>\nlupus\n",
    ),
    "private text that repeats other lines swallows none": (
        "<private>\nlupus\n- Tea\n- Cats\n</private>\n- Tea\n- Cats\n",
        [],
        [("- Tea\n", "- Tea\n- Bees\n")],
        "<private>\nlupus\n- Tea\n- Cats\n</private>\n- Tea\n- Bees\n- Cats\n",
    ),
    "private text outlasts the token beside it": (
        f"- Tea\n- {TOKEN}\n<private>\nlupus\n\nflu\n</private>\n- Cats\n",
        [],
        [("- [redacted token]\n", "")],
        "- Tea\n<private>\nlupus\n\nflu\n</private>\n- Cats\n",
    ),
    "a password that loses its context takes no other secret along": (
        f"- {TOKEN}\nmachine example.org\nlogin me\npassword zanzibar\n",
        [],
        [("me\n", "me\n- Bees\n")],
        f"- {TOKEN}\nmachine example.org\nlogin me\n- Bees\npassword [redacted password]\n",
    ),
    "a section between two passwords is deleted": (
        "".join(f"## {name}\n{password(name)}\n" for name in "ABC"),
        [],
        [("## B\npassword: [redacted secret]\n\n", "")],
        f"## A\n{password('A')}\n## C\n{password('C')}",
    ),
    "a section is added above a password whose neighbour is edited": (
        f"## A\nhost: a\n{password('A')}",
        [],
        [("## A\nhost: a", "## B\npassword: [redacted secret]\n## A\nhost: b")],
        f"## B\npassword: [redacted secret]\n## A\nhost: b\n{password('A')}",
    ),
    "the first line keeps its indentation": ("    make\n- Cats", [], [("Cats", "Bees")], "    make\n- Bees\n"),
    "line ends stay": ("\ufeff- Tea\r\n- Cats\r\n", [], [("Cats", "Bees")], "\ufeff- Tea\r\n- Bees\r\n"),
}


@pytest.mark.parametrize(("start", "ours", "theirs", "ending"), CASES.values(), ids=CASES)
def test_nothing_is_lost_leaked_or_revived(book, tmp_path, start, ours, theirs, ending):
    with Lorebook.open(tmp_path / "other") as other:
        files = {machine: machine.personas.path("default") / "MEMORY.md" for machine in (book, other)}
        files[book].write_bytes(start.encode())
        for machine in files:
            machine.add_remote("drive", tmp_path / "drive", passphrase=None)
            machine.sync()
        for machine, changes in ((book, ours), (other, theirs)):
            for change in changes:
                if change is ERASE:
                    machine.erase(machine.remember(ERASED).id, repeats=True)
                else:
                    files[machine].write_text(files[machine].read_text().replace(*change, 1), newline="\n")
        assert not [failure for machine in [*files] * 3 for failure in machine.sync()[0].failures]
        assert book.persona_files() == other.persona_files()
    result = files[book].read_bytes().decode()
    # Where both sides changed the same thing, the other version comes first.
    assert result.endswith(ending) if ours else result == ending
    sent = "".join(zstandard.decompress(batch.read_bytes()).decode() for batch in tmp_path.glob("drive/batches/*"))
    assert not [word for word in ("zanzibar", "lupus", TOKEN) if word in sent + files[other].read_text()]
    assert "zanzibar" not in result
    assert result.count("Bees") <= 1


@pytest.mark.parametrize(
    ("before", "word", "after"),
    [("utf-16", "日本", "utf-16"), ("cp1252", "Zoë", "cp1252"), ("cp1252", "日本", "utf-8")],
)
def test_a_file_keeps_its_encoding_if_that_has_the_characters(tmp_path, before, word, after):
    (file := tmp_path / "MEMORY.md").write_bytes("- Thé\r\n".encode(before))
    replace_text(file, f"- Thé\n- {word}\n")
    assert file.read_bytes() == f"- Thé\r\n- {word}\r\n".encode(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- Tea\nCUT <private>\nlupus\n</private>\n- Cats\n", "- Tea\n<private>\nlupus\n</private>\n- Cats\n"),
        ("<private>\r\nlupus\r\nCUT</private>\r\n- Cats", "<private>\r\nlupus\r\n</private>\r\n- Cats"),
        ("<private>\nCUT\nlupus\n</private>\nCUT <private>flu</private>\n", "<private>\nlupus\n</private>\n"),
        ("- name: CUT_password\n  value: lupus1984\n\n- Tea\n", "<private>  value: lupus1984</private>\n\n- Tea\n"),
        ("\ufeffCUT\r\n\r\n- Tea\r\n", "\ufeff\r\n- Tea\r\n"),
        ("CUT\n", ""),
    ],
)
def test_a_cut_line_bares_no_secret(before, after):
    assert without_lines(before, lambda line: "CUT" in line) == after


def test_erasing_the_line_that_opens_private_text_publishes_none_of_it(book):
    (file := book.personas.path("default") / "USER.md").write_text(f"- Tea\n{ERASED} <private>\nlupus\n</private>\n")
    assert book.erase(book.remember(ERASED).id, repeats=True).repeats == []
    assert file.read_text() == "- Tea\n<private>\nlupus\n</private>\n"
    assert book.persona_files()["USER.md"] == "- Tea"


def test_an_undo_after_another_machines_erasure_publishes_no_private_text(book, tmp_path):
    with Lorebook.open(tmp_path / "other") as other:
        for machine in (book, other):
            machine.add_remote("drive", tmp_path / "drive", passphrase=None)
        entry = book.remember(ERASED, domain="personal")
        file = book.promote(entry.id, file="USER.md").file
        file.write_text(file.read_text() + "Health: <private>\nlupus\n</private>\n")
        book.sync()
        book.write(None, [], user_profile="Likes tea")
        book.sync()
        other.sync()
        other.erase(entry.id)
        other.sync()
        book.sync()
        book.undo(next(file.parent.glob(".undo/*.txt")).stem)
        assert ("lupus" in file.read_text(), "lupus" in str(book.persona_files())) == (True, False)


def test_a_tag_that_looks_like_code_still_hides_the_rest_of_a_file(book):
    (book.personas.path("default") / "USER.md").write_text("- Tea\n- Doctor<Private>\n- lupus\n")
    assert book.persona_files()["USER.md"] == "- Tea\n- Doctor"


def test_a_private_line_never_lands_under_another_heading(pair):
    a, b = pair
    file_of(a).write_text("## Ann\n- manager\n<private>leaves in May</private>\n\n## Bob\n- designer\n- painter\n")
    sync(a, b)
    file_of(b).write_text("## Bob\n- designer\n- painter\n")
    sync(b, a)
    assert "leaves in May" not in file_of(a).read_text().partition("<!--")[0]
    assert ("leaves in May" in file_of(a).read_text(), a.conflicts().files) == (True, [file_of(a)])
    sync(a, b)
    assert "May" not in file_of(b).read_text()


def test_a_password_never_moves_to_another_section(pair):
    a, b = pair
    file_of(a).write_text(f"## Staging\n{password('staging')}\n## Production\nhost: p\n")
    sync(a, b)
    file_of(b).write_text("## Production\npassword: [redacted secret]\nhost: p\n")
    sync(b, a)
    assert "staginglupus9" not in file_of(a).read_text()
    assert ["staginglupus9" in file.read_text() for file in a.conflicts().files] == [True]


def test_a_secret_never_moves_to_a_section_of_the_same_name_under_another(pair):
    a, b = pair
    production = "## Production\n### Database\n- host: prod\n"
    file_of(a).write_text(f"{production}\n## Staging\n### Database\n- host: stg\n<private>lupus</private>\n")
    sync(a, b)
    file_of(b).write_text(production)
    sync(b, a)
    assert ("lupus" in file_of(a).read_text().partition("<!--")[2], a.conflicts().files) == (True, [file_of(a)])
