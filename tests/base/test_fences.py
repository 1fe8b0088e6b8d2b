import re
import subprocess
import sys

import pytest

from lorebook.base import limits
from lorebook.base.fences import fenced_blocks, split_keeping_code


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("a\n```sh\nb\n```\nc\n   ~~~\nd\n~~~", [("```sh\nb\n```\n", True), ("   ~~~\nd\n~~~", True)]),
        ("````\n```\na\n```\n````\nb", [("````\n```\na\n```\n````\n", True)]),
        ("```\r\na\rb\0\r\n```\r\nc", [("```\r\na\rb\0\r\n```\r\n", True)]),
        ("a\n```\nb\n~~~\nc", [("```\nb\n~~~\nc", False)]),
        ("a\n```", [("```", False)]),
        ("```inline``` code\nsee ```\n    ```\n", []),
    ],
)
def test_fences_are_paired_as_in_commonmark(text, blocks):
    assert [(text[start:end], is_closed) for start, end, is_closed in fenced_blocks(text)] == blocks


def test_only_a_closed_block_is_kept_in_one_piece():
    pieces = ["a\n", "```\nb\n\n```\n", "```\n", "c\n"]
    assert split_keeping_code(re.compile(r".*\n"), "".join(pieces)) == pieces


def test_fences_beyond_the_limit_are_plain_text():
    assert len(list(fenced_blocks("```\n" * 3 * limits.FENCE_LINES))) == limits.FENCE_LINES // 2


@pytest.mark.parametrize(("text", "is_loaded"), [("Plain `text`", False), ("```", True)])
def test_the_parser_is_loaded_only_for_a_fence(text, is_loaded):
    code = f"from lorebook.base.fences import *; list(fenced_blocks({text!r})); print('markdown_it' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", f"import sys; {code}"], text=True) == f"{is_loaded}\n"
