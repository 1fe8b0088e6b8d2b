"""The commands that build, test and check a project, as agents really ran them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

_PURPOSES = {
    "test": r"test|tests|pytest|jest|vitest|rspec|phpunit|nextest|tox|nox|ctest|unittest",
    "lint": r"lint|clippy|ruff|eslint|biome|golangci-lint|rubocop|check",
    "type check": r"vet|typecheck|type-check|mypy|pyright|tsc",
    "build": r"build|compile|assemble|package|make$",
}
_RUNNER = (
    r"(?:env )?(?:\w+=\S* )*(?!git |gh |echo |test |mkdir |rm |cp |mv |ls |cat |grep |cd )"
    r"(?:(?!(?:install|i|add|remove|uninstall|show|which) )[\w./-]+ ){0,3}?"
)
_PURPOSE = re.compile(rf"{_RUNNER}(?:\S*/)?(?:({')|('.join(_PURPOSES.values())}))(?![\w./])")
_NAMES_A_PART = r" -(?:run|k|t)\b|::|\S+\.(?:py|go|[jt]sx?|rs|rb)\b|--(?:filter|grep|help|version|fix|write)|:fix"
_LONGEST = 160


def working_commands(commands: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    """For each purpose, the command that worked in the most sessions. Each is given as its text, status and session.

    The newest come first, and win a tie. One that runs everything is preferred to one that runs a part.
    """
    sessions = defaultdict[tuple[str, str], set[str]](set)
    for text, status, session in commands:
        for found in _steps(text) if status == "ok" else ():
            sessions[found].add(session)
    ranked = sorted(sessions, key=lambda found: (runs_a_part(found[1]), -len(sessions[found])))
    best = dict(reversed(ranked))
    return {purpose: best[purpose] for purpose in _PURPOSES if purpose in best}


def runs_a_part(command: str) -> bool:
    return bool(re.search(_NAMES_A_PART, command))


def without_trimming(command: str) -> str:
    """A command without what only shortens its output."""
    return re.split(r" (?:2>&1|\d?> ?/|\| ?(?:head|tail|grep|rg|tee)\b)", command, maxsplit=1)[0].strip()


@lru_cache(maxsize=2_000)
def _steps(text: str) -> tuple[tuple[str, str], ...]:
    return tuple(_with_purposes(text))


def _with_purposes(text: str) -> Iterator[tuple[str, str]]:
    folder = ""
    # Of a script, or of commands joined by `;`, only the last one is known to have worked.
    for step in map(without_trimming, text.split(" && ") if not re.search(r"\n|; |\|\|", text) else ()):
        if step.startswith("cd "):
            folder = "" if step[3:4] in "/~\"'" else f"{step} && "
        elif len(step) <= _LONGEST and not (step.count('"') % 2 or step.count("'") % 2):
            yield from ((purpose, folder + step) for purpose in purposes_of(step))


def purposes_of(command: str) -> set[str]:
    found = (_PURPOSE.match(step.strip()) for step in re.split(r"&&|;", command))
    return {list(_PURPOSES)[match.lastindex - 1] for match in found if match and match.lastindex}
