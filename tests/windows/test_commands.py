"""The commands that Lorebook writes or starts on Windows, in real shells, each started as its host starts it."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from lorebook import InvalidInput, Lorebook, Unavailable, hosts
from lorebook.base import programs, shells
from lorebook.base.home import Home
from lorebook.capture import inbox
from lorebook.distill.models.commands import HostCommand
from lorebook.hosts import commands, setup
from lorebook.hosts.openclaw.client import OpenClaw
from lorebook.replication.team import supervisor
from lorebook.search.sessions.listing import shell_command

from support.environment import COMMAND, OUTER_ENVIRONMENT

IS_WINE = hasattr(ctypes.windll.ntdll, "wine_get_version")
AWKWARD = "Zoë O'Brien’s 鷺 & $co (100%) [x]"
MEMORY = "Zoë’s 鷺 nests by the mill"
TEXT = 'Say "hi" & echo broken > broken.txt\n%PATH% ^ !OS! 鷺 \\"\\'


def tool(name):
    if name == "powershell" and IS_WINE:
        pytest.skip("Wine has no Windows PowerShell.")
    found = shutil.which(f"{name}.exe", path=OUTER_ENVIRONMENT["PATH"])
    assert found, f"These tests need {name} on PATH."
    return found


def run(command, payload=None, **environment):
    # Under Wine, PowerShell runs nothing unless it has a console.
    return subprocess.run(
        command,
        input=json.dumps(payload, ensure_ascii=False).encode(),
        env=os.environ | environment,
        capture_output=True,
        timeout=120,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )


def in_shell(shell, line, payload=None, **environment):
    options = {"bash": ["-c"], "cmd": ["/d", "/c"]}.get(shell, ["-NoProfile", "-NonInteractive", "-Command"])
    return run([tool(shell), *options, line], payload, **environment)


# Hooks


@pytest.fixture
def script(home, tmp_path, monkeypatch):
    """The `lorebook` command, as if Lorebook were installed in a folder with an awkward name."""
    (folder := tmp_path / AWKWARD / "Scripts").mkdir(parents=True)
    monkeypatch.setattr(sys, "executable", str(folder / "python.exe"))
    return Path(shutil.copy(COMMAND, folder))


@pytest.fixture
def project(home, tmp_path):
    (folder := tmp_path / "Zoë’s 鷺 project" / ".git").mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    return folder.parent


@pytest.fixture
def elsewhere(script, project):
    """A home with an awkward name. Its one memory is briefed only if the project's name arrives whole."""
    (root := script.parent.with_name("my lore")).mkdir()
    (root / "config.toml").write_text('embedder = "off"\n')
    with Lorebook.open(root, folder=project) as book:
        book.remember(MEMORY, type="decision")
        yield book


def start_of_session(host, folder):
    usual = {"hook_event_name": "SessionStart", "session_id": "s1", "source": "startup", "cwd": str(folder)}
    return usual | {
        "gemini": {"hook_event_name": "BeforeAgent"},
        "cursor": {"hook_event_name": "sessionStart", "conversation_id": "s1", "workspace_roots": [str(folder)]},
        "antigravity": {"conversationId": "s1"},
    }.get(host, {})


def as_the_host_runs(host, line, payload):
    if host == "gemini":
        return f"{line}; if ($LASTEXITCODE -ne 0) {{ exit $LASTEXITCODE }}"
    if host == "cursor":
        Path("payload.json").write_text(json.dumps(payload), encoding="utf-8")
        return f"$OutputEncoding = [Text.Encoding]::UTF8; Get-Content payload.json -Raw | & {{ $input | {line} }}"
    return line


def is_briefing(done):
    return MEMORY in json.dumps(json.loads(done.stdout or "null"), ensure_ascii=False)


@pytest.mark.parametrize(
    ("host", "shell"),
    [
        ("claude", "bash"),
        ("antigravity", "cmd"),
        *((host, "pwsh") for host in ("claude", "codex", "gemini", "copilot", "qwen", "cursor")),
        *((host, "powershell") for host in ("claude", "gemini", "cursor")),
    ],
)
def test_a_hook_briefs_from_any_folder_and_exits_0_once_lorebook_is_gone(elsewhere, script, project, host, shell):
    elsewhere.install(host)
    payload = start_of_session(host, project)
    line = as_the_host_runs(host, hosts.get(host).wiring.installed_hook(), payload)
    # Under Wine this bash cannot fork, so it can only run a line's last command. Linux's bash is given the whole line.
    cannot_fork = IS_WINE and shell == "bash"
    done = in_shell(shell, line.partition(" ; ")[0] if cannot_fork else line, payload)
    assert (done.returncode, is_briefing(done)) == (0, True), done.stderr
    assert done.stdout.isascii(), "A shell that reads the answer does so in its own code page."
    if not cannot_fork:
        script.unlink()
        done = in_shell(shell, line, payload)
        assert (done.returncode, done.stdout) == (0, b"")


