"""What is kept of a command, of its output and of an edit, whichever host recorded them."""

import os
import subprocess
import time
from collections import Counter

import pytest

from lorebook.base import limits, markers
from lorebook.base.values.turns import Turn
from lorebook.hosts.activity.edits import line_hash, line_hashes
from lorebook.hosts.activity.recorder import TurnActivity

TOKEN = "ghp_" + "a1B2" * 9
KEY_LINE = "a1B2" * 16
KEY = "-----BEGIN {0}-----\n{1}\n{1}\n-----END {0}-----".format("PRIVATE KEY", KEY_LINE)


def actions(command, printed="", status="ok"):
    turn = Turn(id="t", session="s", started=1, ended=1)
    TurnActivity(turn, Counter()).command("call", 1, command, status=status, printed=printed)
    return list(turn.actions.values())


def errors(command, printed, status="ok"):
    action = actions(command, printed, status)[0]
    assert action.status == ("failed" if action.error else status)
    return action.error.splitlines()


def results(command, printed):
    return [action.text for action in actions(command, printed) if action.type != "command"]


@pytest.mark.parametrize(
    "command",
    [
        "cd src && ls -la | head -5; pwd",
        "grep -rn 'a > b; rm x' . 2>/dev/null | sort | uniq -c",
        'rg "a\\|b" \\\n  src 2>&1 || echo none  # then > fix',
        "sed -n '1,20p' new.py",
        "git -C repo --no-pager log --oneline -3 && git branch --show-current && git stash list",
        "find . -name '*.py' | xargs -n 1 wc -l",
        'for f in *.md; do cat "$f"; done',
        'LC_ALL=C grep x "$(git rev-parse --show-toplevel)/a"',
        "command -v cargo",
        "bash -lc 'git status'",
    ],
)
def test_a_command_that_only_looks_is_not_kept(command):
    assert actions(command) == []


@pytest.mark.parametrize(
    "command",
    [
        "ls; make",
        "ls\nmake",
        "ls & make",
        "cat a > b",
        "cat a | tee b",
        "cat a &>> b",
        "./cat a",
        "sed -Ei.bak s/a/b/ f",
        "sed -n '/x/w out' f",
        "awk '{print > \"out\"}' f",
        "sort -o out f",
        "find . -delete",
        "find . -exec rm {} +",
        "ls | xargs rm",
        "git branch topic",
        "git branch -D topic",
        "git tag v1",
        "git stash",
        "git config user.name Sam",
        "git diff --output=f",
        "gh api -X DELETE repos/a/b",
        'echo "$(make)"',
        "echo `make`",
        "echo $(cat $(make))",
        "diff <(make) f",
        "cat 'never closed",
    ],
)
def test_a_command_that_may_do_something_is_kept(command):
    assert [action.text for action in actions(command)] == [command]


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("cat > f <<'EOF'\nheron\nEOF\nmake", "cat > f <<'EOF'\n[here-document left out]\nEOF\nmake"),
        ("cat <<-A <<B >f\n\theron\n\tA\nheron\nB", "cat <<-A <<B >f\n[here-document left out]\nA\nB"),
        ("cat >f <<A\n  A\n\tA\nA \nheron\nA\nmake", "cat >f <<A\n[here-document left out]\nA\nmake"),
        ("cat >f <<-A\n A\nheron\n\tA\nmake", "cat >f <<-A\n[here-document left out]\nA\nmake"),
        ("cat >f <<1\nheron\n1\nmake", "cat >f <<1\n[here-document left out]\n1\nmake"),
        ("cat >f <<A-$X\nheron\nA-$X\nmake", "cat >f <<A-$X\n[here-document left out]\nA-$X\nmake"),
        ("cat >f <<'A'\\B\nA\nheron\\\nAB\nmake", "cat >f <<'A'\\B\n[here-document left out]\nAB\nmake"),
        ("cat >f << \\\nA\nheron\nA\nmake", "cat >f << \\\nA\n[here-document left out]\nA\nmake"),
        ("cat >f <<A\na\\\nA\nheron\nA\nmake", "cat >f <<A\n[here-document left out]\nA\nmake"),
        ("./shift $(( (a + 1) << b ))\nmake", "./shift $(( (a + 1) << b ))\nmake"),
        ("node -p '(1<<4)'", "node -p '(1<<4)'"),
        ("node -p '(1 << 4)'\nmake", "node -p '(1 << 4)'\nmake"),
        ("tee f <<EOF\nheron", "tee f <<EOF\n[here-document left out]"),
        ("echo heron >> f && echo done", "echo [text left out] >> f && echo done"),
        ("printf '%s' heron | base64 -d | sudo tee f", "printf [text left out] | base64 -d | sudo tee f"),
        ("{ echo heron; date; } > f", "{ echo [text left out]; date; } > f"),
        ("ssh host 'echo heron > f; make'", "ssh host 'echo [text left out] > f; make'"),
        ("cat <<< heron > f", "cat <<< [text left out] > f"),
        ('python -c "\nimport os\nheron\n" && make', 'python -c "import os [cut]" && make'),
        ("./shift $((1<<4))\nmake", "./shift $((1<<4))\nmake"),
    ],
)
def test_a_files_contents_do_not_come_in_by_a_command(command, stored):
    assert actions(command)[0].text == stored


