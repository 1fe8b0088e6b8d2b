"""Lorebook as people install it, with no extras, running the main job from outside the checkout."""

import subprocess
import sys

import pytest

from support.environment import OUTER_ENVIRONMENT, ROOT


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=OUTER_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(tmp_path, source, model):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    python = tmp_path / "venv" / "bin" / "python"
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(python, "-m", "pip", "install", "--constraint", ROOT / "constraints.txt", package, cwd=tmp_path)

    files = run(python, "-m", "pip", "show", "--files", "lorebook", cwd=tmp_path)
    data = ("py.typed", "SKILL.md", "juniper/SOUL.md", "plugin.js", "viewer.css", "base.html", "sessions.toml")
    assert all(name in files for name in data)
    for command, extra in (("sync", "sync"), ("serve", "server"), ("gui", "server")):
        arguments = ["remote", "add", "far", tmp_path / "far"] if command == "sync" else [command]
        environment = {"HOME": str(tmp_path), "LOREBOOK_PASSPHRASE": "a long passphrase"}
        refused = subprocess.run([python, "-m", "lorebook", *arguments], env=environment, capture_output=True)
        assert f"pip install '.[{extra}]'" in refused.stderr.decode()
    search, briefing = run(python, ROOT / "examples" / "demo.py", cwd=tmp_path).split("$ lorebook ")[-2:]
    assert "the card was billed again" in search
    assert all(part in briefing for part in ("Flint", "Paging is not wired up yet", "Never call the payment gateway"))
