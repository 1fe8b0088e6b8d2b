"""What installing, uninstalling and launching do to the user's files. tests/real_hosts runs the real hosts."""

import codecs
import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from lorebook import hosts
from lorebook.base import system
from lorebook.base.errors import InvalidInput, NotFound, Refused, Unavailable
from lorebook.base.home import Home
from lorebook.base.markers import BRIEFING_START
from lorebook.hosts import commands, setup
from lorebook.hosts.codex import hook_trust
from lorebook.hosts.launching import take_option

from support.environment import scratch_environment
from support.systems import MAKES_SYMLINKS, write_program

HOSTS = [host.name for host in hosts.every("wiring")]
every_host = pytest.mark.parametrize("host", HOSTS)
every_launcher = pytest.mark.parametrize("host", [host.name for host in hosts.every("launch")])

THEIR_HOOKS = '"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}'
THEIR_FILES = {
    ".claude/settings.json": f'{{\n\t"model": "opus",\n\t{THEIR_HOOKS}\n}}',
    ".claude.json": '{"history": ["Zoë", "cut \\ud83e"], "mcpServers": {"db": {"command": "db"}}}\n',
    ".codex/hooks.json": f"{{{THEIR_HOOKS}}}\n",
    ".codex/config.toml": "# Mine.\nmodel   = 'o9'  # the best\n\n[mcp_servers.db]\ncommand = 'db'\n",
    ".gemini/settings.json": '{\n  // Mine.\n  "ui": {"theme": "https://example.org/*dark*/"}\n}\n',
}