@pytest.mark.parametrize(
    "command",
    ["run " + "a " * 990 + TOKEN + " b" * 20, "run '" + "a " * 44 + TOKEN + " b" * 300 + "'"],
    ids=["all", "one"],
)
def test_a_command_is_redacted_before_it_is_cut(command):
    text = actions(command)[0].text
    assert ("ghp_" in text, "[cut]" in text, len(text) <= limits.COMMAND_CHARACTERS) == (False, True, True)


# The lines that must be kept start with "!".
FAILURES = {
    "go": "=== RUN   TestSum\n!    sum_test.go:9: got 3\n!--- FAIL: TestSum (0.00s)\nFAIL\n!FAIL\tshop\t0.1s",
    "go build": "# shop\n!./sum.go:4:2: undefined: total",
    "pytest": ">       assert total() == 4\n!E       assert 3 == 4\n!FAILED test_a.py::test_sum - assert 3 == 4\n"
    "!===== 1 failed, 2 passed in 0.1s =====",
    "python": "Traceback (most recent call last):\n  File \"a.py\", line 1\n    raise KeyError(k)\n!KeyError: 'id'",
    "jest": "!  ● cart › sums\n!    Expected: 4\n!    Received: 3\n    > 4 | expect(a)\n!Tests: 1 failed, 2 total",
    "vitest": "! FAIL  a.test.ts > cart > sums\n!AssertionError: expected 3 to be 4\n!  Tests  1 failed | 2 passed (3)",
    "bun": "error: expected by a test\n" + "log\n" * 20 + "!error: expect(a).toBe(b)\n!(fail) sums [1ms]\n 2 pass",
    "cargo test": "!test sums ... FAILED\n!thread 'sums' panicked at src/a.rs:3:5:\n!  left: 3\n! right: 4",
    "rustc": "!error[E0308]: mismatched types\n! --> src/a.rs:2:5\n2 |     1\n!error: could not compile `shop`",
    "tsc": "!src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    "eslint": "/a.js\n!  1:7  error  'a' is never used  no-unused-vars\n!✖ 1 problem (1 error, 0 warnings)",
    "npm": "!npm error code ERESOLVE\nnpm error A complete log of this run can be found in: /a",
    "make": "cc a.c\n!a.c:1:9: error: expected ';'\n    1 | int a\n!make: *** [Makefile:2: a] Error 1",
    "maven": "[INFO] Compiling\n![ERROR] /A.java:[3,9] cannot find symbol\n![INFO] BUILD FAILURE",
    "gradle": "!CartTest > sums() FAILED\n!    java.lang.AssertionError at CartTest.java:9\n!BUILD FAILED in 2s",
    "git": "Auto-merging a\n!CONFLICT (content): Merge conflict in a",
    "shell": "!bash: line 1: cargo: command not found",
}


@pytest.mark.parametrize("status", ["ok", "failed"])
@pytest.mark.parametrize("tool", FAILURES)
def test_the_lines_that_identify_a_failure_are_kept_even_behind_a_pipe(tool, status):
    lines = FAILURES[tool].split("\n")
    printed = "\n".join(line.removeprefix("!") for line in lines)
    assert errors("./run 2>&1 | tail -50", printed, status) == [
        " ".join(line[1:].split()) for line in lines if line.startswith("!")
    ]


