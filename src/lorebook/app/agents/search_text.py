"""A search's result as a model gets it: memory, code and other services' candidates, sharing one budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from lorebook.base.values.citations import Findings, note_on, quote_lines
from lorebook.base.values.formatting import cite_hit, clip, escape_markers, fence
from lorebook.base.values.search import Scope, SearchResult
from lorebook.base.values.sessions import cite_session

RESULT_LIMIT = 7_800
DEFAULT_HITS = 8
_PROVIDER_ROOM = 1_500
_CODE_SHARE_IF_FIRST, _CODE_SHARE_IF_SECOND = 0.6, 0.25
"""The room that is kept for code. It also gets whatever memory leaves."""


def render(result: SearchResult, scope: Scope = "all") -> str:
    room = RESULT_LIMIT - 400 - _PROVIDER_ROOM * bool(result.providers) - len("".join(result.warnings).encode())
    if result.repository is None:
        groups = [_memory(result, room)]
    elif scope == "repository":
        groups = [_repository(result.repository, room)]
    else:
        share = _CODE_SHARE_IF_FIRST if result.leads_with_code else _CODE_SHARE_IF_SECOND
        kept_for_code = len(_repository(result.repository, int(room * share)).encode())
        memory = f"## Memory\n{_memory(result, room - kept_for_code)}"
        code = _repository(result.repository, max(kept_for_code, room - len(memory.encode())))
        groups = [code, memory] if result.leads_with_code else [memory, code]
    if result.providers:
        found = (f"- {other.provider}, unverified: {clip(other.text, 300)}" for other in result.providers)
        others = list(map(escape_markers, found))
        groups.append(f"## Candidates from other services\n{fit_lines(others, _PROVIDER_ROOM - 100)}")
    return "\n".join((*groups, *result.warnings))


def fit_lines(lines: Sequence[str], room: int, *, last_first: bool = False) -> str:
    """Fence as many lines as fit in `room` bytes, counting from the first or, with `last_first`, from the last."""
    sizes = accumulate(len(line.encode()) + 1 for line in (reversed(lines) if last_first else lines))
    left_out = sum(used > room for used in sizes)
    kept = lines[left_out:] if last_first else lines[: len(lines) - left_out]
    return fence(kept) + (f"\n{left_out} more left out for lack of room." if left_out else "")


def _memory(result: SearchResult, room: int) -> str:
    lines = [*map(cite_session, result.sessions), *map(cite_hit, result.shown_hits)]
    return fit_lines(lines, room) if lines else "Nothing found."


def _repository(findings: Findings, room: int) -> str:
    """Quote the citations that answer the question, and list the others' ids for `memory_get`."""
    others = [citation for citation in findings.verified if citation not in findings.answerable][:3]
    lines = [quote_lines(quoted, note_on(quoted)) for quoted in (*findings.answerable[:5], *findings.candidates[:2])]
    lines += (quote_lines(replace(citation, excerpt=""), "verified, but may not answer") for citation in others)
    verdict = "Nothing committed answers this; say so, and do not guess." if findings.abstain else "Cite these by id."
    return f"## Repository\n{verdict}" + (f"\n{fit_lines(lines, room - 150)}" if lines else "")
