"""The hook lines of every system, as far as any system can check them. `tests/windows/` has the shells of Windows."""

import subprocess

import pytest

from lorebook.hosts import hook_lines

NAMES = ["plain", "Zoë O'Brien’s 鷺", "a&b $HOME (100%) `x` ^ ; ''"]


@pytest.mark.not_on_windows("Git Bash has a test of its own.")
@pytest.mark.parametrize("name", NAMES)
def test_bash_reads_the_line_for_windows_and_exits_0_once_lorebook_is_gone(tmp_path, name):
    (script := tmp_path / name / "lorebook.exe").parent.mkdir()
    script.write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    script.chmod(0o700)
    arguments = ["--home", f"C:/{name}/lore", "hook", "claude"]
    bash = ["bash", "-c", hook_lines.for_powershell_and_bash([str(script), *arguments])]
    assert subprocess.check_output(bash, env={}, encoding="utf-8").splitlines() == arguments
    script.unlink()
    assert subprocess.check_output(bash, env={}) == b""


@pytest.mark.parametrize("name", NAMES)
def test_each_line_is_recognised_and_names_its_program(name):
    command, home = [f"C:\\{name}\\lorebook.exe", "hook", "claude"], f"D:\\{name}"
    with_home = [command[0], "--home", home, *command[1:]]
    lines = [
        *(
            write(words)
            for write in (hook_lines.for_sh, hook_lines.for_powershell_and_bash)
            for words in (command, with_home)
        ),
        *(hook_lines.for_cmd(command, chosen) for chosen in (None, home)),
    ]
    for line in lines:
        assert hook_lines.is_ours(line)
        assert not hook_lines.is_ours(line.replace("lorebook.exe", "other.exe"))
        assert hook_lines.executable(line).replace("/", "\\") == command[0]
