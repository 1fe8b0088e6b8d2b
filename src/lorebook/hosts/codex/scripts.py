"""The JavaScript from which newer models call their tools. It is read only for the calls that leave no item."""

import re

from lorebook.base.jsonl import Row
from lorebook.hosts.codex.results import json_in

_PATCH_FAILURE = "apply_patch verification failed"
_STRING = r""""(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)*)'|`(?>(?:[^`\\]|\\.)*)`"""
_FIELD = rf"""\s*["']?(step|status)["']?\s*:\s*({_STRING})\s*"""
_STEP = re.compile(rf"\{{{_FIELD},{_FIELD}[,}}]")
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:(?<!\\)\\n|$)", re.MULTILINE)


def plan_steps(script: str) -> list[Row]:
    """The steps given to `update_plan`, as far as they are written out and not computed."""
    fields = _STEP.findall(script) if "tools.update_plan(" in script else []
    return [
        {first: _value(first_literal), second: _value(second_literal)}
        for first, first_literal, second, second_literal in fields
        if first != second
    ]


def unpatched_files(script: str, output: str) -> list[str]:
    """The files of a patch that did not apply: those that the error names, or else all in the script."""
    _, has_failed, error = output.partition(_PATCH_FAILURE)
    paths = [path.replace("\\\\", "\\") for path in _PATCHED_FILE.findall(script)] if has_failed else []
    return [path for path in paths if path in error.partition("\n")[0]] or paths


def _value(literal: str) -> str:
    return json_in(literal) or re.sub(r"\\(.)", r"\1", literal[1:-1])