def test_many_failing_tests_leave_room_for_a_cause():
    kept = errors("go test", "".join(f"--- FAIL: Test{n} (0.1s)\n    a_test.go:1: no disk\n" for n in range(30)))
    assert (len(kept), kept[:2]) == (limits.ERROR_LINES, ["--- FAIL: Test0 (0.1s)", "a_test.go:1: no disk"])


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("cargo test", "test result: ok. 3 passed; 0 failed"),
        ("bun test", "error: connection refused\n 3 pass\n 0 fail"),
        ("npm test | head", "Error: expected\nnext\nand next\nand more"),
        ("go test -v", "    a_test.go:3: error: retrying\n--- PASS: TestA (0.0s)\nok  \tshop\t0.1s"),
        ("eslint .", "  1:7  warning  unused\n✖ 1 problem (0 errors, 1 warning)"),
        ("ruff check --fix", "Found 2 errors (2 fixed, 0 remaining)."),
        ("make && cat ci.log", "--- FAIL: TestOld (0.1s)"),
        ("git fetch; gh run view 7 --log | tail", "FAILED test_a.py::test_old"),
        ("ssh host cat app.log", "KeyError: 'id'"),
        ("./generate", '+    raise ValueError("x")\n-FAIL: x\na.go:12:\treturn errors.New("error: x")'),
        ("./hook", f"{markers.RECALL_START}\n--- FAIL: TestOld (0.1s)\n{markers.RECALL_END}"),
        ("./hook | tail -2", f"--- FAIL: TestOld (0.1s)\n{markers.RECALL_END}"),
    ],
)
def test_talk_of_errors_is_no_failure(command, printed):
    assert errors(command, printed) == []


def test_a_log_that_the_command_wrote_is_its_output():
    assert errors("go test > out 2>&1; tail out", "--- FAIL: TestA") == ["--- FAIL: TestA"]


@pytest.mark.parametrize(
    ("command", "printed", "kept"),
    [
        ("./deploy", "step one\nstep two\nquota is used up\n", ["step two", "quota is used up"]),
        ("./deploy", "could not reach it\nstep two\nstep three", ["could not reach it"]),
        ("./deploy", "give a region\nUsage: deploy\nSee the manual", ["give a region"]),
        ("./all", "error: expected\n 3 pass\n 0 fail\nnext\nlinting\nError: unused", ["Error: unused"]),
        ("env; ./deploy", "GREETING=hello there", []),
        ("cat notes; ./deploy", "the heron cannot fly", []),
        ("ls | xargs cat && ./deploy", "the heron flies", []),
        ("./format --diff", "@@ -1 +1 @@\n-a = 1\n+a = 2\n b = 3", []),
        ("./deploy", "ELF \0\1\2 error\n\ufffd\ufffd a", []),
        ("./deploy", "got 10%\rgot 99%\r\x1b[2K\x1b[31mdisk is full\x1b[0m\r\n", ["disk is full"]),
        ("./deploy", f"error: bad {TOKEN[:9]}\x1b[0m{TOKEN[9:]}", ["error: bad [redacted token]"]),
        ("./deploy", f"error: bad key {KEY}", ["error: bad key [redacted private key]"]),
        ("./deploy", "<private>\nerror: heron\n</private>\nit broke", ["it broke"]),
    ],
)
def test_a_failure_keeps_messages_and_no_data(command, printed, kept):
    assert errors(command, printed, "failed") == kept


@pytest.mark.parametrize("status", ["ok", "failed"])
@pytest.mark.parametrize(
    "command",
    [
        "curl -s https://example.com",
        "curl -so - example.com | head",
        "curl -o page example.com; cat page",
        "curl example.com > page; cat page",
        "wget -qO- example.com && make",
        "ssh host 'curl -s localhost'",
        "lorebook log; ./deploy",
        "uv run lorebook --home here review",
    ],
)
def test_no_line_of_a_page_or_of_memory_is_an_error(command, status):
    page = "fatal: a story\n--- FAIL: TestHeron\nthe heron cannot fly\n"
    assert errors(command, page, status) == []
    assert errors(command, f"{page}curl: (18) transfer closed", status) == ["curl: (18) transfer closed"]


@pytest.mark.parametrize(
    "command", ["curl -fsSLo a.tgz example.com && make", "apt install curl jq", "pip install lorebook ruff"]
)
def test_a_command_that_prints_no_page_keeps_its_errors(command):
    assert errors(command, "error: no space", "failed") == ["error: no space"]


