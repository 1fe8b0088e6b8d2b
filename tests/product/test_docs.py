"""The manual says what the code does."""

import re
import shutil

import click
import pytest

from lorebook.base.settings import SETTINGS
from lorebook.doors import aliases
from lorebook.doors.cli.main import cli as root

from support import surface
from support.environment import ROOT
from support.helpers import blocks, command_lines
from support.manual.examples import PAGES, has_examples, with_real_output

SHOWS_A_TERMINAL = pytest.mark.not_on_windows("the examples need a pseudo-terminal, and show POSIX paths")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_command_reference_is_current():
    assert surface.REFERENCE.read_text() == surface.reference(), "Run `make reference`."


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@each_page
def test_the_commands_in_examples_are_understood(page, home):
    for words in command_lines(page):
        command, context, words = root, None, aliases.command(words)
        while True:
            context = command.make_context("lorebook", words, context)
            if not (isinstance(command, click.Group) and (words := [*context._protected_args, *context.args])):
                break
            _, command, words = command.resolve_command(context, words)


@SHOWS_A_TERMINAL
@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page.read_text())], ids=lambda page: page.name)
def test_examples_show_the_real_output(page, tmp_path):
    text = page.read_text()
    assert text == with_real_output(text, tmp_path), "Run `make reference`, and read what it changed."


@SHOWS_A_TERMINAL
def test_an_example_with_made_up_output_is_corrected(tmp_path):
    page = "Before\n```console\n$ lorebook config get memory-window\n{}\n```\nAfter\n"
    assert with_real_output(page.format(7), tmp_path) == page.format(2)


@SHOWS_A_TERMINAL
def test_an_example_that_fails_is_reported(tmp_path):
    with pytest.raises(AssertionError, match="Error: "):
        with_real_output("```console\n$ lorebook get k3v9q2m7x4ab\n```\n", tmp_path)


def test_the_readmes_commands_run(cli, repo, home):
    (downloads := home.parent / "Downloads").mkdir()
    shutil.copy(ROOT / "tests/samples/exports/chatgpt-03-sharded-slim-zip/export.zip", downloads / "chatgpt-export.zip")
    lines = [words for words in command_lines(ROOT / "README.md") if not {"gui", "continue"} & set(words)]
    assert len(lines) > 5
    for words in lines:
        assert cli(*words).stdout


@pytest.mark.parametrize("code", [code for page in PAGES for code in blocks(page, "python")])
def test_python_examples_run(code, home, capsys):
    exec(code, {})
    assert capsys.readouterr().out


def test_every_page_setting_and_method_is_listed_and_every_named_test_exists():
    readme, text = (ROOT / "README.md").read_text(), {page.stem: page.read_text() for page in PAGES}
    assert not [page.name for page in ROOT.glob("docs/*/*.md") if page.relative_to(ROOT).as_posix() not in readme]
    assert not [key for key in SETTINGS if f"`{key}`" not in text["settings"]]
    methods = re.findall(r"^python Lorebook\.(\w+)$", surface.RELEASED.read_text(), re.M)
    assert not [name for name in methods if not re.search(rf"[`.]{name}[`(]", text["programming"])]
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    named = re.findall(r"`(test_\w+)`", text["promises"])
    assert named
    assert not [name for name in named if f"def {name}(" not in tests]