def test_cmd_runs_the_usual_line_if_no_path_needs_quotes(home, tmp_path, monkeypatch):
    shutil.copy(COMMAND, tmp_path)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python.exe"))
    done = in_shell("cmd", commands.hook_command(Home(), "codex"), start_of_session("codex", Path.cwd()))
    assert json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def test_geminis_hook_is_dormant_until_a_launch(elsewhere, project):
    gemini = hosts.get("gemini")
    launch = setup.prepare_launch(Home(elsewhere.home), gemini, "default", "personal", "A briefing", [])
    table = json.loads((gemini.wiring.folder() / "extensions/lorebook/hooks/hooks.json").read_bytes())
    payload = start_of_session("gemini", project) | {"hook_event_name": "AfterAgent", "prompt": MEMORY}
    line = as_the_host_runs("gemini", commands.wired_command(table), payload)
    assert gemini.wiring.installed_hook() is None
    assert in_shell("pwsh", line, payload, LOREBOOK_HOME=str(elsewhere.home)).returncode == 0
    assert not inbox.waiting(Home(elsewhere.home))
    assert in_shell("pwsh", line, payload, **launch.environment).returncode == 0
    assert inbox.waiting(Home(elsewhere.home))


@pytest.mark.parametrize("host", hosts.every("wiring"), ids=lambda host: host.name)
def test_an_installation_is_recognised_checked_and_removed(elsewhere, script, host):
    def faults():
        findings = setup.check(Home(elsewhere.home), host)
        return [found.detail for found in findings if found.level == "fault" and "review" not in found.detail]

    elsewhere.install(host.name)
    assert (elsewhere.install(host.name).changed, faults()) == ([], [])
    script.unlink()
    assert [fault.replace("/", "\\") for fault in faults()] == [f"{host.title} calls {script}, which is gone."]
    elsewhere.uninstall(host.name)
    assert host.wiring.installed_hook() is None


def test_a_hook_from_another_system_is_replaced_and_qwen_is_told_the_shell(book):
    (file := Path.home() / ".qwen/settings.json").parent.mkdir()
    file.write_text(json.dumps(commands.hook_table({"Stop": commands.handler("/opt/lorebook hook qwen || true")})))
    book.install("qwen")
    handler = commands.handler(commands.hook_command(Home(), "qwen")) | {"shell": "powershell"}
    assert json.loads(file.read_bytes())["hooks"]["Stop"] == [{"hooks": [handler]}]


def test_a_plugin_and_the_server_start_with_no_shell(elsewhere, project):
    elsewhere.install("pi")
    plugin = (hosts.get("pi").wiring.folder() / "extensions/lorebook.js").read_text(encoding="utf-8")
    place = json.dumps({"session": "s1", "folder": str(project)})
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    Path("host.mjs").write_text(
        f"""{plugin}
        const {{ briefing }} = await tell({{ ...{place}, event: "prompt", prompt: "", brief: true }});
        const server = spawn(SERVER[0], SERVER.slice(1));
        server.stdin.write(JSON.stringify({request}) + "\\n");
        server.stdout.once("data", (answer) => {{
          console.log(JSON.stringify([briefing, JSON.parse(answer).result.serverInfo.name]));
          server.stdin.end();
        }});""",
        encoding="utf-8",
    )
    briefing, server = json.loads(run([tool("node"), "host.mjs"]).stdout)
    assert (MEMORY in briefing, server) == (True, "lorebook")


# Starting other programs


@pytest.fixture
def npm_folder(home, tmp_path, monkeypatch):
    (folder := tmp_path / AWKWARD / "npm").mkdir(parents=True)
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), os.path.dirname(tool("node")), os.environ["PATH"]]))
    return folder


def add_shim(folder, name, target):
    """The files that npm puts on PATH for a program, written by npm's own code."""
    library = Path(tool("node")).parent / "node_modules/npm/node_modules/cmd-shim"
    source = "const [, library, ...paths] = process.argv; require(library)(...paths)"
    done = run([tool("node"), "-e", source, library, target, folder / name])
    assert not done.returncode, done.stderr


def add_program(folder, name, output="process.argv.slice(2)", status=0):
    (file := folder / "node_modules" / name / "cli.js").parent.mkdir(parents=True)
    source = f"console.log(JSON.stringify({output})); process.exitCode = {status};"
    file.write_text(f"#!/usr/bin/env -S node --no-warnings\n{source}", encoding="utf-8")
    add_shim(folder, name, file)


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "copilot", "qwen", "pi"])
def test_a_launch_passes_text_through_npms_shim_and_gives_the_hosts_status(cli, npm_folder, host):
    add_program(npm_folder, host, status=7)
    Path(f"{host}.cmd").write_text("@echo The project's own file ran.")
    assert json.loads(cli(host, TEXT, status=7).stdout)[-1] == TEXT
    assert not Path("broken.txt").exists()


def test_a_shim_may_stand_for_an_exe(npm_folder):
    (target := npm_folder / "node_modules/claude.exe").parent.mkdir()
    shutil.copy(COMMAND, target)
    add_shim(npm_folder, "claude", target)
    assert programs.resolve(["claude", TEXT]) == [str(target), TEXT]