def test_an_error_line_is_redacted_before_it_is_cut():
    (line,) = errors("./run", "error: " + "a " * 138 + TOKEN + " b" * 50)
    assert ("ghp_" in line, line[-5:], len(line)) == (False, "[cut]", limits.ERROR_LINE_CHARACTERS)


def test_both_ends_of_a_huge_output_are_read():
    printed = "--- FAIL: TestFirst\n" + "a line of the log..\n" * 5_000_000 + "--- FAIL: TestLast\n"
    assert errors("go test", printed) == ["--- FAIL: TestFirst", "--- FAIL: TestLast"]


@pytest.mark.parametrize(
    "piece",
    [
        "((",
        "<<'\"",
        "\\\n",
        " curl -",
        " run ",
        " ",
        "\n",
        "a",
        "1 a, ",
        "$(",
        '"\\',
        "<<A ",
        "\x1b]",
        "[a ",
        " -a",
        "print",
        "sh: ",
        "abcdef1\n",
        "a.b",
    ],
)
def test_hostile_text_takes_linear_time(piece):
    text, start = piece * (190_000 // len(piece)), time.process_time()
    for program in (
        "curl ",
        "cat <<A ",
        "sed ",
        "awk ",
        "git branch",
        "echo >f ",
        "git commit -q && git log; gh pr create ",
    ):
        actions(program + text[:30_000], status="failed")
    actions("git commit -q && git log; gh pr create", text, "failed")
    actions("./run", text, "failed")
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("git commit --allow-empty -m 'Second one'", 1),
        ("git checkout -q --orphan new && git commit -m Root", 1),
        ("git commit --amend -m Amended", 1),
        ("git checkout -q --detach && git revert --no-edit HEAD && git cherry-pick main", 2),
        ("git commit -q --allow-empty -F - <<'EOF'\nIt's quiet\n\nBody\nEOF\ngit log --oneline", 1),
        ("git commit -q --amend --no-edit && git log -1", 1),
        ("git commit -q -m First; git log --oneline", 0),
        ("git tag v1; git log --oneline; echo '[main 1234567] git commit'", 0),
    ],
)
@pytest.mark.not_on_windows("these are commands for a POSIX shell")
def test_commits_are_those_that_git_made(tmp_path, command, count):
    def run(script):
        person = {f"GIT_{role}_{part}": "sam" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        environment = person | {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(
            ["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        ).stdout

    run("git init -q -b main && echo a > a && git add a && git commit -m First")
    made = [f"{text[:7]} {text.partition(' ')[2]}" for text in results(command, run(command))]
    assert made == run(f"git log -{count} --reverse --format='%h %s'").splitlines()
    assert len(made) == count


URL = "https://github.com/sam/shop/pull/"


@pytest.mark.parametrize(
    ("command", "printed", "numbers"),
    [
        ("git push && gh pr create --fill", f"remote: {URL}new/topic\n{URL}7\n", [7]),
        ("gh pr view 3 --json url -q .url; gh pr create", f"{URL}3\n{URL}7", [7]),
        ("gh pr create | tail", f'a pull request for branch "a" into branch "main" already exists:\n{URL}3', []),
        ("gh pr edit 3 --body 'gh pr create'", f"{URL}3", []),
    ],
)
def test_pull_requests_are_those_that_were_opened(command, printed, numbers):
    assert results(command, printed) == [f"{URL}{number}" for number in numbers]


def test_a_line_is_hashed_once_whatever_its_spacing():
    assert line_hashes("a.go", ["\ttotal :=  1\r\n", "", "})", "total := 1"]) == [line_hash("    total := 1")]
    assert line_hash("total := 1") != line_hash("total := 2")


def test_private_lines_are_not_hashed():
    lines = ["run()", "<private>", "pin 4821", "</private>", "a <private>b</private>", "stop()", "<private>", "pin 7"]
    assert line_hashes("a.md", lines) == [line_hash("run()"), line_hash("stop()")]


def test_secrets_are_not_hashed():
    assert line_hashes("a.py", [f"token = '{TOKEN}'", *KEY.split("\n"), "run()"]) == [line_hash("run()")]
    assert line_hashes("/app/.env", ["A=1"]) == line_hashes("C:\\app\\.env", ["A=1"]) == []