@pytest.fixture
def user(tmp_path, monkeypatch) -> Path:
    """The user's home folder, and a stand-in for each host on PATH."""
    folder, programs = tmp_path / "Zoë's home", tmp_path / "programs"
    folder.mkdir()
    programs.mkdir()
    for host in hosts.every("wiring"):
        write_program(programs / host.program, "")
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (scratch_environment(folder) | {"PATH": str(programs)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def lore(user, tmp_path) -> Home:
    return Home(tmp_path / "my lore")


def toml_string(text):
    return json.dumps(text, ensure_ascii=False)


def write(folder: Path, files: dict[str, str], encode=str.encode) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(text))


def snapshot(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def launch(lore, host, *arguments, domain="project:atlas", briefing="Be Ada."):
    return setup.utility(hosts.get(host), arguments) or setup.prepare_launch(
        lore, hosts.get(host), "ada", domain, briefing, arguments
    )


def faults(lore, host) -> list[str]:
    """All but the want of Codex's review, which only tests with the real Codex can give."""
    findings = [finding for finding in setup.check(lore, hosts.get(host)) if finding.level != "ok"]
    return [f"{it.detail} {it.fix}" for it in findings if "until you review" not in it.detail]


@every_host
@pytest.mark.parametrize(
    "encode",
    [
        None,
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: b"",
    ],
    ids=["no files", "plain", "BOM and CRLF", "UTF-16", "empty"],
)
def test_installing_is_idempotent_and_uninstalling_restores_every_byte(user, lore, host, encode):
    if encode:
        write(user, THEIR_FILES, encode)
    before = snapshot(user)

    assert setup.install(lore, hosts.get(host)).changed
    assert hosts.get(host).wiring.installed_hook()
    assert faults(lore, host) == []
    assert setup.install(lore, hosts.get(host)).changed == []

    setup.uninstall(lore, hosts.get(host))
    assert snapshot(user) == before
    assert not hosts.get(host).wiring.installed_hook()
    assert setup.uninstall(lore, hosts.get(host)).changed == []


@every_host
def test_a_dry_run_reports_the_changes_and_makes_none(user, lore, host, tmp_path):
    write(user, THEIR_FILES)
    for action in (setup.install, setup.uninstall):
        before = snapshot(tmp_path)
        planned = action(lore, hosts.get(host), dry_run=True)
        assert snapshot(tmp_path) == before
        assert planned.changed == action(lore, hosts.get(host)).changed != []


def test_installing_backs_up_first_and_keeps_the_form_of_each_file(user, lore):
    write(user, THEIR_FILES, lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    original = (user / ".claude/settings.json").read_bytes()

    backup = setup.install(lore, hosts.get("claude")).backup
    setup.install(lore, hosts.get("codex"))

    assert backup.is_relative_to(lore.root)
    assert (backup / "settings.json").read_bytes() == original
    assert (user / ".claude/settings.json").read_bytes().startswith(codecs.BOM_UTF8 + b'{\r\n\t"model"')
    assert b"# Mine.\r\nmodel   = 'o9'  # the best\r\n" in (user / ".codex/config.toml").read_bytes()
    assert json.loads((user / ".claude.json").read_bytes())["history"] == ["Zoë", "cut \ud83e"]


@pytest.mark.parametrize("reinstall", [False, True])
def test_uninstalling_keeps_what_the_user_changed_since(user, lore, reinstall, tmp_path):
    write(user, THEIR_FILES)
    for host in ("claude", "codex"):
        setup.install(lore, hosts.get(host))
    for name in THEIR_FILES:
        text = (user / name).read_text()
        write(user, {name: text.replace("say done", "beep").replace("o9", "o10").replace('Zoë",', 'Zed",')})
    for host in ("claude", "codex"):
        if reinstall:
            setup.install(Home(tmp_path / "moved"), hosts.get(host))
            setup.install(lore, hosts.get(host))
        setup.uninstall(lore, hosts.get(host))

    for name in (".claude/settings.json", ".claude.json", ".codex/hooks.json"):
        expected = THEIR_FILES[name].replace("say done", "beep").replace("Zoë", "Zed")
        assert json.loads((user / name).read_text()) == json.loads(expected)
    config = (user / ".codex/config.toml").read_text()
    assert config.rstrip() == THEIR_FILES[".codex/config.toml"].replace("o9", "o10").rstrip()


@pytest.mark.parametrize(
    "config",
    [
        "mcp_servers = { db = { command = 'db' } }\n",
        "mcp_servers.db.command = 'db'\nmodel = 'o9'\n",
        "[mcp_servers.db]\ncommand = 'db'\n[tui]\nx = 1\n[mcp_servers.web]\ncommand = 'web'",
        "mcp_optional_startup_grace_ms = 30000\n[mcp_servers]\ndb = { command = 'db' }\n",
    ],
)
def test_any_way_of_writing_toml_keeps_its_meaning(user, lore, config):
    path = user / ".codex/config.toml"
    write(user, {".codex/config.toml": config})

    setup.install(lore, hosts.get("codex"))
    installed = tomllib.loads(path.read_text())
    assert installed["mcp_servers"].pop("lorebook")["args"][-1] == "mcp"
    assert installed == tomllib.loads(config) | {"mcp_optional_startup_grace_ms": 30_000}

    path.write_text(f"# Changed since.\n{path.read_text()}")
    setup.uninstall(lore, hosts.get("codex"))
    assert tomllib.loads(path.read_text()) == tomllib.loads(config)


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude", ".claude/settings.json", '{"model": '),
        ("claude", ".claude/settings.json", '{"hooks": []}'),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": "beep"}}'),
        ("claude", ".claude.json", "[]"),
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/config.toml", "mcp_servers = 3"),
        ("codex", ".codex/hooks.json", "{,}"),
        ("gemini", ".gemini/settings.json", "{"),
    ],
)
def test_nothing_is_written_if_one_file_cannot_be_used(user, lore, host, name, text, tmp_path):
    write(user, {name: text})
    before = snapshot(tmp_path)

    with pytest.raises(InvalidInput, match=re.escape(str(Path(name)))):
        setup.install(lore, hosts.get(host))

    assert snapshot(tmp_path) == before


def test_nothing_is_written_if_one_file_cannot_be_made(user, lore):
    write(user, {".claude/skills": "a file in the way"})
    before = snapshot(user)

    with pytest.raises(Unavailable, match="skills"):
        setup.install(lore, hosts.get("claude"))

    assert snapshot(user) == before


@MAKES_SYMLINKS
def test_a_symlinked_file_stays_a_symlink_with_its_mode(user, lore):
    write(user, {"dotfiles/claude.json": "{}\n", ".claude/keep": ""})
    target, link = user / "dotfiles/claude.json", user / ".claude/settings.json"
    target.chmod(0o664)
    link.symlink_to(target)

    setup.install(lore, hosts.get("claude"))
    assert "hooks" in json.loads(target.read_text())
    setup.uninstall(lore, hosts.get("claude"))

    assert (link.readlink(), target.read_text(), target.stat().st_mode & 0o777) == (target, "{}\n", 0o664)


@pytest.mark.parametrize(
    ("host", "variable"),
    [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"), ("gemini", "GEMINI_CLI_HOME")],
)
def test_a_hosts_own_variable_moves_its_settings(user, lore, host, variable, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))

    report = setup.install(lore, hosts.get(host))

    assert {change.path.is_relative_to(tmp_path / "elsewhere") for change in report.changed} == {True}
    assert snapshot(user) == {}


@every_host
@pytest.mark.not_on_windows("tests/windows has this for the shells and the processes of Windows")
def test_a_lorebook_that_is_gone_spares_the_host_and_is_reported(lore, host, monkeypatch, tmp_path):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", str(tmp_path / "old venv/python"))
        setup.install(lore, hosts.get(host))

    assert subprocess.run(["/bin/sh", "-c", hosts.get(host).wiring.installed_hook()]).returncode == 0
    (fault,) = faults(lore, host)
    assert f"old venv/python, which is gone. Run `lorebook install {host}`" in fault

    setup.install(lore, hosts.get(host))
    assert faults(lore, host) == []


@every_host
def test_check_tells_absent_from_not_installed_from_incomplete(user, lore, host, monkeypatch):
    assert [finding.level for finding in setup.check(lore, hosts.get(host))] == ["warning"]
    monkeypatch.setenv("PATH", str(user))
    assert setup.check(lore, hosts.get(host)) == []

    setup.install(lore, hosts.get(host))
    next(user.rglob("SKILL.md")).unlink()
    (fault,) = faults(lore, host)
    assert "the skill" in fault


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_an_installation_without_the_tool_hooks_gets_a_warning_and_install_adds_them(user, lore, host):
    write(user, THEIR_FILES)
    setup.install(lore, hosts.get(host))
    (path,) = [path for path in user.rglob("*.json") if "Tool" in path.read_text()]
    complete = json.loads(path.read_text())
    hooks = {event: groups for event, groups in complete["hooks"].items() if "Tool" not in event}
    path.write_text(json.dumps(complete | {"hooks": hooks}))

    (finding,) = [it for it in setup.check(lore, hosts.get(host)) if "until you review" not in it.detail]
    assert (finding.level, finding.fix) == ("warning", f"Run `lorebook install {host}` to add them.")
    assert "new hooks" in finding.detail

    setup.install(lore, hosts.get(host))
    assert json.loads(path.read_text()) == complete

    del hooks["SessionEnd"]
    path.write_text(json.dumps(complete | {"hooks": hooks}))
    assert setup.check(lore, hosts.get(host))[0].level == "fault"


def test_codex_that_trusts_all_but_the_tool_hook_is_not_briefed_twice(user, lore):
    setup.install(lore, hosts.get("codex"))
    source = user / ".codex/hooks.json"
    names = {"SessionStart": "session_start", "UserPromptSubmit": "user_prompt_submit", "SessionEnd": "session_end"}
    with (user / ".codex/config.toml").open("a") as config:
        for event, name in (names | {"Stop": "stop"}).items():
            trusted = hook_trust._hash(name, None, json.loads(source.read_text())["hooks"][event][0]["hooks"][0])
            config.write(f'\n[hooks.state.{toml_string(f"{source}:{name}:0:0")}]\ntrusted_hash = "{trusted}"\n')

    (finding,) = setup.check(lore, hosts.get("codex"))
    assert (finding.level, "until you review it" in finding.detail) == ("warning", True)
    assert "Be Ada." not in " ".join(launch(lore, "codex").command)


@pytest.mark.parametrize(
    ("host", "name", "text", "fix"),
    [
        ("claude", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", ".codex/config.toml", "features.hooks = false", "features enable hooks"),
        ("codex", ".codex/config.toml", "[mcp_servers.lorebook]\nenabled = false", "enabled = false"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig"),
        ("gemini", ".gemini/settings.json", '{"mcp": {"allowed": ["db"]}}', "Allow `lorebook`"),
        ("gemini", ".gemini/settings.json", '{"policyPaths": ["/etc/rules"]}', "lorebook.toml"),
        ("gemini", ".gemini/mcp-server-enablement.json", '{"lorebook": {"enabled": false}}', "mcp enable"),
        (
            "gemini",
            ".gemini/extensions/extension-enablement.json",
            '{"lorebook": {"overrides": ["!/*"]}}',
            "extensions enable",
        ),
    ],
)
def test_what_the_user_turned_off_stays_off_and_is_reported(user, lore, host, name, text, fix):
    write(user, {name: text})

    assert fix in " ".join(setup.install(lore, hosts.get(host)).notices)
    (fault,) = faults(lore, host)
    assert fix in fault


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_briefing_files_are_apart_private_and_cleared_away(lore, host):
    def briefing_file(domain):
        changes = launch(lore, host, domain=domain, briefing=domain).changes
        return next(change.path for change in changes if change.content == domain.encode())

    atlas, birch = briefing_file("project:atlas"), briefing_file("project:birch")
    assert (atlas.read_text(), birch.read_text()) == ("project:atlas", "project:birch")
    assert system.is_private(str(atlas))

    os.utime(birch, (0, 0))
    assert briefing_file("project:atlas") == atlas
    assert list(atlas.parent.glob("*.md")) == [atlas]


@every_launcher
def test_a_launch_is_no_installation_and_uninstalling_removes_its_traces(user, lore, host):
    launch(lore, host)
    assert not hosts.get(host).wiring.installed_hook()

    setup.uninstall(lore, hosts.get(host))
    assert snapshot(user) == {}


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_launch_adds_hooks_only_if_they_are_not_installed(lore, host):
    def adds_hooks():
        return any(part.startswith(("--plugin-dir", "hooks.")) for part in launch(lore, host).command)

    assert adds_hooks()
    setup.install(lore, hosts.get(host))
    assert not adds_hooks()


def test_codex_gets_the_same_hooks_for_every_project_and_keeps_a_trusted_projects_instructions(user, lore):
    def override(key, **options):
        (found,) = [part for part in launch(lore, "codex", **options).command if part.startswith(key)]
        return tomllib.loads(found)

    assert override("hooks.Stop", domain="project:atlas") == override("hooks.Stop", domain="project:birch")

    write(user, {"atlas/.codex/config.toml": "developer_instructions = 'Use tabs.'"})
    os.chdir(user / "atlas")
    assert override("developer") == {"developer_instructions": "Be Ada."}
    write(user, {".codex/config.toml": f'projects.{toml_string(str(user / "atlas"))}.trust_level = "trusted"'})
    assert override("developer") == {"developer_instructions": "Use tabs.\n\nBe Ada."}


@every_launcher
def test_a_host_is_not_launched_into_another_homes_installation(lore, tmp_path, host):
    setup.install(Home(tmp_path / "other"), hosts.get(host))

    with pytest.raises(Refused, match="another home"):
        launch(lore, host)


def test_uninstalling_keeps_a_comment_that_follows_our_table(user, lore):
    setup.install(lore, hosts.get("codex"))
    config, theirs = user / ".codex" / "config.toml", '# keep me\n[mcp_servers.z]\ncommand = "z"\n'
    config.write_text(f"{config.read_text()}\n{theirs}")
    setup.uninstall(lore, hosts.get("codex"))
    assert config.read_text().lstrip() == theirs


def test_a_hosts_utilities_run_untouched_and_a_missing_host_is_named(user, lore, monkeypatch):
    assert launch(lore, "codex", "login", "-c", "a=b").command == ["codex", "login", "-c", "a=b"]

    monkeypatch.setenv("PATH", str(user))
    with pytest.raises(NotFound, match="Install Gemini CLI"):
        launch(lore, "gemini")


@pytest.mark.not_on_windows("tests/windows has this for the shells and the processes of Windows")
def test_the_host_takes_over_the_process_with_its_arguments_signals_and_exit_status(lore, tmp_path):
    def run(script):
        (tmp_path / "programs/claude").write_text(f"#!/bin/sh\n{script}")
        command = [sys.executable, "-m", "lorebook", "--home", lore.root, "claude"]
        arguments = ["--help", "--persona", "default", "two words", "--", "--persona", "x"]
        environment = {**os.environ, "LOREBOOK_WORKER": "off"}
        return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True)

    done = run('printf "%s\\n" "$@"; exit 7')
    assert done.stdout.splitlines()[-5:] == ["--help", "two words", "--", "--persona", "x"]
    assert done.returncode == 7
    assert run("kill -PIPE $$").returncode == -signal.SIGPIPE


def test_options_are_found_in_every_spelling_but_not_after_the_double_dash():
    arguments = ["-c", "a=1", "exec", "--config=b=2", "-cc=3", "--cd", "x", "--", "-c", "d=4"]

    assert take_option(arguments, "-c", "--config") == (
        ["a=1", "b=2", "c=3"],
        ["exec", "--cd", "x", "--", "-c", "d=4"],
    )


@pytest.mark.parametrize(
    ("later_rows", "briefs"),
    [
        ([], False),
        ([{"$patch": {"removeIds": ["other"], "updates": [{"id": "m1", "toolCalls": []}]}}], False),
        ([{"$patch": {"removeIds": ["m1"]}}], True),
        ([{"$patch": {"updates": [{"id": "m1", "content": "rebuilt"}]}}], True),
        ([{"id": "copy", "content": BRIEFING_START}, {"$patch": {"removeIds": ["m1"]}}], False),
    ],
)
def test_gemini_is_briefed_again_only_when_its_history_has_lost_the_briefing(tmp_path, later_rows, briefs):
    rows = [{"id": "m1", "content": [{"text": BRIEFING_START}]}, *later_rows]
    transcript = tmp_path / "session.jsonl"
    transcript.write_text("".join(f"{json.dumps(row)}\n" for row in rows) + '{"$patch": {"remo')
    payload = {"hook_event_name": "BeforeAgent", "session_id": "s", "transcript_path": str(transcript)}

    assert hosts.get("gemini").hooks.read(payload, {}).brief == briefs


def test_claudes_wrapper_around_pasted_text_is_not_captured():
    prompt = 'Why?\n\n<pasted_content id="42b6">\nKeyError: 7\n</pasted_content id="42b6">\n'
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": prompt}

    assert hosts.get("claude").hooks.read(payload, {}).prompt == "Why?\n\nKeyError: 7"


@pytest.mark.parametrize(
    ("command", "is_ours"),
    [
        ("/bin/lorebook hook made-up || true", True),
        ("'C:\\Tools\\lorebook.exe' hook claude || true", True),
        ('"C:\\My Tools\\lorebook.EXE" --home D:/lore hook made-up || true', True),
        ("/bin/lorebook.sh hook claude || true", False),
        ("/bin/lorebook hook claude || notify", False),
    ],
)
def test_our_hook_is_known_by_its_command(command, is_ours):
    settings = commands.hook_table({"Stop": commands.handler(command)})
    assert (commands.wired_command(settings) == command) == is_ours