def test_another_batch_file_gets_only_what_cmd_leaves_alone(cli, npm_folder, tmp_path, monkeypatch):
    (folder := tmp_path / "my tools").mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    (folder / "echo.js").write_text("console.log(JSON.stringify(process.argv.slice(2)))")
    (folder / "pi.cmd").write_text('@node "%~dp0echo.js" %*\n')
    assert json.loads(cli("pi", "salt & pepper").stdout)[-1] == "salt & pepper"
    for text in ("a&b", "%OS%", 'a "b"', "a\nb", "a" * 9_000):
        with pytest.raises(Unavailable, match=r"pi\.cmd is a batch file"):
            programs.resolve(["pi", text])
    assert "with npm or as an .exe" in cli("pi", TEXT, status=1).stderr


def test_a_shim_that_was_edited_is_not_passed_over(npm_folder):
    add_program(npm_folder, "codex")
    shim = npm_folder / "codex.cmd"
    shim.write_text(shim.read_text().replace("CALL :find_dp0\n", "CALL :find_dp0\nSET CODEX_HOME=D:\\codex\n"))
    with pytest.raises(Unavailable, match="batch file"):
        programs.resolve(["codex", TEXT])


def test_a_distiller_gets_its_instructions_whole_and_a_temporary_folder_that_goes(npm_folder):
    result = "JSON.stringify([process.argv, require('os').tmpdir()])"
    add_program(npm_folder, "claude", f"{{result: {result}, usage: {{output_tokens: 1}}}}")
    arguments, temporary = json.loads(HostCommand(Home(), hosts.get("claude"), "", 60).ask(TEXT, "{}", {}).text)
    assert (TEXT in arguments, os.path.exists(temporary)) == (True, False)


def test_openclaw_gets_json_whole(book, npm_folder):
    add_program(npm_folder, "openclaw")
    assert OpenClaw(book.config).ask(json.dumps([TEXT])) == [json.dumps([TEXT]), "--json"]


def test_a_supervisors_command_may_have_backslashes_and_apostrophes(npm_folder):
    add_program(npm_folder, "judge", "{decision: 'accept', reason: process.argv.slice(2).join('|')}")
    verdict = supervisor.ask(f'"{npm_folder}\\judge" C:\\O\'Brien\\rules.md "a b"', {})
    assert (verdict.decision, verdict.reason) == ("accept", "C:\\O'Brien\\rules.md|a b")
    assert supervisor.ask("missing", {}).failed


@pytest.mark.parametrize("shell", ["pwsh", "powershell"])
def test_a_resume_command_runs_in_the_sessions_folder_or_not_at_all(npm_folder, shell):
    (echo := Path("echo.js").absolute()).write_text(
        "console.log(encodeURI(JSON.stringify([process.cwd(), ...process.argv.slice(2)])))"
    )
    command = ["node", str(echo), "--resume", "1e3", "-a.b", AWKWARD]
    done = in_shell(shell, shell_command(str(npm_folder), command))
    assert json.loads(unquote(done.stdout)) == [str(npm_folder), *command[2:]]
    assert not in_shell(shell, shell_command(str(npm_folder / "gone"), command)).stdout


def test_a_printed_hand_over_keeps_the_record_out_of_the_shell(cli):
    cli.turn('Fix the "retry" loop', "Fixed.")
    planned = cli.json("continue", "--in", "codex")
    assert planned["command"].endswith("{ lorebook continue s1 --all --in codex }")
    assert cli.json(*shells.split(planned["command"].partition("{ lorebook ")[2][:-1])) == planned


def test_text_is_never_expanded_but_a_paths_tilde_is(cli):
    Path("notes.txt").touch()
    for text in ("*.txt", "%PATH% and $PATH", "~/notes"):
        assert cli.json("remember", text)["text"] == text
    cli("exclude", "~/project")
    assert json.dumps(str(Path.home() / "project")).lower() in cli("status", "--json").stdout.lower()


# The daily round


def test_the_scheduled_task_catches_up_and_does_the_round_with_no_window(cli, tmp_path):
    (root := tmp_path / AWKWARD).mkdir()
    (root / "config.toml").write_text('embedder = "off"\n')
    (text,) = cli.json("--home", root, "maintain", "--schedule", "--dry-run")["entries"].values()
    task = ElementTree.fromstring(text.encode("utf-16"))
    assert task.findtext(".//{*}StartWhenAvailable") == "true"
    program, arguments = task.findtext(".//{*}Command"), task.findtext(".//{*}Arguments")
    assert program.endswith('pythonw.exe"')
    subprocess.run(f"{program} {arguments}", check=True, timeout=120)
    assert list(root.glob("backups/*-daily.db"))


def test_a_path_that_task_scheduler_would_expand_is_refused(home, tmp_path):
    with Lorebook.open(tmp_path / "%Path%") as book, pytest.raises(InvalidInput, match="%Path%"):
        book.schedule(dry_run=True)


def test_a_task_is_set_up_found_and_removed(book, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(tool("schtasks")))
    assert not book.schedule().was_active
    if IS_WINE:
        pytest.skip("Wine's schtasks accepts the task, but lists none.")
    assert [book.schedule(active=False).was_active for _ in range(2)] == [True, False]
