"""One verdict on all of `doctor`'s findings."""

from collections.abc import Sequence
from dataclasses import dataclass

from lorebook.app.health.capture import Obstacle
from lorebook.base.values.findings import Finding, Level
from lorebook.base.values.formatting import counted


@dataclass(frozen=True)
class Health:
    """`causes` are the findings that decided the `verdict`. `findings` are all of them, the gravest first."""

    level: Level
    verdict: str
    causes: list[Finding]
    findings: list[Finding]


def judge(findings: Sequence[Finding], *, is_thorough: bool) -> Health:
    """Unless every check was made, a good verdict speaks only of capture."""
    ordered = sorted(findings, key=lambda finding: ("fault", "warning", "ok").index(finding.level))
    if faults := [finding for finding in ordered if finding.level == "fault"]:
        return Health("fault", "Something is broken, and needs your attention.", faults, ordered)
    if obstacles := [finding for finding in ordered if isinstance(finding, Obstacle)]:
        return Health("warning", "New sessions are not being captured.", [*obstacles], ordered)
    if warnings := [finding for finding in ordered if finding.level == "warning"]:
        verdict = f"New sessions are being captured, but {counted(len(warnings), 'thing needs', 'things need')} a look."
        return Health("warning", verdict, warnings, ordered)
    verdict = "All is well, and new sessions are being captured." if is_thorough else "New sessions are being captured."
    return Health("ok", verdict, [], ordered)
